"""The parts of the provider protocol's messages that this provider uses. Other fields are ignored."""

from datetime import UTC, datetime
from typing import Any

from pydantic import AwareDatetime, Base64Bytes, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from . import tags

VERSION = "v1"
MIN_PAUSE_SECONDS = 2
MAX_PAUSE_SECONDS = 30

Reply = dict[str, Any]


class _Model(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True, hide_input_in_errors=True)


class Metadata(_Model):
    namespace: str = Field(pattern=tags.VALUE_PATTERN)
    name: str = Field(pattern=tags.VALUE_PATTERN)
    creation_timestamp: AwareDatetime | None = None
    deletion_timestamp: AwareDatetime | None = None


class Spec(_Model):
    failure_domain: str | None = None
    provider_id: str | None = Field(None, alias="providerID")


class ProviderStatus(_Model):
    """The `status` that this provider last reported for the server."""

    launch_time: AwareDatetime | None = None


class Status(_Model):
    confirmed_provider_id: str | None = Field(None, alias="confirmedProviderID")
    provider_status: ProviderStatus | None = None


class Machine(_Model):
    metadata: Metadata
    spec: Spec = Spec.model_validate({})
    status: Status = Status.model_validate({})


class ValidateRequest(_Model):
    config: dict[str, Any]


class ListRequest(_Model):
    secrets: dict[str, dict[str, Base64Bytes]] = Field({}, repr=False)


class DescribeRequest(ValidateRequest, ListRequest):
    pass


class MachineRequest(DescribeRequest):
    machine: Machine
    idempotency_key: str = Field(min_length=1, max_length=64)


class CreateRequest(MachineRequest):
    user_data: str = Field(repr=False)


def done(**fields: object) -> Reply:
    return {"result": "Done", **fields}


def pending(message: str, *, since: datetime | None) -> Reply:
    """Asks for a pause of half the wait so far. That is the exponential backoff that AWS wants, with no state."""
    waited = (datetime.now(UTC) - since).total_seconds() if since else 0
    seconds = min(max(round(waited / 2), MIN_PAUSE_SECONDS), MAX_PAUSE_SECONDS)
    return {"result": "Pending", "message": message, "retryAfterSeconds": seconds}
