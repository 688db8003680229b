"""Serves the provider protocol over HTTP."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from pydantic import BaseModel, ValidationError

from . import config, protocol
from .aws import MAX_CONCURRENT_CALLS
from .credentials import Credentials, CredentialsError
from .errors import RetryableError, TerminalError
from .machines import Machines

# A Machine, a Cluster, a Secret and user data, each as large as it can be, fit in this.
MAX_REQUEST_BYTES = 8 * 1024 * 1024
# The manager waits for 30 s.
CALL_TIMEOUT_SECONDS = 25.0
# EC2 refills its smallest allowance, that of RunInstances, in about this time.
THROTTLE_PAUSE_SECONDS = 3
PROBE_PATH = "/healthz"

Request = TypeVar("Request", bound=BaseModel)

log = logging.getLogger(__name__)


def application(machines: Machines, credentials: Credentials) -> web.Application:
    workers = ThreadPoolExecutor(MAX_CONCURRENT_CALLS)

    def blocking(model: type[Request], call: Callable[[Request, float], protocol.Reply]) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            decoded = await _decode(model, request)
            deadline = time.monotonic() + CALL_TIMEOUT_SECONDS
            reply = asyncio.wrap_future(workers.submit(call, decoded, deadline))
            try:
                return web.json_response(await asyncio.wait_for(reply, CALL_TIMEOUT_SECONDS))
            except TimeoutError:
                raise RetryableError("AWS did not answer in time", status=504) from None

        return handle

    # This takes no worker, so admission gets its answer however slow AWS is.
    async def validate(request: web.Request) -> web.Response:
        return web.json_response(machines.validate(await _decode(protocol.ValidateRequest, request)))

    app = web.Application(client_max_size=MAX_REQUEST_BYTES, middlewares=[_report_errors, _authenticate(credentials)])
    prefix = f"/{protocol.VERSION}/machines"
    app.router.add_get(PROBE_PATH, _probe)
    app.router.add_get("/info", _info)
    app.router.add_post(f"{prefix}/find", blocking(protocol.MachineRequest, machines.find))
    app.router.add_post(f"{prefix}/create", blocking(protocol.CreateRequest, machines.create))
    app.router.add_post(f"{prefix}/finish", blocking(protocol.MachineRequest, machines.finish))
    app.router.add_post(f"{prefix}/delete", blocking(protocol.MachineRequest, machines.delete))
    app.router.add_post(f"{prefix}/describe", blocking(protocol.DescribeRequest, machines.describe))
    app.router.add_post(f"{prefix}/list", blocking(protocol.ListRequest, machines.list_servers))
    app.router.add_post(f"{prefix}/validate", validate)
    return app


async def _probe(_: web.Request) -> web.Response:
    return web.json_response({"message": "ok"})


async def _info(_: web.Request) -> web.Response:
    return web.json_response({"versions": [protocol.VERSION], "kinds": [config.KIND]})


async def _decode(model: type[Request], request: web.Request) -> Request:
    try:
        return model.model_validate_json(await request.read())
    except ValidationError as error:
        raise RetryableError(f"the request is invalid: {config.summary(config.faults_of(error))}", status=400) from None


def _authenticate(credentials: Credentials) -> Middleware:
    @web.middleware
    async def authenticate(request: web.Request, handler: Handler) -> web.StreamResponse:
        authorization = request.headers.get("Authorization", "").encode(errors="surrogateescape")
        if request.path != PROBE_PATH and not credentials.accepts(authorization):
            raise RetryableError("the token is missing or wrong", status=401)
        return await handler(request)

    return authenticate


@web.middleware
async def _report_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except TerminalError as error:
        log.warning("%r failed for good: %r", request.path, str(error))
        return web.json_response({"result": "Failed", "reason": error.reason, "message": str(error)})
    except RetryableError as error:
        log.warning("%r failed: %r", request.path, str(error))
        return _error(error.status, str(error))
    except web.HTTPError as error:
        return _error(error.status, error.text or error.reason)
    except CredentialsError as error:
        log.error("%s", error)
        return _error(500, "the provider cannot read its token")


def _error(status: int, message: str) -> web.Response:
    headers = {429: {"Retry-After": str(THROTTLE_PAUSE_SECONDS)}, 401: {"WWW-Authenticate": "Bearer"}}
    return web.json_response({"message": message}, status=status, headers=headers.get(status))
