"""Builds the RunInstances request. EC2 honours a client token only if a repeat is the same, so nothing here varies."""

import gzip
import zlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, cast

from . import tags
from .config import Config, Volume
from .errors import TerminalError

if TYPE_CHECKING:
    from types_boto3_ec2.literals import InstanceTypeType, ResourceTypeType
    from types_boto3_ec2.type_defs import (
        BlockDeviceMappingTypeDef,
        EbsBlockDeviceTypeDef,
        ImageTypeDef,
        InstanceNetworkInterfaceSpecificationTypeDef,
        RunInstancesRequestTypeDef,
        SpotMarketOptionsTypeDef,
        TagTypeDef,
    )

MAX_USER_DATA_BYTES = 16 * 1024


def pack_user_data(user_data: str) -> bytes:
    """Compresses user data, which cloud-init undoes by itself."""
    packed = gzip.compress(user_data.encode(), mtime=0)
    if len(packed) > MAX_USER_DATA_BYTES:
        message = (
            f"the user data has {len(packed)} bytes after gzip, and EC2 takes {MAX_USER_DATA_BYTES}; "
            "move files from spec.bootstrap into the image, or download them in a command"
        )
        raise TerminalError("UserDataTooLarge", message)
    return packed


def pick_subnet(zones: Mapping[str, str], failure_domain: str | None, machine_name: str) -> str:
    """Picks from `zones`, which maps subnets to their zones.

    A client token holds only within one zone, so a repeat that picked another subnet could launch a second instance.
    """
    subnets = sorted(subnet for subnet, zone in zones.items() if not failure_domain or zone == failure_domain)
    if not subnets:
        known = ", ".join(sorted(set(zones.values())))
        raise TerminalError("NoSubnetInZone", f"no subnet is in {failure_domain!r}; the config's are in {known}")
    return subnets[zlib.crc32(machine_name.encode()) % len(subnets)]


def run_request(
    config: Config, *, owner: Mapping[str, str], token: str, subnet: str, image: "ImageTypeDef", user_data: bytes
) -> "RunInstancesRequestTypeDef":
    interface: InstanceNetworkInterfaceSpecificationTypeDef = {
        "DeviceIndex": 0,
        "SubnetId": subnet,
        # If this were left out, the subnet would decide.
        "AssociatePublicIpAddress": config.public_ip,
        "DeleteOnTermination": True,
    }
    if config.security_groups:
        interface["Groups"] = config.security_groups

    all_tags = sorted(tags.for_launch(owner, config.tags).items())
    tag_list: list[TagTypeDef] = [{"Key": key, "Value": value} for key, value in all_tags]
    tagged: list[ResourceTypeType] = ["instance", "volume", "network-interface"]
    if config.spot:
        tagged.append("spot-instances-request")

    request: RunInstancesRequestTypeDef = {
        "ClientToken": token,
        "MinCount": 1,
        "MaxCount": 1,
        "ImageId": config.image,
        "InstanceType": cast("InstanceTypeType", config.instance_type),
        "NetworkInterfaces": [interface],
        "BlockDeviceMappings": _block_devices(config, image),
        "TagSpecifications": [{"ResourceType": resource, "Tags": tag_list} for resource in tagged],
        # The user data holds a bootstrap token. One hop keeps it from Pods that have a network of their own.
        "MetadataOptions": {
            "HttpEndpoint": "enabled",
            "HttpTokens": "required",
            "HttpPutResponseHopLimit": 1,
            # With this on, EC2 refuses the slash in our tags' keys.
            "InstanceMetadataTags": "disabled",
        },
        # botocore takes bytes too, and encodes them in base64.
        "UserData": cast("str", user_data),
    }
    if config.instance_profile:
        request["IamInstanceProfile"] = {"Name": config.instance_profile}
    if config.spot:
        # A persistent request would launch another instance after we terminated this one.
        spot: SpotMarketOptionsTypeDef = {"SpotInstanceType": "one-time", "InstanceInterruptionBehavior": "terminate"}
        if config.spot_max_price:
            spot["MaxPrice"] = config.spot_max_price
        request["InstanceMarketOptions"] = {"MarketType": "spot", "SpotOptions": spot}
    return request


def _block_devices(config: Config, image: "ImageTypeDef") -> list["BlockDeviceMappingTypeDef"]:
    """Names every volume, since those that the image brings would otherwise follow its settings and not ours."""
    root = image["RootDeviceName"]
    if any(disk.device == root for disk in config.disks):
        raise TerminalError("InvalidConfig", f"disks: {root} is the image's root device; use rootDisk for it")

    volumes: dict[str, EbsBlockDeviceTypeDef] = {}
    for mapping in image.get("BlockDeviceMappings", []):
        if "Ebs" in mapping:
            volume: EbsBlockDeviceTypeDef = {"DeleteOnTermination": True, **_encryption(config.root_disk)}
            if "VolumeSize" in mapping["Ebs"]:
                volume["VolumeSize"] = mapping["Ebs"]["VolumeSize"]
            volumes[mapping["DeviceName"]] = volume

    volumes[root] = volumes.get(root, {}) | _ebs(config.root_disk)
    volumes |= {disk.device: _ebs(disk) for disk in config.disks}
    return [{"DeviceName": device, "Ebs": volumes[device]} for device in sorted(volumes)]


def _ebs(volume: Volume) -> "EbsBlockDeviceTypeDef":
    ebs: EbsBlockDeviceTypeDef = {"DeleteOnTermination": True, "VolumeType": volume.type, **_encryption(volume)}
    if volume.size_gib:
        ebs["VolumeSize"] = volume.size_gib
    if volume.iops:
        ebs["Iops"] = volume.iops
    if volume.throughput:
        ebs["Throughput"] = volume.throughput
    return ebs


def _encryption(volume: Volume) -> "EbsBlockDeviceTypeDef":
    # False is never sent, since nothing can undo the encryption of a snapshot or an account's default.
    if not volume.encrypted:
        return {}
    return {"Encrypted": True, "KmsKeyId": volume.kms_key} if volume.kms_key else {"Encrypted": True}
