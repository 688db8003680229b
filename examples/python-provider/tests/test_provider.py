"""The provider keeps the protocol's rules in cases that the tutorial does not reach."""

import http.client
import json
import shutil
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pytest

USER_DATA = "#cloud-config\r\n# {{ x }} $(touch ran) 'é\" 雪\n"


@dataclass
class Provider:
    folder: Path
    port: int

    def call(self, name: str, request: dict, token: str | None = None) -> tuple[int, dict]:
        if token is None:
            token = (self.folder / "credentials/token").read_text().strip()
        tls = ssl.create_default_context(cafile=self.folder / "credentials/ca.crt")
        with closing(http.client.HTTPSConnection("127.0.0.1", self.port, context=tls, timeout=20)) as connection:
            connection.request(
                "POST", f"/v1/machines/{name}", json.dumps(request), {"Authorization": f"Bearer {token}"}
            )
            reply = connection.getresponse()
            return reply.status, json.load(reply)

    def cloud(self, *arguments: str) -> bytes:
        return subprocess.check_output(["./cloud.py", *arguments], cwd=self.folder)


@pytest.fixture
def provider(repository, tmp_path, port, environment, start_provider) -> Provider:
    for file in ("provider.py", "cloud.py"):
        shutil.copy(repository / "examples/python-provider" / file, tmp_path)
    command = ["slipway", "provider", "credentials", "credentials", "--host", "127.0.0.1"]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    start_provider(tmp_path)
    return Provider(tmp_path, port)


def request(name: str = "web", **spec: str) -> dict:
    return {
        "provider": "demo",
        "config": {"kind": "DemoMachine", "size": "small"},
        "machine": {"metadata": {"namespace": "team", "name": name}, "spec": spec},
        "idempotencyKey": "key-1",
        "userData": USER_DATA,
    }


def test_what_it_refuses_builds_nothing(provider):
    for token in ("", "wrong", "é"):
        assert provider.call("create", request(), token) == (401, {"message": "the token is wrong"})
    for config in ({"kind": "OtherMachine", "size": "small"}, {"kind": "DemoMachine", "size": "small", "disks": 2}):
        status, reply = provider.call("create", request() | {"config": config})
        assert (status, reply) == (400, {"message": "the config must be a DemoMachine, whose only field is size"})
    status, reply = provider.call("create", request(failureDomain="a"))
    assert (status, reply["result"], reply["reason"]) == (200, "Failed", "NoSuchZone")
    assert provider.cloud("list") == b"[]\n"


def test_overlapping_creates_make_one_server(provider):
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(provider.call, ["create"] * 4, [request()] * 4))
    assert replies == [(200, {"result": "Done", "server": {"providerID": "demo://key-1", "addresses": []}})] * 4
    assert len(json.loads(provider.cloud("list"))) == 1


def test_a_broken_cloud_gives_an_error_without_the_user_data(provider):
    (provider.folder / "servers.db").write_text("not a database")
    for name in ("find", "create", "delete"):
        status, reply = provider.call(name, request())
        assert status == 500
        assert "non-zero exit status" in reply["message"]
        assert "cloud-config" not in reply["message"]


def test_names_and_user_data_stay_text(provider):
    name = "--help ../'; $(touch ran)"
    assert provider.call("create", request(name))[1]["result"] == "Done"
    assert provider.cloud("user-data", "team", name) == USER_DATA.encode()
    assert provider.call("delete", request(name)) == (200, {"result": "Done"})
    assert not (provider.folder / "ran").exists()


def test_a_silent_client_holds_up_nobody(provider):
    with socket.create_connection(("127.0.0.1", provider.port)):
        assert provider.call("find", request()) == (200, {"result": "NotFound"})
