"""moto on loopback, behind a layer that adds what AWS documents and moto leaves out.

The layer stands only between moto and the provider. `FakeAws.admin` sees moto as it is.

| AWS documents | moto | The layer |
|---|---|---|
| A client token holds within a zone, for the same request | Ignores it | Replays, or refuses a mismatch |
| A new instance may be unknown for a while | Shows it at once | `lag`, `hidden` |
| A page may be empty although more follow | Fills each page | Gives an empty page before each instance |
| Instances pass through pending and shutting-down | Skips both | `states` |
| Throttling, capacity and other errors | Has none | `errors` |
| Keys belong to an account | Takes any | `ACCOUNTS` |
"""

import logging
import os
import re
import threading
import time
import uuid
from dataclasses import dataclass
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import boto3
from werkzeug import Request, Response
from werkzeug.serving import make_server

ACCOUNT = "123456789012"
OTHER_ACCOUNT = "210987654321"
KEY = "AKIADUMMYOFTHETEAM00"
ROTATED_KEY = "AKIADUMMYROTATED0000"
OTHER_KEY = "AKIADUMMYOFANOTHER00"
ADMIN_KEY = "AKIADUMMYOFTHETESTS0"
SECRET_KEY = "dummy/secret+access/key"
ACCOUNTS = {KEY: ACCOUNT, ROTATED_KEY: ACCOUNT, ADMIN_KEY: ACCOUNT, OTHER_KEY: OTHER_ACCOUNT}
REGIONS = ["us-east-1", "eu-west-1"]


@dataclass
class Call:
    action: str
    key: str
    parameters: dict
    session_token: str | None


