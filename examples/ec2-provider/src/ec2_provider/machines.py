"""The protocol's calls for Machines."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import assert_never

from . import config as configs
from . import keys, launch, lookup, tags
from .aws import Clients, Ec2
from .config import Config, Fault, SchemaError
from .errors import AwsError, RetryableError, TerminalError, is_terminal
from .instance import Instance
from .lookup import Absent, Alive, Ended, Finding, InDoubt, Mistagged
from .protocol import (
    CreateRequest,
    DescribeRequest,
    ListRequest,
    MachineRequest,
    Reply,
    ValidateRequest,
    done,
    pending,
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Machines:
    """The methods that take a deadline block while they call AWS."""

    clients: Clients
    fleet: str
    regions: Sequence[str]

    def find(self, request: MachineRequest, deadline: float) -> Reply:
        _, ec2 = self._connect(request, deadline)
        finding, _ = self._look_up(ec2, request)
        machine = request.machine
        match finding:
            case Alive(instance):
                return {"result": "Found", "server": instance.as_server()}
            case InDoubt(until) if until and machine.status.confirmed_provider_id:
                return {"result": "Found", "server": {"providerID": machine.status.confirmed_provider_id}}
            case InDoubt(until):
                raise RetryableError(_doubt(until), status=409)
            case Mistagged(instance):
                raise self._mistagged(instance, request)
            case Ended(instance) if _was_ended_by_ec2(instance) and not machine.metadata.deletion_timestamp:
                # NotFound would fail the Machine too, but would lose EC2's reason.
                raise _ended(instance)
            case Ended() | Absent():
                return {"result": "NotFound"}
            case _:
                assert_never(finding)

    def create(self, request: CreateRequest, deadline: float) -> Reply:
        config, ec2 = self._connect(request, deadline)
        if faults := configs.check(config):
            raise TerminalError("InvalidConfig", configs.summary(faults))

        machine = request.machine
        user_data = launch.pack_user_data(request.user_data)
        zones = ec2.subnet_zones(config.subnets)
        run_request = launch.run_request(
            config,
            owner=self._owner(request),
            token=request.idempotency_key,
            user_data=user_data,
            subnet=launch.pick_subnet(zones, machine.spec.failure_domain, machine.metadata.name),
            image=ec2.image(config.image),
        )
        try:
            instance = ec2.run(run_request)
        except AwsError as error:
            if error.code in ("IdempotentParameterMismatch", "IdempotentInstanceTerminated"):
                return self._earlier_launch(ec2, request, error)
            if is_terminal(error):
                raise TerminalError("LaunchRefused", str(error)) from None
            raise

        if not instance.is_alive:
            raise _ended(instance)
        log.info("launched %s for %s/%s", instance.provider_id, machine.metadata.namespace, machine.metadata.name)
        return done(server=instance.as_server())

    def _earlier_launch(self, ec2: Ec2, request: CreateRequest, error: AwsError) -> Reply:
        """Answers a create whose token has launched an instance already, perhaps with user data that has changed."""
        match self._look_up(ec2, request)[0]:
            case Alive(instance):
                return done(server=instance.as_server())
            case Ended(instance):
                raise _ended(instance)
            case _ if error.code == "IdempotentInstanceTerminated":
                raise TerminalError("InstanceTerminated", "an earlier call launched an instance, which was terminated")
            case _:
                since = request.machine.metadata.creation_timestamp
                return pending("an earlier call launched an instance, which EC2 does not show", since=since)

    def finish(self, request: MachineRequest, deadline: float) -> Reply:
        _, ec2 = self._connect(request, deadline)
        finding, _ = self._look_up(ec2, request)
        match finding:
            case Alive(instance) if instance.state == "running":
                return done(server=instance.as_server())
            case Alive(instance):
                return pending(f"{instance.id} is {instance.state}", since=instance.launch_time)
            case Ended(instance):
                raise _ended(instance)
            case Mistagged(instance):
                raise self._mistagged(instance, request)
            case InDoubt() | Absent():
                # Right after create, the Machine does not name its instance yet. If that is gone, find will say so.
                return pending("EC2 does not show the instance yet", since=request.machine.metadata.creation_timestamp)
            case _:
                assert_never(finding)

    def delete(self, request: MachineRequest, deadline: float) -> Reply:
        _, ec2 = self._connect(request, deadline)
        finding, shown = self._look_up(ec2, request)
        if isinstance(finding, Mistagged):
            raise self._mistagged(finding.instance, request)

        remaining = lookup.to_destroy(finding, self._owner(request), request.idempotency_key, shown)
        for instance in remaining:
            if instance.is_alive:
                ec2.terminate(instance.id)
                log.info("terminating %s", instance.provider_id)

        since = request.machine.metadata.deletion_timestamp
        if remaining:
            return pending(f"{', '.join(instance.id for instance in remaining)} is shutting down", since=since)
        if isinstance(finding, InDoubt):
            return pending(_doubt(finding.until), since=since)
        return done()

    def validate(self, request: ValidateRequest) -> Reply:
        try:
            config = configs.parse(request.config)
        except SchemaError as error:
            faults = error.faults
        else:
            faults = self._check_region(config) + configs.check(config)
        return done(faults=[asdict(fault) for fault in faults])

    def describe(self, request: DescribeRequest, deadline: float) -> Reply:
        config, ec2 = self._connect(request, deadline)
        instance_type = ec2.instance_type(config.instance_type)
        # A pool would try again and again to fill a zone that lacks the type.
        zones = set(ec2.subnet_zones(config.subnets).values()) & ec2.zones_offering(config.instance_type)
        if not zones:
            raise RetryableError(f"no zone of the config's subnets offers {config.instance_type}", status=409)
        capacity = {
            "cpu": str(instance_type["VCpuInfo"]["DefaultVCpus"]),
            "memory": f"{instance_type['MemoryInfo']['SizeInMiB']}Mi",
        }
        return done(failureDomains=sorted(zones), capacity=capacity)

    def list_servers(self, request: ListRequest, deadline: float) -> Reply:
        request_keys = keys.read(request.secrets)
        servers = []
        for region in self.regions:
            ec2 = Ec2(self.clients, request_keys, region, deadline)
            for instance in ec2.instances_with_tags({tags.FLEET: self.fleet}):
                namespace = instance.tags.get(tags.NAMESPACE)
                name = instance.tags.get(tags.MACHINE)
                if instance.is_alive and namespace and name:
                    servers.append({"providerID": instance.provider_id, "namespace": namespace, "name": name})
        return done(servers=servers)

    def _connect(self, request: DescribeRequest, deadline: float) -> tuple[Config, Ec2]:
        config = configs.parse(request.config)
        if faults := self._check_region(config):
            raise RetryableError(configs.summary(faults), status=400)

        ec2 = Ec2(self.clients, keys.read(request.secrets), config.region, deadline)
        # To another account's keys, every instance would seem to be gone.
        account = ec2.account()
        if account != config.account:
            message = f"the keys in the Secret {keys.SECRET_NAME} are of account {account}, not {config.account}"
            raise RetryableError(message, status=409)
        return config, ec2

    def _check_region(self, config: Config) -> list[Fault]:
        if config.region in self.regions:
            return []
        return [Fault("region", f"this provider serves only {', '.join(self.regions)}")]

    def _owner(self, request: MachineRequest) -> dict[str, str]:
        return tags.of_machine(self.fleet, request.machine.metadata.namespace, request.machine.metadata.name)

    def _look_up(self, ec2: Ec2, request: MachineRequest) -> tuple[Finding, list[Instance]]:
        # The time is taken first, since EC2's answer may be as old as the question.
        now = datetime.now(UTC)
        owner = self._owner(request)
        shown = ec2.instances_with_tags(owner)
        recorded = lookup.recorded_id(request.machine)
        if recorded and all(instance.id != recorded for instance in shown):
            shown += ec2.instances_with_id(recorded)
        return lookup.decide(request.machine, owner, request.idempotency_key, shown, now), shown

    def _mistagged(self, instance: Instance, request: MachineRequest) -> RetryableError:
        wanted = ", ".join(f"{key}={value}" for key, value in self._owner(request).items())
        return RetryableError(f"{instance.id} is {instance.state}, but must have the tags {wanted}", status=409)


def _doubt(until: datetime | None) -> str:
    if until is None:
        return "EC2 does not show the instance in spec.providerID, which may be new; if it is gone, delete the Machine"
    return f"EC2 shows no instance, but one that is new may stay hidden until {until.astimezone(UTC):%H:%M:%S} UTC"


def _was_ended_by_ec2(instance: Instance) -> bool:
    return instance.reason_code not in ("", "Client.UserInitiatedShutdown")


def _ended(instance: Instance) -> TerminalError:
    reason = "SpotInterrupted" if instance.reason_code.startswith("Server.Spot") else "InstanceTerminated"
    return TerminalError(reason, f"{instance.id} is {instance.state}: {instance.reason or 'EC2 gives no reason'}")
