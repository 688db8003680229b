"""Every call to AWS."""

import base64
import functools
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, cast

import boto3
import botocore.config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.parsers import ResponseParserError

from .errors import AwsError, RetryableError
from .instance import Instance
from .keys import Keys

if TYPE_CHECKING:
    from types_boto3_ec2 import EC2Client
    from types_boto3_ec2.literals import InstanceTypeType
    from types_boto3_ec2.type_defs import (
        FilterTypeDef,
        ImageTypeDef,
        InstanceTypeInfoTypeDef,
        RunInstancesRequestTypeDef,
    )
    from types_boto3_sts import STSClient

MAX_CONCURRENT_CALLS = 32

_CLIENT_CONFIG = botocore.config.Config(
    connect_timeout=4,
    read_timeout=15,
    # The manager repeats calls, and can slow all of them down. Retries here would only add to the throttling.
    retries={"mode": "standard", "total_max_attempts": 1},
    max_pool_connections=MAX_CONCURRENT_CALLS,
    # The mode `auto`, which the environment could choose, asks the metadata service.
    defaults_mode="standard",  # type: ignore[arg-type]
)


class Clients:
    """Makes boto3's clients, and keeps the recent ones for their connections."""

    def __init__(self, endpoint_url: str | None) -> None:
        self._endpoint_url = endpoint_url
        self._session = boto3.Session()
        # Clients are thread-safe, but the session that makes them is not.
        self._lock = threading.Lock()
        self.ec2 = functools.lru_cache(maxsize=64)(self._ec2)
        self.account = functools.lru_cache(maxsize=1024)(self._account)

    def _ec2(self, keys: Keys, region: str) -> "EC2Client":
        return cast("EC2Client", self._client("ec2", keys, region))

    def _account(self, keys: Keys, region: str) -> str:
        return cast("STSClient", self._client("sts", keys, region)).get_caller_identity()["Account"]

    def _client(self, service: str, keys: Keys, region: str) -> object:
        with self._lock:
            # Given keys, boto3 looks for none in the environment, in files or at the metadata service.
            return self._session.client(
                service,
                region_name=region,
                endpoint_url=self._endpoint_url,
                aws_access_key_id=keys.access_key_id,
                aws_secret_access_key=keys.secret_access_key,
                aws_session_token=keys.session_token,
                config=_CLIENT_CONFIG,
            )


class Ec2:
    """One region, as one request's keys see it. No call starts after `deadline`, on the monotonic clock."""

    def __init__(self, clients: Clients, keys: Keys, region: str, deadline: float) -> None:
        self._clients = clients
        self._keys = keys
        self._region = region
        self._deadline = deadline

    def account(self) -> str:
        with self._calling("GetCallerIdentity"):
            return self._clients.account(self._keys, self._region)

    def instances_with_tags(self, tags: Mapping[str, str]) -> list[Instance]:
        return self._instances([{"Name": f"tag:{key}", "Values": [value]} for key, value in tags.items()])

    def instances_with_id(self, instance_id: str) -> list[Instance]:
        # Unlike InstanceIds, a filter makes no error of an instance that is not there.
        return self._instances([{"Name": "instance-id", "Values": [instance_id]}])

    def _instances(self, filters: Sequence["FilterTypeDef"]) -> list[Instance]:
        instances: list[Instance] = []
        with self._calling("DescribeInstances") as client:
            paginator = client.get_paginator("describe_instances")
            # A page may be empty although more follow.
            for page in paginator.paginate(Filters=filters, PaginationConfig={"PageSize": 1000}):
                for reservation in page["Reservations"]:
                    instances += map(Instance.from_ec2, reservation["Instances"])
                self._require_time()
        return instances

    def subnet_zones(self, subnets: Sequence[str]) -> dict[str, str]:
        """Fails unless EC2 shows all of the subnets."""
        with self._calling("DescribeSubnets") as client:
            found = client.describe_subnets(SubnetIds=sorted(set(subnets)))["Subnets"]
        return {subnet["SubnetId"]: subnet["AvailabilityZone"] for subnet in found}

    def image(self, image_id: str) -> "ImageTypeDef":
        with self._calling("DescribeImages") as client:
            images = client.describe_images(ImageIds=[image_id])["Images"]
        if not images:
            raise RetryableError(f"EC2 shows no image {image_id} in {self._region}", status=502)
        return images[0]

    def instance_type(self, name: str) -> "InstanceTypeInfoTypeDef":
        with self._calling("DescribeInstanceTypes") as client:
            found = client.describe_instance_types(InstanceTypes=[cast("InstanceTypeType", name)])["InstanceTypes"]
        if not found:
            raise RetryableError(f"EC2 shows no instance type {name} in {self._region}", status=502)
        return found[0]

    def zones_offering(self, instance_type: str) -> set[str]:
        with self._calling("DescribeInstanceTypeOfferings") as client:
            pages = client.get_paginator("describe_instance_type_offerings").paginate(
                LocationType="availability-zone", Filters=[{"Name": "instance-type", "Values": [instance_type]}]
            )
            return {offering["Location"] for page in pages for offering in page["InstanceTypeOfferings"]}

    def run(self, request: "RunInstancesRequestTypeDef") -> Instance:
        # The manager blanks the user data in a message, but would not know it in this form.
        encoded = base64.b64encode(cast("bytes", request["UserData"])).decode()
        try:
            with self._calling("RunInstances") as client:
                return Instance.from_ec2(client.run_instances(**request)["Instances"][0])
        except AwsError as error:
            raise AwsError(error.code, str(error).replace(encoded, "[redacted]")) from None

    def terminate(self, instance_id: str) -> None:
        with self._calling("TerminateInstances") as client:
            client.terminate_instances(InstanceIds=[instance_id])

    @contextmanager
    def _calling(self, action: str) -> Iterator["EC2Client"]:
        """Turns botocore's errors into ours."""
        try:
            client = self._clients.ec2(self._keys, self._region)
            self._require_time()
            yield client
        except ClientError as error:
            details = error.response.get("Error", {})
            code = details.get("Code", "")
            message = f"{action} in {self._region}: {code}: {details.get('Message', '')}"
            raise AwsError(code, self._keys.redact(message)) from None
        except ResponseParserError:
            raise RetryableError(f"{action} in {self._region}: the reply is not XML", status=502) from None
        except BotoCoreError as error:
            raise RetryableError(self._keys.redact(f"{action} in {self._region}: {error}"), status=502) from None

    def _require_time(self) -> None:
        # This also bounds how long after a Machine's deletion a launch can still be sent.
        if time.monotonic() > self._deadline:
            raise RetryableError("AWS did not answer in time", status=504)
