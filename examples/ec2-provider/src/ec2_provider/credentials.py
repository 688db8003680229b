"""The folder that `slipway provider credentials` makes. It is read at each use, so a rotation needs no restart."""

import hmac
import logging
import ssl
from pathlib import Path

log = logging.getLogger(__name__)


class CredentialsError(Exception):
    pass


class Credentials:
    def __init__(self, folder: Path) -> None:
        """Raises CredentialsError unless the folder has a token, and a certificate with its key."""
        self._folder = folder
        self._token()
        self._pair = self._read_pair()
        self._current = self._load_pair()

    def accepts(self, authorization: bytes) -> bool:
        """Whether this Authorization header is the manager's."""
        scheme, _, token = authorization.partition(b" ")
        return hmac.compare_digest(token, self._token()) and scheme.lower() == b"bearer"

    def ssl_context(self) -> ssl.SSLContext:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        # OpenSSL calls this at each handshake, even if the client names no server.
        context.sni_callback = self._present_certificate
        return context

    def _present_certificate(self, connection: ssl.SSLSocket | ssl.SSLObject, _name: str | None, _: object) -> None:
        try:
            pair = self._read_pair()
            if pair != self._pair:
                self._pair = pair
                self._current = self._load_pair()
                log.info("loaded a new certificate")
        except CredentialsError as error:
            log.warning("keeping the last certificate: %s", error)
        connection.context = self._current

    def _token(self) -> bytes:
        token = self._read("token").strip()
        if not token:
            raise CredentialsError(f"{self._folder / 'token'} is empty")
        return token

    def _read_pair(self) -> tuple[bytes, bytes]:
        return self._read("tls.crt"), self._read("tls.key")

    def _load_pair(self) -> ssl.SSLContext:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            # Without a password, OpenSSL would prompt for that of an encrypted key.
            context.load_cert_chain(self._folder / "tls.crt", self._folder / "tls.key", password="")
        except OSError as error:
            message = f"tls.crt and tls.key in {self._folder} are not a certificate and its key in PEM: {error}"
            raise CredentialsError(message) from None
        return context

    def _read(self, name: str) -> bytes:
        try:
            return (self._folder / name).read_bytes()
        except OSError as error:
            raise CredentialsError(f"cannot read {self._folder / name}: {error.strerror}") from None
