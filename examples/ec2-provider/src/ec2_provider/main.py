"""The command line."""

import argparse
import logging
import re
import sys
from collections.abc import Callable
from pathlib import Path

from aiohttp import web

from . import config, server, tags
from .aws import Clients
from .credentials import Credentials, CredentialsError
from .machines import Machines


def main() -> None:
    arguments = _parser().parse_args()
    # botocore logs whole requests, with their user data, at lower levels.
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    log = logging.getLogger(__package__)
    log.setLevel(logging.INFO)

    machines = Machines(Clients(arguments.endpoint_url), arguments.fleet, sorted(set(arguments.region)))
    try:
        credentials = Credentials(arguments.credentials)
        web.run_app(
            server.application(machines, credentials),
            host=arguments.address,
            port=arguments.port,
            ssl_context=credentials.ssl_context(),
            access_log=None,
            shutdown_timeout=server.CALL_TIMEOUT_SECONDS,
            print=lambda _: log.info("serving the fleet %s on port %d", arguments.fleet, arguments.port),
        )
    except (CredentialsError, OSError, OverflowError) as error:
        sys.exit(f"error: {error}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="ec2-provider", description="Runs Slipway's Machines on Amazon EC2.")
    parser.add_argument(
        "--credentials", type=Path, required=True, metavar="DIR", help="the folder with token, tls.crt and tls.key"
    )
    parser.add_argument(
        "--region",
        type=_matching(config.REGION_PATTERN, "a region, such as eu-west-1"),
        action="append",
        required=True,
        help="a region to serve; repeat it for more",
    )
    parser.add_argument(
        "--fleet",
        type=_matching(tags.VALUE_PATTERN, "a name of lower-case letters, digits, dots and dashes"),
        default="slipway",
        help="tells this management cluster's instances from another's in the same account (default: %(default)s)",
    )
    parser.add_argument("--address", help="the address to listen on (default: all)")
    parser.add_argument("--port", type=int, default=8443, help="the port to listen on (default: %(default)s)")
    parser.add_argument(
        "--endpoint-url",
        type=_matching(r"https?://\S+", "an http or https URL"),
        metavar="URL",
        help="where to reach EC2 and STS in place of AWS, such as a mock",
    )
    return parser


def _matching(pattern: str, description: str) -> Callable[[str], str]:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise argparse.ArgumentTypeError(f"{text!r} is not {description}")
        return text

    return check
