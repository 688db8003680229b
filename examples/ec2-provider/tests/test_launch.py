import gzip
import random
import time

import pytest

from ec2_provider import config, launch, tags
from ec2_provider.errors import TerminalError
from test_config import DISK, MINIMAL

ZONES = {"subnet-1": "a", "subnet-2": "a", "subnet-3": "b"}
IMAGE = {
    "RootDeviceName": "/dev/xvda",
    "BlockDeviceMappings": [
        {"DeviceName": "/dev/sdc", "VirtualName": "ephemeral0"},
        {"DeviceName": "/dev/xvda", "Ebs": {"VolumeSize": 8, "DeleteOnTermination": False, "Encrypted": False}},
        {"DeviceName": "/dev/sdb", "Ebs": {"VolumeSize": 20, "DeleteOnTermination": False, "Encrypted": False}},
    ],
}


def request(**fields):
    owner = tags.of_machine("fleet", "team", "web")
    parsed = config.parse(MINIMAL | fields)
    return launch.run_request(parsed, owner=owner, token="token", subnet="subnet-1", image=IMAGE, user_data=b"")


def volumes(**fields):
    return {mapping["DeviceName"]: mapping["Ebs"] for mapping in request(**fields)["BlockDeviceMappings"]}


def test_the_subnet_is_in_the_zone_and_does_not_depend_on_ec2s_order():
    generator = random.Random(1)
    for zone, expected in [("a", {"subnet-1", "subnet-2"}), ("b", {"subnet-3"}), (None, set(ZONES))]:
        picked = set()
        for index in range(50):
            shuffled = dict(generator.sample(sorted(ZONES.items()), len(ZONES)))
            subnet = launch.pick_subnet(shuffled, zone, f"web-{index}")
            assert subnet == launch.pick_subnet(ZONES, zone, f"web-{index}")
            picked.add(subnet)
        assert picked == expected


def test_user_data_is_packed_the_same_at_any_time(monkeypatch):
    text = "#cloud-config\n" + "# naïve\n" * 10_000
    packed = launch.pack_user_data(text)
    monkeypatch.setattr(time, "time", lambda: 1e9)
    assert launch.pack_user_data(text) == packed
    assert gzip.decompress(packed).decode() == text


def test_every_volume_is_encrypted_and_goes_with_the_instance():
    safe = {"DeleteOnTermination": True, "Encrypted": True}
    assert volumes(disks=[DISK]) == {
        "/dev/xvda": safe | {"VolumeSize": 8, "VolumeType": "gp3"},
        "/dev/sdb": safe | {"VolumeSize": 20},
        "/dev/sdf": safe | {"VolumeSize": 200, "VolumeType": "gp3"},
    }


def test_a_volumes_settings_reach_ec2():
    root = {"sizeGiB": 50, "iops": 4000, "throughput": 250, "kmsKey": "alias/nodes"}
    seen = volumes(rootDisk=root, disks=[DISK | {"device": "/dev/sdb", "type": "st1", "encrypted": False}])
    assert seen["/dev/sdb"] == {"DeleteOnTermination": True, "VolumeSize": 200, "VolumeType": "st1"}
    assert seen["/dev/xvda"] == {
        "DeleteOnTermination": True,
        "Encrypted": True,
        "KmsKeyId": "alias/nodes",
        "VolumeSize": 50,
        "VolumeType": "gp3",
        "Iops": 4000,
        "Throughput": 250,
    }


def test_a_disk_cannot_replace_the_root_device():
    with pytest.raises(TerminalError, match="/dev/xvda is the image's root device"):
        request(disks=[DISK | {"device": "/dev/xvda"}])


def test_a_spot_request_is_made_once_and_tagged():
    assert "InstanceMarketOptions" not in request()
    spot = request(spot=True, spotMaxPrice="0.05")
    assert spot["InstanceMarketOptions"] == {
        "MarketType": "spot",
        "SpotOptions": {
            "SpotInstanceType": "one-time",
            "InstanceInterruptionBehavior": "terminate",
            "MaxPrice": "0.05",
        },
    }
    tagged = [specification["ResourceType"] for specification in spot["TagSpecifications"]]
    assert tagged == ["instance", "volume", "network-interface", "spot-instances-request"]


def test_the_order_of_tags_does_not_change_the_request():
    assert request(tags={"a": "1", "b": "2"}) == request(tags={"b": "2", "a": "1"})
