"""The canned origin as a server of its own, with a line of log for each request."""

import asyncio
import logging
import re
import signal
import socket
from collections.abc import Callable

from aiohttp import web
from aiohttp.http import HttpProcessingError

from .canned import answer
from .canned.chat import error
from .credentials import REDACTED, is_secret_name
from .messages import Request
from .providers import is_model_call
from .serving import BodyTooLarge, receive, send

_SHOWN_PARAMETER = re.compile(r"(api-version|alt|beta)=[\w.-]*")
_PARAMETER_NAME = re.compile(r"[\w.-]{1,32}=(?=[^=])")
_KEY = re.compile(r"\bsk-[\w-]+")
_SHORTEST_KEY = 8
"""Local servers are given keys such as "x" or "none", which hide nothing and may be part of any path."""


async def serve_until_signalled(listener: socket.socket, log: Callable[[str], None]) -> None:
    """Answer on `listener` until SIGINT or SIGTERM. The first line logged is its URL."""
    host, port = listener.getsockname()

    async def handle(raw: web.BaseRequest) -> web.StreamResponse:
        try:
            request = await receive(raw, scheme="http", host=host, port=port)
            response = answer(request)
        except BodyTooLarge as large:
            request, response = large.request, error(413, str(large))
        except ConnectionError:
            log(f"--- {raw.method} The client hung up before the end of its request.")
            return web.Response(status=400)
        log(f"{response.status} {request.method} {_shown_target(request)}")
        return await send(raw, response)

    def is_our_fault(record: logging.LogRecord) -> bool:
        # aiohttp's own report is a traceback that quotes the request, key and all.
        if record.exc_info and isinstance(record.exc_info[1], HttpProcessingError | web.RequestPayloadError):
            log("400 Not readable as HTTP. Does the client's URL begin with http://?")
            return False
        return True

    logger = logging.Logger(__name__)
    logger.addFilter(is_our_fault)
    stopped = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    runner = web.ServerRunner(web.Server(handle, auto_decompress=False, logger=logger), shutdown_timeout=0.1)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    log(f"http://{host}:{port}")
    await stopped.wait()
    await runner.cleanup()


def _shown_target(request: Request) -> str:
    """A gateway may take its key under any name, so a query's values are hidden unless known to be harmless."""
    path = _KEY.sub(REDACTED, request.path)
    for name, value in request.headers:
        if is_secret_name(name) and len(key := value.rpartition(" ")[2]) >= _SHORTEST_KEY:
            path = path.replace(key, REDACTED)
    if not request.query:
        return path
    query = "&".join(map(_shown_parameter, request.query.split("&")))
    misjoined = is_model_call(request.method, request.target) and not is_model_call(request.method, request.path)
    return f"{path}?{query}" + " (the route is inside the query)" * misjoined


def _shown_parameter(parameter: str) -> str:
    if _SHOWN_PARAMETER.fullmatch(parameter):
        return parameter
    name = _PARAMETER_NAME.match(parameter)
    return f"{name[0] if name else ''}{REDACTED}"
