import pytest

from ec2_provider import config, keys, tags
from ec2_provider.errors import AwsError, RetryableError, is_terminal

MINIMAL = {
    "kind": "Ec2Machine",
    "account": "123456789012",
    "region": "us-gov-west-1",
    "instanceType": "u-6tb1.metal",
    "image": "ami-01234567",
    "subnets": ["subnet-0123456789abcdef0"],
}
DISK = {"device": "/dev/sdf", "sizeGiB": 200}


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"apiVersion": "example.com/v1"},
        {"spot": True, "spotMaxPrice": "0.05"},
        {"rootDisk": {"iops": 4000, "throughput": 250, "kmsKey": "alias/nodes"}},
        {"disks": [DISK | {"type": "st1"}, {"device": "/dev/xvdba", "sizeGiB": 4, "type": "io2", "iops": 100}]},
        {"tags": {"Name": "web", "cost centre": "*?", **{f"key{index}": "" for index in range(45)}}},
    ],
)
def test_a_good_config_has_no_faults(fields):
    assert config.check(config.parse(MINIMAL | fields)) == []


@pytest.mark.parametrize(
    ("fields", "field", "message"),
    [
        ({"spotMaxPrice": "0.05"}, "spotMaxPrice", "needs spot"),
        ({"rootDisk": {"type": "sc1"}}, "rootDisk.type", "cannot boot"),
        ({"rootDisk": {"type": "io2"}}, "rootDisk.iops", "is required"),
        ({"rootDisk": {"type": "gp2", "iops": 100}}, "rootDisk.iops", "only for"),
        ({"rootDisk": {"encrypted": False, "kmsKey": "alias/nodes"}}, "rootDisk.kmsKey", "encrypted"),
        ({"disks": [DISK | {"type": "gp2", "throughput": 125}]}, "disks[0].throughput", "only for gp3"),
        ({"disks": [DISK, DISK]}, "disks[1].device", "another disk"),
        ({"tags": {tags.MACHINE: "other"}}, "tags", "reserved"),
        ({"tags": {"Cluster.K8s.io/Fleet": "other"}}, "tags", "reserved"),
        ({"tags": {"aws:x": ""}}, "tags", "reserved"),
        ({"tags": {"": ""}}, "tags", "1 to 127"),
        ({"tags": {"k" * 128: ""}}, "tags", "1 to 127"),
        ({"tags": {f"key{index}": "" for index in range(47)}}, "tags", "at most 46"),
    ],
)
def test_a_rule_names_its_field(fields, field, message):
    [fault] = config.check(config.parse(MINIMAL | fields))
    assert fault.field == field
    assert message in fault.message


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"account": 123456789012}, "account"),
        ({"region": "us-east-1.example.com/"}, "region"),
        ({"region": "us-east-1\n"}, "region"),
        ({"instanceType": "m6i.*"}, "instanceType"),
        ({"subnets": []}, "subnets"),
        ({"spot": "false"}, "spot"),
        ({"disks": [{"device": "/dev/sdf"}]}, "disks[0].sizeGiB"),
    ],
)
def test_a_schema_violation_names_its_field(fields, field):
    with pytest.raises(config.SchemaError) as caught:
        config.parse(MINIMAL | fields)
    assert [fault.field for fault in caught.value.faults] == [field]


def test_our_tags_win_over_a_users():
    owner = tags.of_machine("fleet", "team", "web")
    assert tags.for_launch(owner, {tags.MACHINE: "other", "a": "b"}) == {"Name": "web", "a": "b", **owner}
    assert tags.for_launch(owner, {"Name": "mine"})["Name"] == "mine"


@pytest.mark.parametrize("saved", [b"AKIA", b"AKIA\n", b"AKIA\r\n", b"\xef\xbb\xbfAKIA\r\n", b" AKIA "])
def test_a_key_is_read_however_its_file_was_saved(saved):
    data = {"AWS_ACCESS_KEY_ID": saved, "AWS_SECRET_ACCESS_KEY": saved, "AWS_SESSION_TOKEN": b"\n"}
    assert keys.read({"aws-credentials": data}) == keys.Keys("AKIA", "AKIA", None)


@pytest.mark.parametrize("saved", [b"AKIA\nmore", b"id = AKIA", "AKIA".encode("utf-16")])
def test_a_key_that_is_not_one_word_is_refused_and_not_quoted(saved):
    with pytest.raises(RetryableError, match=r"^AWS_ACCESS_KEY_ID in the Secret aws-credentials must be one word"):
        keys.read({"aws-credentials": {"AWS_ACCESS_KEY_ID": saved, "AWS_SECRET_ACCESS_KEY": b"key"}})


@pytest.mark.parametrize(
    ("code", "message", "terminal"),
    [
        ("InvalidParameterValue", "The architecture of the image does not match", True),
        ("InvalidBlockDeviceMapping", "", True),
        ("InvalidAMIID.Malformed", "", True),
        ("Unsupported", "", True),
        ("InvalidParameterValue", "Value (new) for parameter iamInstanceProfile.name is invalid", False),
        ("InvalidParameterValue", "Invalid IAM Instance Profile name", False),
        ("InvalidGroup.NotFound", "", False),
        ("InsufficientInstanceCapacity", "", False),
        ("VcpuLimitExceeded", "", False),
        ("SpotMaxPriceTooLow", "", False),
        ("UnauthorizedOperation", "", False),
        ("RequestLimitExceeded", "", False),
        ("SomethingNew", "", False),
    ],
)
def test_only_a_request_that_can_never_succeed_is_terminal(code, message, terminal):
    assert is_terminal(AwsError(code, message)) == terminal
