"""Reads captures of raw protocol lines from an IRC server or Twitch."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, time

from models.core.events import Event, InvalidEventError
from streams.core.errors import Hint
from streams.readers.context import LineParser, ReadContext
from streams.readers.dates import convert_to_utc
from streams.readers.errors import MissingOptionError
from streams.readers.irc import twitch
from streams.readers.irc.messages import IrcTranslator, parse_line, parse_server_time

_MESSAGE = re.compile(
    r"^(?:@\S+ +)?(?::\S+ +(?:\d{3}|[A-Z]{4,}) |(?:PRIVMSG|NOTICE|JOIN) +:?#)", re.MULTILINE
)
_PREVIEW_LINES = 200


def is_capture(head: str) -> bool:
    """Return whether at least a third of the first non-blank lines of `head` are IRC messages."""
    lines = [line for line in head.split("\n", 50)[:50] if line.strip()]
    return 3 * sum(1 for line in lines if _MESSAGE.match(line)) >= max(len(lines), 1)


def read_events(context: ReadContext) -> Iterator[Event]:
    return context.parse_lines(
        context.file.read_lines(),
        CaptureParser(context, context.file.preview_lines(_PREVIEW_LINES)).parse_line,
    )


def create_line_parser(context: ReadContext, preview: Sequence[str]) -> LineParser:
    return LineParser(CaptureParser(context, preview).parse_line)


class CaptureParser:
    """Parses the successive lines of one capture to events.

    A line without a timestamp inherits the previous one. `preview`, the capture's first lines,
    supplies the initial timestamp and Twitch's room ids, and must still be passed to `parse_line`.
    """

    def __init__(self, context: ReadContext, preview: Sequence[str] = ()) -> None:
        self._irc_translator = IrcTranslator(context.resolve_community(context.origin.network))
        self._twitch_translator = twitch.TwitchTranslator(
            context.resolve_community(twitch.COMMUNITY)
        )
        self._latest_timestamp: datetime | None = None
        for text in preview:
            with suppress(InvalidEventError):
                line = parse_line(text)
                self._twitch_translator.record_room_id(line)
                self._latest_timestamp = (
                    self._latest_timestamp
                    or twitch.parse_sent_time(line)
                    or parse_server_time(line)
                )
        day = context.origin.date or context.options.date
        if day and not self._latest_timestamp:
            self._latest_timestamp = convert_to_utc(
                datetime.combine(day, time()), context.options.timezone
            )

    def parse_line(self, text: str) -> list[Event]:
        """Return the events for the line `text`, or raise `InvalidEventError`."""
        line = parse_line(text)
        if not (line.source or line.tags or (text[:4].isupper() and line.command.isalpha())):
            raise InvalidEventError("not an IRC message")
        if line.command == "PRIVMSG" and not line.source:
            raise InvalidEventError("PRIVMSG names no sender")
        self._latest_timestamp = (
            self._latest_timestamp or twitch.parse_sent_time(line) or parse_server_time(line)
        )
        if self._latest_timestamp is None:
            raise MissingOptionError("no line has a `time` tag", Hint.DATE)
        translator = (
            self._twitch_translator if twitch.is_from_twitch(line) else self._irc_translator
        )
        events = translator.translate_line(line, self._latest_timestamp)
        if events:
            self._latest_timestamp = events[-1].ts
        return events
