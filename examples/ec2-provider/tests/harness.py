"""Runs the provider as a process, and calls it as the manager does."""

import base64
import http.client
import json
import os
import socket
import ssl
import subprocess
import sys
import time
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import jsonschema
import trustme

from fake_aws import KEY, REGIONS, SECRET_KEY

EXAMPLE = Path(__file__).parent.parent
REPOSITORY = EXAMPLE.parent.parent
PROGRAM = Path(sys.executable).parent / "ec2-provider"
PROTOCOL = json.loads((REPOSITORY / "docs/provider-protocol.json").read_text())
TOKEN = "dummy-token-of-the-manager"
USER_DATA = "#cloud-config\n# dummy-bootstrap-token, naïve\n"
# The provider's own environment has keys, which it must never use.
AMBIENT_KEY = "AKIADUMMYOFTHEADMIN0"


def wait_for(what, look, seconds=90):
    deadline = time.monotonic() + seconds
    while not (seen := look()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.2)
    return seen


def ago(**duration):
    return (datetime.now(UTC) - timedelta(**duration)).strftime("%Y-%m-%dT%H:%M:%SZ")


def write_credentials(folder):
    authority = trustme.CA()
    certificate = authority.issue_cert("127.0.0.1")
    folder.mkdir(exist_ok=True)
    authority.cert_pem.write_to_path(folder / "ca.crt")
    certificate.cert_chain_pems[0].write_to_path(folder / "tls.crt")
    certificate.private_key_pem.write_to_path(folder / "tls.key")
    (folder / "token").write_text(TOKEN + "\n")
    return folder


def secrets(key=KEY, **more):
    data = {"AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": SECRET_KEY, **more}
    return {"aws-credentials": {name: base64.b64encode(value.encode()).decode() for name, value in data.items()}}


def require_conforming(message, description):
    """Checks a request or a reply against its description in the protocol's OpenAPI document."""
    schema = description["content"]["application/json"]["schema"]
    jsonschema.Draft202012Validator(schema | {"components": PROTOCOL["components"]}).validate(message)


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: dict


class Provider:
    def __init__(self, credentials, endpoint_url, *arguments):
        self.credentials = credentials
        self.log = credentials.with_name(f"provider-{uuid.uuid4().hex}.log")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        command = [PROGRAM, f"--credentials={credentials}", "--address=127.0.0.1", f"--port={self.port}"]
        command += [f"--endpoint-url={endpoint_url}", *(f"--region={region}" for region in REGIONS), *arguments]
        environment = os.environ | {"AWS_ACCESS_KEY_ID": AMBIENT_KEY, "AWS_SECRET_ACCESS_KEY": SECRET_KEY}
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, env=environment, stderr=log)

    def __enter__(self):
        try:
            wait_for("the provider", lambda: "serving" in self.log.read_text() or self.process.poll() is not None)
            assert self.process.poll() is None, self.log.read_text()
        except BaseException:
            self.process.kill()
            raise
        return self

    def __exit__(self, *_):
        self.process.terminate()
        assert self.process.wait(timeout=60) == 0
        log = self.log.read_text()
        for secret in (TOKEN, KEY, SECRET_KEY, "dummy-bootstrap-token", "Traceback"):
            assert secret not in log, log

    def send(self, method, path, body=None, authorization=f"Bearer {TOKEN}", authority=None):
        context = ssl.create_default_context(cafile=authority or self.credentials / "ca.crt")
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=context, timeout=60)
        try:
            connection.request(method, path, body, {"Authorization": authorization} if authorization else {})
            response = connection.getresponse()
            answer = Answer(response.status, response.headers, json.load(response))
        finally:
            connection.close()
        if path not in ("/healthz", "/unknown"):
            responses = PROTOCOL["paths"][path][method.lower()]["responses"]
            require_conforming(answer.body, responses.get(str(answer.status), responses["default"]))
        return answer

    def call(self, name, request):
        request = {"provider": "ec2", **request}
        path = f"/v1/machines/{name}"
        require_conforming(request, PROTOCOL["paths"][path]["post"]["requestBody"])
        return self.send("POST", path, json.dumps(request))


class Machine:
    """A Machine, and the calls that the manager makes for it."""

    def __init__(self, provider, config, name=None):
        self.provider = provider
        self.config = dict(config)
        self.name = name or f"web-{uuid.uuid4().hex[:8]}"
        self.key = uuid.uuid4().hex
        self.secrets = secrets()
        self.user_data = USER_DATA
        self.metadata = {"namespace": "team", "name": self.name, "creationTimestamp": ago(seconds=0)}
        self.spec = {}
        self.status = {}
        self.server = None

    def answer(self, call):
        machine = {"metadata": self.metadata, "spec": self.spec, "status": self.status}
        request = {"config": self.config, "machine": machine, "idempotencyKey": self.key, "secrets": self.secrets}
        if call == "create":
            request["userData"] = self.user_data
        if call == "finish":
            request["server"] = self.server or {"providerID": "aws:///us-east-1a/i-00000000"}
        return self.provider.call(call, request)

    def reply(self, call):
        answer = self.answer(call)
        assert answer.status == 200, answer.body
        return answer.body

    def result(self, call):
        return self.reply(call)["result"]

    def error(self, call):
        answer = self.answer(call)
        assert answer.status != 200, answer.body
        return answer.body["message"]

    def create(self):
        """Creates the server and records it, as the manager does. Returns the instance's ID."""
        reply = self.reply("create")
        assert reply["result"] == "Done", reply
        self.server = reply["server"]
        self.spec["providerID"] = self.server["providerID"]
        self.status = {"confirmedProviderID": self.server["providerID"], "providerStatus": dict(self.server["status"])}
        return self.server["status"]["instanceID"]

    def mark_deleted(self, minutes_ago=0):
        self.metadata["deletionTimestamp"] = ago(minutes=minutes_ago)

    def restore(self):
        self.key = uuid.uuid4().hex
        self.status = {}
