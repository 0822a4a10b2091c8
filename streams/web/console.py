"""The console's routes: its static files, and the API that they call."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from importlib.metadata import distribution
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CollectorRegistry

from streams.app.service import OpenConsoleServer
from streams.sources.base import SourceSink
from streams.web import ingest
from streams.web.api.routes import build_api_routes
from streams.web.auth import load_token
from streams.web.server import build_monitoring_routes, serve_routes

_STATIC_DIRECTORY = Path(__file__).with_name("static")


def make_console_server(data_directory: Path, host: str, port: int) -> OpenConsoleServer:
    """Return the factory of the console's server. A missing token fails here, before any work."""
    load_token(host)

    def open_server(
        registry: CollectorRegistry, get_problems: Callable[[], list[str]], sink: SourceSink
    ) -> AbstractContextManager[str]:
        monitoring_routes = build_monitoring_routes(registry, get_problems)
        return serve_routes(
            port,
            [
                *monitoring_routes,
                ingest.build_ingest_route(sink),
                *build_console_routes(data_directory),
            ],
            host,
        )

    return open_server


def build_console_routes(data_directory: Path) -> list[web.AbstractRouteDef]:
    plotly_path = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    return [
        web.get("/", _make_file_handler(_STATIC_DIRECTORY / "index.html")),
        web.get("/plotly.js", _make_file_handler(Path(str(plotly_path)))),
        web.static("/static", _STATIC_DIRECTORY),
        *build_api_routes(data_directory),
    ]


def _make_file_handler(path: Path) -> Handler:
    async def handle_get(_: web.Request) -> web.FileResponse:
        return web.FileResponse(path)

    return handle_get
