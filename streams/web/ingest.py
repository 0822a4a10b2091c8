"""`POST /api/events`: events from other programs, acknowledged once they are durable."""

import asyncio
import codecs
import queue

import msgspec
from aiohttp import web

from models.core.events import Event, InvalidEventError
from streams.core.rejected import RejectedLine, decode_external_event
from streams.readers.limits import MAX_LINE_CHARS
from streams.sources.base import HTTP_SOURCE_NAME, SourceSink

CONTENT_TYPE = "application/x-ndjson"
MAX_REQUEST_LINES = 500_000
MAX_REJECTED_LINES = 1_000
_MAX_REPORTED_ERRORS = 100
# A body up to this size is parsed on the event loop, which is quicker than a thread switch.
_MAX_INLINE_BYTES = 2**16


def build_ingest_route(sink: SourceSink) -> web.RouteDef:
    """Return the route that passes posted events to `sink`, and responds once they commit."""
    # Large bodies are parsed one at a time, which leaves the thread pool to the console.
    parser_lock = asyncio.Lock()

    async def handle_events(request: web.Request) -> web.Response:
        if request.content_type != CONTENT_TYPE:
            raise web.HTTPUnsupportedMediaType(text=f"Send {CONTENT_TYPE}: one event per line.\n")
        body = await request.read()
        if len(body) <= _MAX_INLINE_BYTES:
            events, rejected = _parse_body(body)
        else:
            async with parser_lock:
                events, rejected = await asyncio.to_thread(_parse_body, body)
        try:
            commit_future = sink.put(events, rejected, block=False)
        except queue.Full:
            raise web.HTTPTooManyRequests(
                text="The ingest queue is full. No event was accepted.\n",
                headers={"Retry-After": "1"},
            ) from None
        await asyncio.wrap_future(commit_future)
        errors = [
            {"line": rejection.line_number, "cause": rejection.cause}
            for rejection in rejected[:_MAX_REPORTED_ERRORS]
        ]
        document = {"accepted": len(events), "rejected": len(rejected), "errors": errors}
        status = 400 if rejected and not events else 200
        return web.json_response(body=msgspec.json.encode(document), status=status)

    return web.post("/api/events", handle_events)


def _parse_body(body: bytes) -> tuple[list[Event], list[RejectedLine]]:
    """Return the events and the rejected lines of `body`.

    Raise an HTTP error if it exceeds `MAX_REQUEST_LINES` or `MAX_REJECTED_LINES`.
    """
    line_count = body.count(b"\n") + body.count(b"\r") - body.count(b"\r\n")
    if line_count > MAX_REQUEST_LINES:
        raise web.HTTPRequestEntityTooLarge(
            MAX_REQUEST_LINES,
            line_count,
            text=f"The body has {line_count:,} lines, and the limit is {MAX_REQUEST_LINES:,}. "
            "No event was accepted.\n",
        )
    events, rejected = [], []
    for line_number, line in enumerate(body.removeprefix(codecs.BOM_UTF8).splitlines(), 1):
        if not line.strip():
            continue
        try:
            if len(line) > MAX_LINE_CHARS:
                raise InvalidEventError(f"the line is longer than {MAX_LINE_CHARS:,} bytes")
            events.append(decode_external_event(line))
        except InvalidEventError as error:
            text = line.decode(errors="backslashreplace")
            rejected.append(RejectedLine(HTTP_SOURCE_NAME, line_number, str(error), text))
            if len(rejected) > MAX_REJECTED_LINES:
                raise web.HTTPBadRequest(
                    text=f"More than {MAX_REJECTED_LINES:,} lines are not events. No event was "
                    f"accepted. Line {rejected[0].line_number}: {rejected[0].cause}\n"
                ) from None
    return events, rejected
