"""Maps the API's paths to its endpoints, which run on worker threads beside the monitor."""

import asyncio
import sqlite3
from collections.abc import Callable
from functools import partial
from pathlib import Path

import msgspec
from aiohttp import web

from models.core.json_input import decode_json
from streams.core.errors import Hint, NotFoundError, UserError
from streams.queries.name_resolution import resolve_community
from streams.store.database import open_store, read_transaction
from streams.web.api import endpoints
from streams.web.api.documents import JsonDocument
from streams.web.api.endpoints import CommunityParameters

type _ApiEndpoint[ParametersT: CommunityParameters] = Callable[
    [sqlite3.Connection, ParametersT], JsonDocument
]

_decode_verdicts = msgspec.json.Decoder(endpoints.VerdictParameters).decode


def build_api_routes(data_directory: Path) -> list[web.RouteDef]:
    def build_get_route[ParametersT: CommunityParameters](
        path: str, endpoint: _ApiEndpoint[ParametersT], parameters_type: type[ParametersT]
    ) -> web.RouteDef:
        async def handle_get(request: web.Request) -> web.Response:
            try:
                parameters = msgspec.convert(dict(request.query), parameters_type, strict=False)
            except msgspec.ValidationError as error:
                raise web.HTTPBadRequest(text=f"{error}.\n") from None
            return await _build_response(
                data_directory, partial(_call_in_snapshot, endpoint, parameters)
            )

        return web.get(path, handle_get)

    async def handle_communities(_: web.Request) -> web.Response:
        return await _build_response(data_directory, endpoints.get_communities)

    async def handle_verdicts(request: web.Request) -> web.Response:
        # No form can send this type, and a cross-origin script needs a CORS preflight for it.
        if request.content_type != "application/json":
            raise web.HTTPUnsupportedMediaType(text="Send application/json.\n")
        try:
            parameters = decode_json(_decode_verdicts, await request.read())
        except (msgspec.DecodeError, UnicodeError) as error:
            raise web.HTTPBadRequest(text=f"{error}.\n") from None
        call = partial(_call_endpoint, endpoints.post_verdicts, parameters)
        return await _build_response(data_directory, call, status=202)

    return [
        web.get("/api/communities", handle_communities),
        build_get_route("/api/overview", endpoints.get_overview, CommunityParameters),
        build_get_route("/api/rooms", endpoints.get_rooms, CommunityParameters),
        build_get_route("/api/chat", endpoints.get_chat, endpoints.ChatPageParameters),
        build_get_route("/api/timing", endpoints.get_timing, endpoints.RoomParameters),
        build_get_route("/api/alerts", endpoints.get_alerts, endpoints.AlertListParameters),
        build_get_route("/api/alert", endpoints.get_alert, endpoints.AlertParameters),
        build_get_route("/api/user", endpoints.get_user, endpoints.UserParameters),
        build_get_route("/api/interests", endpoints.get_interests, CommunityParameters),
        build_get_route("/api/spammers", endpoints.get_spammers, CommunityParameters),
        build_get_route("/api/topics", endpoints.get_topics, CommunityParameters),
        build_get_route("/api/search", endpoints.get_search, endpoints.SearchParameters),
        web.post("/api/verdicts", handle_verdicts),
    ]


async def _build_response(
    data_directory: Path, call: Callable[[sqlite3.Connection], JsonDocument], status: int = 200
) -> web.Response:
    def encode_document() -> bytes:
        with open_store(data_directory) as db:
            return msgspec.json.encode(call(db))

    try:
        body = await asyncio.to_thread(encode_document)
    except NotFoundError as error:
        raise web.HTTPNotFound(text=f"{error}\n") from None
    except UserError as error:
        advice = " Give `community`." if error.hint is Hint.COMMUNITY else ""
        raise web.HTTPBadRequest(text=f"{error}{advice}\n") from None
    # Chat in a browser's cache would outlive erasure.
    return web.json_response(body=body, status=status, headers={"Cache-Control": "no-store"})


def _call_in_snapshot[ParametersT: CommunityParameters](
    endpoint: _ApiEndpoint[ParametersT], parameters: ParametersT, db: sqlite3.Connection
) -> JsonDocument:
    with read_transaction(db):
        return _call_endpoint(endpoint, parameters, db)


def _call_endpoint[ParametersT: CommunityParameters](
    endpoint: _ApiEndpoint[ParametersT], parameters: ParametersT, db: sqlite3.Connection
) -> JsonDocument:
    parameters.community = resolve_community(db, parameters.community or None)
    return endpoint(db, parameters)
