"""An EC2 instance, and how the manager is told of it."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from types_boto3_ec2.type_defs import InstanceTypeDef


@dataclass(frozen=True)
class Instance:
    id: str
    zone: str
    state: str
    launch_time: datetime
    client_token: str
    tags: dict[str, str]
    # Each is a type of Node address, and the address.
    addresses: tuple[tuple[str, str], ...] = ()
    # Why the state last changed, such as Server.SpotInstanceTermination, and the same in words.
    reason_code: str = ""
    reason: str = ""

    @classmethod
    def from_ec2(cls, instance: "InstanceTypeDef") -> Self:
        addresses = [
            ("InternalIP", instance.get("PrivateIpAddress")),
            ("InternalIP", instance.get("Ipv6Address")),
            ("ExternalIP", instance.get("PublicIpAddress")),
            ("InternalDNS", instance.get("PrivateDnsName")),
            ("ExternalDNS", instance.get("PublicDnsName")),
        ]
        return cls(
            id=instance["InstanceId"],
            zone=instance["Placement"]["AvailabilityZone"],
            state=instance["State"]["Name"],
            launch_time=instance["LaunchTime"],
            client_token=instance.get("ClientToken", ""),
            tags={tag["Key"]: tag.get("Value", "") for tag in instance.get("Tags", [])},
            addresses=tuple((kind, address) for kind, address in addresses if address),
            reason_code=instance.get("StateReason", {}).get("Code", ""),
            reason=instance.get("StateReason", {}).get("Message", ""),
        )

    @property
    def provider_id(self) -> str:
        return f"aws:///{self.zone}/{self.id}"

    @property
    def is_alive(self) -> bool:
        """Whether it runs or could run again. EC2 goes on showing a terminated instance for about an hour."""
        return self.state not in ("shutting-down", "terminated")

    def as_server(self) -> dict[str, Any]:
        return {
            "providerID": self.provider_id,
            "addresses": [{"type": kind, "address": address} for kind, address in self.addresses],
            "status": {"instanceID": self.id, "state": self.state, "launchTime": self.launch_time.isoformat()},
        }


def id_in(provider_id: str | None) -> str | None:
    """The instance that a provider ID names, if it is one of ours."""
    match = re.fullmatch(r"aws:///[a-z0-9-]+/(i-[0-9a-f]{8,17})", provider_id or "")
    return match[1] if match else None
