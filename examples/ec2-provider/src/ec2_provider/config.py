"""The config kind Ec2Machine. config/provider.yaml has the same schema, with descriptions."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from . import tags
from .errors import RetryableError

KIND = "Ec2Machine"
REGION_PATTERN = r"^[a-z]+(-[a-z]+)+-[0-9]+$"


class _Model(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", frozen=True, strict=True)


class Volume(_Model):
    size_gib: Annotated[int, Field(ge=1, le=65536)] | None = Field(None, alias="sizeGiB")
    type: Literal["gp3", "gp2", "io2", "io1", "st1", "sc1", "standard"] = "gp3"
    iops: Annotated[int, Field(ge=100, le=256000)] | None = None
    throughput: Annotated[int, Field(ge=125, le=2000)] | None = None
    encrypted: bool = True
    kms_key: Annotated[str, Field(min_length=1, max_length=2048)] | None = None


class Disk(Volume):
    device: str = Field(pattern=r"^/dev/(sd|xvd)[a-z]{1,2}$")
    size_gib: int = Field(ge=1, le=65536, alias="sizeGiB")


class Config(_Model):
    account: str = Field(pattern=r"^[0-9]{12}$")
    region: str = Field(pattern=REGION_PATTERN)
    instance_type: str = Field(pattern=r"^[a-z0-9-]+\.[a-z0-9-]+$")
    image: str = Field(pattern=r"^ami-[0-9a-f]{8,17}$")
    subnets: list[Annotated[str, Field(pattern=r"^subnet-[0-9a-f]{8,17}$")]] = Field(min_length=1, max_length=64)
    security_groups: list[Annotated[str, Field(pattern=r"^sg-[0-9a-f]{8,17}$")]] = Field([], max_length=16)
    instance_profile: Annotated[str, Field(pattern=r"^[A-Za-z0-9_+=,.@-]+$", max_length=128)] | None = None
    public_ip: bool = Field(False, alias="publicIP")
    root_disk: Volume = Volume.model_validate({})
    disks: list[Disk] = Field([], max_length=25)
    tags: dict[str, Annotated[str, Field(max_length=256)]] = {}
    spot: bool = False
    spot_max_price: Annotated[str, Field(pattern=r"^[0-9]+(\.[0-9]+)?$")] | None = None


@dataclass(frozen=True)
class Fault:
    field: str
    message: str

    def __str__(self) -> str:
        return f"{self.field}: {self.message}"


class SchemaError(RetryableError):
    """A config has only fields that this provider knows, but does not fit their schema."""

    def __init__(self, faults: list[Fault]) -> None:
        super().__init__(f"the config is invalid: {summary(faults)}", status=400)
        self.faults = faults


def parse(config: dict[str, Any]) -> Config:
    """Decodes a config. An unknown kind or field is no fault of it, since a newer replica may know them."""
    if config.get("kind") != KIND:
        raise RetryableError(f"this provider knows only the kind {KIND}", status=400)
    try:
        return Config.model_validate({key: value for key, value in config.items() if key not in ("apiVersion", "kind")})
    except ValidationError as error:
        unknown = [_path(detail["loc"]) for detail in error.errors() if detail["type"] == "extra_forbidden"]
        if unknown:
            raise RetryableError(f"this provider does not know the field {', '.join(unknown)}", status=400) from None
        raise SchemaError(faults_of(error)) from None


def faults_of(error: ValidationError) -> list[Fault]:
    """Pydantic's findings without the values, which may be secret."""
    return [Fault(_path(detail["loc"]), detail["msg"]) for detail in error.errors()]


def summary(faults: list[Fault]) -> str:
    return "; ".join(map(str, faults))


def _path(location: tuple[int | str, ...]) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in location).removeprefix(".")


def check(config: Config) -> list[Fault]:
    """Applies the rules that a schema cannot state. They stop a launch, but never a deletion."""
    faults = _check_volume("rootDisk", config.root_disk)
    for index, disk in enumerate(config.disks):
        faults += _check_volume(f"disks[{index}]", disk)
        if any(disk.device == earlier.device for earlier in config.disks[:index]):
            faults.append(Fault(f"disks[{index}].device", "is used by another disk"))

    if config.root_disk.type in ("st1", "sc1"):
        faults.append(Fault("rootDisk.type", f"an instance cannot boot from {config.root_disk.type}"))
    if config.spot_max_price is not None and not config.spot:
        faults.append(Fault("spotMaxPrice", "needs spot: true"))
    return faults + [Fault("tags", message) for message in tags.check(config.tags)]


def _check_volume(path: str, volume: Volume) -> list[Fault]:
    faults = []
    if volume.iops is None and volume.type in ("io1", "io2"):
        faults.append(Fault(f"{path}.iops", f"is required for {volume.type}"))
    if volume.iops is not None and volume.type not in ("gp3", "io1", "io2"):
        faults.append(Fault(f"{path}.iops", "is only for gp3, io1 and io2"))
    if volume.throughput is not None and volume.type != "gp3":
        faults.append(Fault(f"{path}.throughput", "is only for gp3"))
    if volume.kms_key is not None and not volume.encrypted:
        faults.append(Fault(f"{path}.kmsKey", "is only for an encrypted disk"))
    return faults
