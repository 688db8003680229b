"""Decides which instance is a Machine's, and whether it is safe to say that there is none.

EC2 may leave a new instance out of DescribeInstances for some minutes. This provider remembers nothing, so it reads
from the Machine when an instance could last have been launched for it, and believes an empty answer only well after.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from . import tags
from .instance import Instance, id_in
from .protocol import Machine

# AWS tells clients to keep asking for a few minutes, and five at most.
CONSISTENCY_WINDOW = timedelta(minutes=5)


@dataclass(frozen=True)
class Alive:
    instance: Instance


@dataclass(frozen=True)
class Ended:
    """The instance is shutting down or terminated."""

    instance: Instance


@dataclass(frozen=True)
class Mistagged:
    """The instance is alive, but its tags or this provider's fleet have been changed."""

    instance: Instance


@dataclass(frozen=True)
class InDoubt:
    """There may be an instance that EC2 does not show yet. `until` is None if nothing says how new it could be."""

    until: datetime | None


@dataclass(frozen=True)
class Absent:
    pass


Finding = Alive | Ended | Mistagged | InDoubt | Absent


def recorded_id(machine: Machine) -> str | None:
    return id_in(machine.status.confirmed_provider_id) or id_in(machine.spec.provider_id)


def has_tags(instance: Instance, wanted: Mapping[str, str]) -> bool:
    return wanted.items() <= instance.tags.items()


def decide(machine: Machine, owner: Mapping[str, str], token: str, shown: Sequence[Instance], now: datetime) -> Finding:
    """`shown` has the instances with the tags `owner`, and the one with the recorded ID. `token` is the Machine's."""
    recorded = recorded_id(machine)
    confirmed = id_in(machine.status.confirmed_provider_id)
    if confirmed:
        candidates = [instance for instance in shown if instance.id == confirmed]
    else:
        # A Machine's author can write any ID into its spec, so that alone makes no instance the Machine's.
        names = {key: value for key, value in owner.items() if key != tags.FLEET}
        candidates = [instance for instance in shown if has_tags(instance, names)]

    # A copy that somebody made of the instance has its tags, but neither its ID nor its client token.
    candidates.sort(key=lambda one: (one.id != recorded, one.client_token != token, one.launch_time, one.id))
    for instance in candidates:
        if instance.is_alive and has_tags(instance, owner):
            return Alive(instance)
    for instance in candidates:
        # What is left of an earlier Machine of this name says nothing about this one's instance.
        if not instance.is_alive and (instance.id == recorded or instance.client_token == token):
            return Ended(instance)

    latest_launch = _latest_launch(machine, shown)
    if latest_launch and now < latest_launch + CONSISTENCY_WINDOW:
        return InDoubt(latest_launch + CONSISTENCY_WINDOW)
    # The manager writes the spec's ID before the status, so an ID without a time may be of a launch just now.
    if recorded and not latest_launch:
        return InDoubt(None)
    # With neither, a launch may be hidden too. But then create is called next, and the client token leads to it.
    return next((Mistagged(instance) for instance in candidates if instance.is_alive), Absent())


def to_destroy(finding: Finding, owner: Mapping[str, str], token: str, shown: Sequence[Instance]) -> list[Instance]:
    """The instances that must be terminated before the Machine's server is gone."""
    found = finding.instance if isinstance(finding, Alive | Ended) else None

    def is_left(instance: Instance) -> bool:
        if instance == found:
            return instance.state != "terminated"
        if not has_tags(instance, owner):
            return False
        # The token launches a second instance if the Machine's zone is edited between two creates.
        return instance.state == "shutting-down" or (instance.is_alive and instance.client_token == token)

    return [instance for instance in shown if is_left(instance)]


def _latest_launch(machine: Machine, shown: Sequence[Instance]) -> datetime | None:
    """The latest time at which an instance may have been launched for the Machine, if anything tells."""
    status = machine.status
    if status.confirmed_provider_id and status.provider_status and status.provider_status.launch_time:
        return status.provider_status.launch_time
    # The reply to a create may have been lost, at any time up to the deletion.
    if machine.metadata.deletion_timestamp:
        return machine.metadata.deletion_timestamp
    return next((instance.launch_time for instance in shown if instance.id == recorded_id(machine)), None)