class FakeAws:
    def __init__(self):
        # Its hundreds of stock images take seconds to load.
        os.environ["MOTO_EC2_LOAD_DEFAULT_AMIS"] = "false"
        from moto.server import DomainDispatcherApplication, create_backend_app

        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._moto = DomainDispatcherApplication(create_backend_app)
        self._lock = threading.Lock()
        self._launches = {}
        self._pages = {}
        self._zones = {}
        self.reset()

        self._server = make_server("127.0.0.1", 0, self._serve, threaded=True)
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.admin = self.client("ec2")

    def reset(self):
        self.calls = []
        # For how many seconds a new instance is unknown, and until when each one is.
        self.lag = 0
        self.hidden = {}
        # By instance, the state to show and the reason's code.
        self.states = {}
        # By action, the status, code and message to answer with. Without a code, the message is the whole body.
        self.errors = {}
        # Whether RunInstances launches, but answers with an error.
        self.loses_replies = False
        # Whether the token of an instance in `states` that is terminated gets an error, and not that instance.
        self.refuses_spent_tokens = False

    def stop(self):
        self._server.shutdown()

    def client(self, service, region=REGIONS[0]):
        keys = {"aws_access_key_id": ADMIN_KEY, "aws_secret_access_key": SECRET_KEY}
        return boto3.client(service, region_name=region, endpoint_url=self.url, **keys)

    def make_config(self, region):
        """Makes an image, a security group, and subnets in the zones a, b and c. They hand out public addresses."""
        ec2 = self.client("ec2", region)
        vpc = ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
        subnets = []
        for index, letter in enumerate("abc"):
            subnet = ec2.create_subnet(VpcId=vpc, CidrBlock=f"10.0.{index}.0/24", AvailabilityZone=region + letter)
            subnets.append(subnet["Subnet"]["SubnetId"])
            ec2.modify_subnet_attribute(SubnetId=subnets[-1], MapPublicIpOnLaunch={"Value": True})
            self._zones[subnets[-1]] = region + letter
        return {
            "kind": "Ec2Machine",
            "account": ACCOUNT,
            "region": region,
            "instanceType": "m6i.large",
            "image": ec2.register_image(Name="node", RootDeviceName="/dev/sda1")["ImageId"],
            "subnets": subnets,
            "securityGroups": [ec2.create_security_group(GroupName="nodes", Description="-", VpcId=vpc)["GroupId"]],
        }

    def instances(self, **tags):
        filters = [{"Name": f"tag:cluster.k8s.io/{key}", "Values": [value]} for key, value in tags.items()]
        reservations = self.admin.describe_instances(Filters=filters, MaxResults=1000)["Reservations"]
        return [instance for reservation in reservations for instance in reservation["Instances"]]

    def sent(self, action):
        return [call.parameters for call in self.calls if call.action == action]

    @Request.application
    def _serve(self, request):
        body = request.get_data()
        key = re.search(r"Credential=([^/]+)/", request.headers["Authorization"])[1]
        parameters = request.form.to_dict()
        action = parameters.get("Action")

        def forward():
            headers = {**request.headers, "X-Moto-Account-Id": ACCOUNTS[key]}
            onward = Request.from_values(method="POST", base_url=self.url, headers=headers, data=body)
            return Response.from_app(self._moto, onward.environ, buffered=True)

        with self._lock:
            if key == ADMIN_KEY:
                return forward()
            self.calls.append(Call(action, key, parameters, request.headers.get("X-Amz-Security-Token")))
            if key not in ACCOUNTS:
                return _error(action, 403, "InvalidClientTokenId", f"The key {key} is unknown")
            if action in self.errors:
                return _error(action, *self.errors[action])
            if action == "RunInstances":
                return self._run(parameters, forward)
            if action == "DescribeInstances":
                return self._describe(parameters, forward)
            if action == "TerminateInstances" and self._is_hidden(parameters["InstanceId.1"]):
                return _error(action, 400, "InvalidInstanceID.NotFound", "The instance ID does not exist")
            return forward()

    def _run(self, parameters, forward):
        token = (self._zones[parameters["NetworkInterface.1.SubnetId"]], parameters["ClientToken"])
        if token not in self._launches:
            response = forward()
            if response.status_code != 200:
                return response
            self._launches[token] = (parameters, response.data)
            self.hidden[_parse(response.data).findtext(".//instanceId")] = time.monotonic() + self.lag

        first_parameters, reply = self._launches[token]
        reservation = _parse(reply)
        self._show_state(reservation)
        if self.loses_replies:
            return _error("RunInstances", 500, "InternalError", "An internal error has occurred")
        if parameters != first_parameters:
            return _error("RunInstances", 400, "IdempotentParameterMismatch", "The arguments differ")
        if self.refuses_spent_tokens and reservation.findtext(".//instanceState/name") == "terminated":
            return _error("RunInstances", 400, "IdempotentInstanceTerminated", "The token's instance is terminated")
        return Response(ElementTree.tostring(reservation))

    def _describe(self, parameters, forward):
        if "NextToken" in parameters:
            pages = self._pages.pop(parameters["NextToken"])
        else:
            response = forward()
            if response.status_code != 200:
                return response
            pages = []
            for reservation in _parse(response.data).findall("reservationSet/item"):
                if not self._is_hidden(reservation.findtext(".//instanceId")):
                    self._show_state(reservation)
                    pages += ["", ElementTree.tostring(reservation, encoding="unicode")]

        page = f"<reservationSet>{pages.pop(0) if pages else ''}</reservationSet>"
        if pages:
            token = uuid.uuid4().hex
            self._pages[token] = pages
            page += f"<nextToken>{token}</nextToken>"
        return Response(f"<DescribeInstancesResponse>{page}</DescribeInstancesResponse>")

    def _is_hidden(self, instance_id):
        return time.monotonic() < self.hidden.get(instance_id, 0)

    def _show_state(self, reservation):
        instance = reservation.find("instancesSet/item")
        if shown := self.states.get(instance.findtext("instanceId")):
            state, code = shown
            instance.find("instanceState/name").text = state
            for old in instance.findall("stateReason"):
                instance.remove(old)
            instance.append(_parse(f"<stateReason><code>{code}</code><message>{code}: why</message></stateReason>"))


def _parse(xml):
    root = ElementTree.fromstring(xml)
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root


def _error(action, status, code, message):
    if code is None:
        return Response(message, status)
    error = f"<Error><Code>{code}</Code><Message>{escape(message)}</Message></Error>"
    if action == "GetCallerIdentity":
        return Response(f"<ErrorResponse>{error}</ErrorResponse>", status)
    return Response(f"<Response><Errors>{error}</Errors></Response>", status)
