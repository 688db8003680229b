import asyncio
import shutil
import socket
import ssl
import subprocess
import time

import pytest
from aiohttp.test_utils import TestClient, TestServer

from ec2_provider import server
from ec2_provider.aws import Clients, Ec2
from ec2_provider.credentials import Credentials
from ec2_provider.errors import RetryableError
from ec2_provider.keys import Keys
from ec2_provider.machines import Machines
from fake_aws import KEY, REGIONS, SECRET_KEY
from harness import PROGRAM, TOKEN, Provider, secrets, write_credentials

KEYS = Keys(KEY, SECRET_KEY, None)


def test_info_names_the_version_and_the_kind(provider):
    assert provider.send("GET", "/info").body == {"versions": ["v1"], "kinds": ["Ec2Machine"]}


@pytest.mark.parametrize("header", [None, "Bearer", TOKEN, f"Basic {TOKEN}", f"Bearer {TOKEN[:-1]}", "Bearer \xff"])
def test_only_the_probe_needs_no_token(provider, header):
    assert provider.send("GET", "/healthz", authorization=header).status == 200
    for method, path in [("GET", "/info"), ("POST", "/v1/machines/delete"), ("GET", "/unknown")]:
        answer = provider.send(method, path, authorization=header)
        assert (answer.status, answer.body) == (401, {"message": "the token is missing or wrong"})


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        (b"", 400, "Invalid JSON"),
        (b'{"userData": "dummy-bootstrap-token\xff"}', 400, "Invalid JSON"),
        (b"[" * 100_000, 400, "Invalid JSON"),
        (b'{"userData": ["dummy-bootstrap-token"]}', 400, "userData: Input should be a valid string"),
        (b'{"secrets": {"aws-credentials": {"key": "dummy-bootstrap-token00"}}}', 400, "secrets.aws-credentials.key"),
        (b" " * (server.MAX_REQUEST_BYTES + 1), 413, "Maximum request body size"),
    ],
    ids=["empty", "not UTF-8", "deep", "wrong type", "not base64", "too large"],
)
def test_a_bad_request_is_refused_and_not_quoted(provider, body, status, message):
    answer = provider.send("POST", "/v1/machines/create", body)
    assert answer.status == status
    assert message in answer.body["message"]
    assert "dummy-bootstrap-token" not in answer.body["message"]


def test_the_token_and_the_certificate_are_replaced_without_a_restart(aws, tmp_path):
    folder = write_credentials(tmp_path / "credentials")
    new = write_credentials(tmp_path / "new")
    # The new files are as Windows would save them.
    for name in ("tls.crt", "tls.key"):
        (new / name).write_text((new / name).read_text(), encoding="utf-8-sig", newline="\r\n")
    with Provider(folder, aws.url) as provider:
        (folder / "token").write_text(" \r\n")
        assert provider.send("GET", "/info", authorization="Bearer ").body["message"].endswith("cannot read its token")
        (folder / "token").write_text("second\r\n")
        assert provider.send("GET", "/info").status == 401
        assert provider.send("GET", "/info", authorization="Bearer second").status == 200

        # Until the key that goes with it has come too, the old certificate stays in use.
        shutil.copy(new / "tls.crt", folder)
        assert provider.send("GET", "/healthz").status == 200
        shutil.copy(new / "tls.key", folder)
        assert provider.send("GET", "/healthz", authority=new / "ca.crt").status == 200
        with pytest.raises(ssl.SSLCertVerificationError):
            provider.send("GET", "/healthz")


@pytest.mark.parametrize(
    ("broken", "argument", "message"),
    [
        ("token", "--fleet=one", "token is empty"),
        ("tls.key", "--fleet=one", "are not a certificate and its key"),
        ("ca.crt", "--fleet=prod*", "'prod*' is not a name"),
    ],
)
def test_it_does_not_start_with_bad_settings(aws, tmp_path, broken, argument, message):
    (write_credentials(tmp_path) / broken).write_text("")
    command = [PROGRAM, f"--credentials={tmp_path}", "--region=us-east-1", "--address=127.0.0.1", "--port=0", argument]
    ended = subprocess.run([*command, f"--endpoint-url={aws.url}"], capture_output=True, text=True, timeout=60)
    assert ended.returncode != 0
    assert message in ended.stderr
    assert "Traceback" not in ended.stderr


def test_no_call_to_aws_starts_after_the_deadline(aws):
    ec2 = Ec2(Clients(aws.url), KEYS, REGIONS[0], deadline=time.monotonic() - 1)
    with pytest.raises(RetryableError, match="did not answer in time"):
        ec2.terminate("i-00000000")
    assert aws.calls == []


def test_a_silent_aws_gets_a_timeout_and_does_not_hold_up_admission(config, tmp_path, monkeypatch):
    monkeypatch.setattr(server, "CALL_TIMEOUT_SECONDS", 1.0)
    monkeypatch.setattr(server, "MAX_CONCURRENT_CALLS", 1)

    async def scenario(machines):
        application = server.application(machines, Credentials(write_credentials(tmp_path)))
        headers = {"Authorization": f"Bearer {TOKEN}"}
        async with TestClient(TestServer(application, host="127.0.0.1"), headers=headers) as client:
            stuck = await client.post("/v1/machines/list", json={"secrets": secrets()})
            assert (stuck.status, await stuck.json()) == (504, {"message": "AWS did not answer in time"})
            # The only worker is still waiting for AWS.
            validated = await client.post("/v1/machines/validate", json={"config": config})
            assert await validated.json() == {"result": "Done", "faults": []}

    with socket.create_server(("127.0.0.1", 0)) as silent:
        clients = Clients(f"http://127.0.0.1:{silent.getsockname()[1]}")
        clients.ec2(KEYS, REGIONS[0])
        asyncio.run(scenario(Machines(clients, "slipway", REGIONS[:1])))

    with pytest.raises(RetryableError, match="DescribeInstances in us-east-1: Could not connect"):
        Ec2(clients, KEYS, REGIONS[0], deadline=time.monotonic() + 60).instances_with_id("i-00000000")
