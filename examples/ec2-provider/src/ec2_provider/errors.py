"""The ways in which a call can fail, and which of them an error from AWS is."""

THROTTLING_CODES = ("RequestLimitExceeded", "RequestResourceCountExceeded", "Throttling", "ThrottlingException")

# RunInstances answers these to a request that can never succeed. Any other error may pass: capacity and quotas
# change, keys and policies get fixed, and an image, a subnet or a group that is "not found" may only be new.
_TERMINAL_CODES = (
    "EncryptedVolumesNotSupported",
    "InvalidBlockDeviceMapping",
    "InvalidParameter",
    "InvalidParameterCombination",
    "InvalidParameterValue",
    "Unsupported",
    "UnsupportedOperation",
)


class RetryableError(Exception):
    """The manager shows the message, and repeats the call. `status` is the reply's HTTP status."""

    def __init__(self, message: str, *, status: int) -> None:
        super().__init__(message)
        self.status = status


class TerminalError(Exception):
    """The manager marks the Machine as failed, for good."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class AwsError(RetryableError):
    """AWS answered with an error."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message, status=429 if code in THROTTLING_CODES else 502)
        self.code = code


def is_terminal(error: AwsError) -> bool:
    """Whether a launch that failed with this error would fail again however long we waited."""
    # A new instance profile takes a while to reach EC2, which has no code of its own for that.
    if "iaminstanceprofile" in str(error).lower().replace(" ", ""):
        return False
    return error.code in _TERMINAL_CODES or error.code.endswith(".Malformed")
