"""An HTTP server that runs on a background thread."""

import asyncio
import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler
from prometheus_client import CollectorRegistry
from prometheus_client.aiohttp import make_aiohttp_handler
from yarl import URL

from streams.core.errors import Hint, UserError
from streams.web.address import DEFAULT_HOST
from streams.web.auth import load_token, make_auth_middleware

log = logging.getLogger(__name__)

MAX_REQUEST_BYTES = 16 * 2**20

_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
    " base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_SECURITY_HEADERS = {
    "Content-Security-Policy": _CONTENT_SECURITY_POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def build_monitoring_routes(
    registry: CollectorRegistry, get_problems: Callable[[], list[str]] = list
) -> list[web.RouteDef]:
    """Return the metrics and health routes. `/readyz` is 503 while `get_problems` returns any."""

    async def handle_health(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def handle_readiness(_: web.Request) -> web.Response:
        problems = get_problems()
        return web.Response(
            text="\n".join(problems or ["ok"]) + "\n", status=503 if problems else 200
        )

    return [
        web.get("/metrics", make_aiohttp_handler(registry)),
        web.get("/healthz", handle_health),
        web.get("/readyz", handle_readiness),
    ]


def open_metrics_server(
    host: str, port: int, registry: CollectorRegistry, get_problems: Callable[[], list[str]]
) -> AbstractContextManager[str]:
    return serve_routes(port, build_monitoring_routes(registry, get_problems), host)


@contextmanager
def serve_routes(
    port: int, routes: Iterable[web.AbstractRouteDef], host: str = DEFAULT_HOST
) -> Iterator[str]:
    """Serve `routes` until the context exits, and yield the URL. `port` 0 selects a free port."""
    middlewares = [make_auth_middleware(load_token(host)), _reject_unreadable_body]
    app = web.Application(middlewares=middlewares, client_max_size=MAX_REQUEST_BYTES)
    app.add_routes(routes)
    app.on_response_prepare.append(_add_headers)
    log.addFilter(_is_server_error)
    runner = web.AppRunner(app, logger=log, access_log=None, shutdown_timeout=1)
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name="http", daemon=True)
    thread.start()
    try:
        asyncio.run_coroutine_threadsafe(_start_site(runner, host, port), loop).result()
        yield str(
            URL.build(scheme="http", host=_resolve_wildcard_host(host), port=runner.addresses[0][1])
        )
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@web.middleware
async def _reject_unreadable_body(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Return 400 if the client disconnects during `request`, or its body cannot be decoded."""
    try:
        return await handler(request)
    except (ConnectionError, web.RequestPayloadError) as error:
        if isinstance(error, ConnectionError) and request.transport is not None:
            raise
        raise web.HTTPBadRequest(text="The body is incomplete or wrongly encoded.\n") from None


def _is_server_error(record: logging.LogRecord) -> bool:
    """Return False for the traceback that aiohttp logs when a client sends malformed HTTP."""
    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, HttpProcessingError | web.RequestPayloadError)


async def _start_site(runner: web.AppRunner, host: str, port: int) -> None:
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port).start()
    except OSError as error:
        raise UserError(
            f"Cannot listen on {host}, port {port}: {error.strerror}.", Hint.LISTEN_ADDRESS
        ) from None


def _resolve_wildcard_host(host: str) -> str:
    """Return loopback for a wildcard `host`, which a browser cannot open, or else `host`."""
    return {"": DEFAULT_HOST, "0.0.0.0": DEFAULT_HOST, "::": "::1"}.get(host, host)


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_SECURITY_HEADERS)
    # An upgrade must not leave a browser with a mix of old and new modules.
    response.headers.setdefault("Cache-Control", "no-cache")
