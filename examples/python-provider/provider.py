"""A Slipway provider whose cloud is a command-line tool."""

import hmac
import json
import os
import ssl
import subprocess
import tempfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]
TOOL = os.environ.get("CLOUD_TOOL", "./cloud.py")
TOKEN = Path("credentials/token").read_bytes().strip()


def cloud(command: str, *arguments: str) -> bytes:
    # There is no shell, and "--" ends the options, so every argument stays text.
    return subprocess.check_output([TOOL, command, "--", *arguments], timeout=20)


def find(request: Json) -> Json:
    metadata = request["machine"]["metadata"]
    for server in json.loads(cloud("list")):
        if (server["project"], server["name"]) == (metadata["namespace"], metadata["name"]):
            addresses = [{"type": "InternalIP", "address": address} for address in server["addresses"]]
            return {"result": "Found", "server": {"providerID": f"demo://{server['id']}", "addresses": addresses}}
    return {"result": "NotFound"}


def create(request: Json) -> Json:
    if request["machine"]["spec"].get("failureDomain"):
        return {"result": "Failed", "reason": "NoSuchZone", "message": "this cloud has no zones"}
    metadata = request["machine"]["metadata"]
    meta_data = {"instance-id": request["idempotencyKey"], "local-hostname": metadata["name"]}
    with tempfile.TemporaryDirectory() as seed:
        Path(seed, "meta-data").write_text(json.dumps(meta_data))
        Path(seed, "user-data").write_bytes(request["userData"].encode())
        cloud("launch", metadata["namespace"], metadata["name"], request["config"]["size"], seed)
    return {"result": "Done", "server": find(request)["server"]}


def finish(request: Json) -> Json:
    return {"result": "Done", "server": request["server"]}


def delete(request: Json) -> Json:
    metadata = request["machine"]["metadata"]
    cloud("delete", metadata["namespace"], metadata["name"])
    if find(request)["result"] == "Found":
        return {"result": "Pending", "message": "the server is shutting down", "retryAfterSeconds": 2}
    return {"result": "Done"}


CALLS = {f"/v1/machines/{call.__name__}": call for call in (find, create, finish, delete)}


def answer(method: str, path: str, body: bytes) -> tuple[int, Json]:
    if (method, path) == ("GET", "/info"):
        return 200, {"versions": ["v1"], "kinds": ["DemoMachine"]}
    if method != "POST" or path not in CALLS:
        return 501, {"message": "this provider lacks that call"}
    try:
        request = json.loads(body)
        if request["config"]["kind"] != "DemoMachine" or request["config"].keys() - {"apiVersion", "kind", "size"}:
            return 400, {"message": "the config must be a DemoMachine, whose only field is size"}
        return 200, CALLS[path](request)
    except Exception as error:
        return 500, {"message": f"{type(error).__name__}: {error}"}


class Handler(BaseHTTPRequestHandler):
    timeout = 30

    def do_POST(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length) if 0 <= length <= 8 << 20 else b""
        if hmac.compare_digest(self.headers.get("Authorization", "").encode(), b"Bearer " + TOKEN):
            status, reply = answer(self.command, self.path, body)
        else:
            status, reply = 401, {"message": "the token is wrong"}
        content = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST


tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
tls.load_cert_chain("credentials/tls.crt", "credentials/tls.key")
address = (os.environ.get("LISTEN_HOST", "127.0.0.1"), int(os.environ.get("LISTEN_PORT", "8443")))
with ThreadingHTTPServer(address, Handler) as listener:
    # Each handshake is left to its own thread, so a silent client holds up nobody.
    listener.socket = tls.wrap_socket(listener.socket, server_side=True, do_handshake_on_connect=False)
    listener.serve_forever()
