"""The AWS keys in a request's Secret, which are the only ones that this provider ever uses."""

import codecs
import re
from collections.abc import Mapping
from dataclasses import dataclass

from .errors import RetryableError

SECRET_NAME = "aws-credentials"


@dataclass(frozen=True, repr=False)
class Keys:
    access_key_id: str
    secret_access_key: str
    session_token: str | None

    def redact(self, text: str) -> str:
        """Blanks the keys, which AWS quotes in some of its errors."""
        for secret in (self.session_token, self.secret_access_key, self.access_key_id):
            if secret:
                text = text.replace(secret, "[redacted]")
        return text


def read(secrets: Mapping[str, Mapping[str, bytes]]) -> Keys:
    if SECRET_NAME not in secrets:
        raise RetryableError(f"the request lacks the Secret {SECRET_NAME}, which the Provider must declare", status=400)
    data = secrets[SECRET_NAME]
    return Keys(
        access_key_id=_required(data, "AWS_ACCESS_KEY_ID"),
        secret_access_key=_required(data, "AWS_SECRET_ACCESS_KEY"),
        session_token=_optional(data, "AWS_SESSION_TOKEN"),
    )


def _required(data: Mapping[str, bytes], key: str) -> str:
    value = _optional(data, key)
    if value is None:
        raise RetryableError(f"the Secret {SECRET_NAME} has no {key}", status=400)
    return value


def _optional(data: Mapping[str, bytes], key: str) -> str | None:
    # A Secret that was made from files keeps their byte order marks and line ends.
    value = data.get(key, b"").removeprefix(codecs.BOM_UTF8).strip()
    if not re.fullmatch(rb"[!-~]*", value):
        raise RetryableError(f"{key} in the Secret {SECRET_NAME} must be one word of ASCII", status=400)
    return value.decode() or None
