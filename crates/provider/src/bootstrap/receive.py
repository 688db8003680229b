"""Takes one hand-over from the manager, and writes it to standard output.

The argument is a folder with this server's certificate and key, and the certificate that the manager must show.
"""

import os
import socket
import ssl
import sys
import time

PORT = 2379
LIFETIME_SECONDS = 3600
MAX_BYTES = 4 * 1024 * 1024


def receive(connection: socket.socket, context: ssl.SSLContext) -> bytes:
    # Callers are served one at a time, so a stranger gets little time.
    connection.settimeout(3)
    with context.wrap_socket(connection, server_side=True) as session, session.makefile("rb") as stream:
        session.settimeout(30)
        session.sendall(b"R")
        size = int.from_bytes(stream.read(4), "big")
        archive = stream.read(min(size, MAX_BYTES))
        if not archive or len(archive) != size:
            raise ConnectionError("the delivery is incomplete")
        session.sendall(b"D")
        return archive


def listen() -> socket.socket:
    address = os.environ.get("SLIPWAY_ADDRESS", "")
    if not address and socket.has_dualstack_ipv6():
        return socket.create_server(("", PORT), family=socket.AF_INET6, dualstack_ipv6=True)
    return socket.create_server((address, PORT))


def main(folder: str) -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_cert_chain(os.path.join(folder, "server.pem"))
    context.load_verify_locations(os.path.join(folder, "manager.pem"))

    deadline = time.monotonic() + LIFETIME_SECONDS
    with listen() as listener:
        listener.settimeout(60)
        while time.monotonic() < deadline:
            try:
                connection, _ = listener.accept()
                sys.stdout.buffer.write(receive(connection, context))
                return
            except OSError as error:
                print(f"slipway: still waiting for the hand-over: {error}", file=sys.stderr)
    sys.exit(f"slipway: no manager has reached port {PORT}")


if __name__ == "__main__":
    main(sys.argv[1])
