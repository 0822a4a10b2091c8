"""Maintains a connection to an IRC server, and puts its events into a sink."""

import random
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from models.core.events import Event, InvalidEventError
from streams.core.rejected import RejectedLine
from streams.readers.decoding import decode_text
from streams.readers.irc.messages import parse_line
from streams.readers.relays import unwrap_relayed_post
from streams.sources.base import Source, SourceContext, SourceSink
from streams.sources.irc.endpoint import IrcEndpoint, parse_irc_endpoint, parse_twitch_endpoint
from streams.sources.irc.session import IrcSession, SessionEndedError

_CONNECT_TIMEOUT_S = 20
_READ_TIMEOUT_S = 0.2
_READ_BUFFER_BYTES = 1 << 16
# The protocol allows 8,191 bytes of tags and 512 of message.
_MAX_LINE_BYTES = 1 << 16
_INITIAL_BACKOFF_S, _MAX_BACKOFF_S = 0.5, 300.0
# After a connection that lasted this long, the backoff is reset.
_STABLE_CONNECTION_S = 60.0


def build_irc_sources(addresses: Sequence[str], context: SourceContext) -> list[Source]:
    """Return one source for each irc:// or ircs:// URL in `addresses`."""
    options, settings = context.options, context.settings
    endpoints = [parse_irc_endpoint(address, settings, options.community) for address in addresses]
    return [IrcSource(endpoint, settings.silence_s, options.relays) for endpoint in endpoints]


def build_twitch_sources(addresses: Sequence[str], context: SourceContext) -> list[Source]:
    """Return a single source for all twitch:// URLs in `addresses`."""
    options, settings = context.options, context.settings
    endpoint = parse_twitch_endpoint(addresses, settings, options.community)
    return [IrcSource(endpoint, settings.silence_s, options.relays)]


class IrcSource:
    """The source for `endpoint`, which reconnects with exponential backoff."""

    def __init__(
        self, endpoint: IrcEndpoint, idle_timeout_s: float, relays: frozenset[str]
    ) -> None:
        self.name = endpoint.name
        self._endpoint = endpoint
        self._idle_timeout_s = idle_timeout_s
        self._relays = relays
        self._line_count = 0

    def run(self, sink: SourceSink) -> None:
        backoff_s = _INITIAL_BACKOFF_S
        while not sink.stop_event.is_set():
            start_s = time.monotonic()
            try:
                with self._open_connection() as connection:
                    self._run_session(connection, sink)
            except (OSError, SessionEndedError) as error:
                sink.report_status(str(error))
            if time.monotonic() - start_s > _STABLE_CONNECTION_S:
                backoff_s = _INITIAL_BACKOFF_S
            # The jitter keeps the clients of a restarted server from reconnecting simultaneously.
            sink.stop_event.wait(random.uniform(backoff_s, 1.5 * backoff_s))
            backoff_s = min(2 * backoff_s, _MAX_BACKOFF_S)

    def _open_connection(self) -> socket.socket:
        endpoint = self._endpoint
        connection = socket.create_connection((endpoint.host, endpoint.port), _CONNECT_TIMEOUT_S)
        if endpoint.tls_context:
            connection = endpoint.tls_context.wrap_socket(connection, server_hostname=endpoint.host)
        connection.settimeout(_READ_TIMEOUT_S)
        return connection

    def _run_session(self, connection: socket.socket, sink: SourceSink) -> None:
        """Exchange lines over `connection` until `sink.stop_event` is set or the session fails."""
        session = IrcSession(self._endpoint, self._idle_timeout_s, time.monotonic())
        partial_line = b""
        while not sink.stop_event.is_set():
            if session.outgoing_lines:
                text = "".join(f"{line.format()}\r\n" for line in session.outgoing_lines)
                connection.sendall(text.encode())
                session.outgoing_lines.clear()
            with suppress(TimeoutError):
                if not (data := connection.recv(_READ_BUFFER_BYTES)):
                    raise SessionEndedError("the server closed the connection")
                *lines, partial_line = (partial_line + data).split(b"\n")
                self._process_lines(lines, session, sink)
            if len(partial_line) > _MAX_LINE_BYTES:
                raise SessionEndedError(f"the server sent a line of over {_MAX_LINE_BYTES:,} bytes")
            session.run_timers(time.monotonic())
            error_message = session.get_join_error(time.monotonic())
            if error_message or session.is_in_all_rooms:
                sink.report_status(error_message)

    def _process_lines(self, lines: list[bytes], session: IrcSession, sink: SourceSink) -> None:
        """Pass `lines` to `session`, and put the events and rejected lines into `sink`."""
        now_s, received_at = time.monotonic(), datetime.now(UTC)
        events: list[Event] = []
        rejected = []
        try:
            for line in filter(bytes.strip, lines):
                self._line_count += 1
                text = decode_text(line.removesuffix(b"\r"))
                try:
                    events += session.receive_line(parse_line(text), now_s, received_at)
                except InvalidEventError as error:
                    rejected.append(RejectedLine(self.name, self._line_count, str(error), text))
        finally:
            # Keep the events that precede a line which ends the session.
            for event in events:
                unwrap_relayed_post(event, self._relays)
            if events or rejected:
                sink.put(events, rejected)
