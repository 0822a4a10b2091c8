"""Reads the logs of irssi, WeeChat, ZNC, HexChat and mIRC, and plain `[time] <nick> text`.

They differ in their timestamp formats and notice markers, and users customize both, so one
line-based grammar parses them all.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime

from models.core.events import MAX_TEXT_CHARS, Event, InvalidEventError, validate_event
from streams.readers.context import LineParser, ReadContext
from streams.readers.irc.notices import IrcNotice, parse_notice
from streams.readers.irc.playback import PlaybackFilter
from streams.readers.irc.text import split_rank, strip_formatting
from streams.readers.irc.timestamps import TIMESTAMP_PATTERN, TimestampResolver

_PREVIEW_LINES = 5_000

# The part of a line between the timestamp and the text.
_BODY = re.compile(
    r"""\s*<(?!--\s)(?P<nick>.+?)>(?:[ \t\xa0]|$)
    | \s*<(?P<tight_nick>[^\s>]+)>
    | \s*(?P<mark>-!-|\*\*\*|===|-->|<--|---?|=!=|\*)(?:\s+|$)
    | \t(?P<column>[^\t]*)(?:\t|$)
    | \s*-(?P<notifier>\S{1,64}?)(?:[:/][@+]?\#\S*|\(\S+\))?-(?:[ \t]|$)
    | \ [\[\#] | \s*$  # member lists and room status lines
    """,
    re.VERBOSE,
)
_HEADER = re.compile(
    r"\s*(?:---\s(?:Log\sopened|Day\schanged)|Session\s(?:Start|Time)(?:\s\(.*\))?:"
    r"|\*{4}\s.*?(?=\s\w{3}\s\w{3}\s+\d))\s(.{1,100})"  # HexChat localizes its header
)
_OTHER_HEADER = re.compile(r"\s*(?:---\s|\*{4}\s|Session\s(?:Close|Ident)\b)")
_ROOM_ANNOUNCEMENT = re.compile(r"(?:^Session Ident:|^[^<]*\*\s+Now talking (?:in|on)) (#\S+)")
_SERVICE_NICKS = frozenset({"chanserv", "nickserv", "memoserv", "global"})


def is_client_log(head: str) -> bool:
    """Return whether the first lines of `head` include a client's header or a timestamped entry."""
    for line in map(strip_formatting, head.split("\n", 200)[:200]):
        timestamp_match = TIMESTAMP_PATTERN.match(line)
        body_match = timestamp_match and _BODY.match(line, timestamp_match.end())
        if _HEADER.match(line) or (body_match and body_match.lastgroup and body_match[0].strip()):
            return True
    return False


def read_events(context: ReadContext) -> Iterator[Event]:
    parser = ClientLogParser(context, context.file.preview_lines(_PREVIEW_LINES))
    yield from context.parse_lines(context.file.read_lines(), parser.parse_line)
    yield from parser.flush()


def create_line_parser(context: ReadContext, preview: Sequence[str]) -> LineParser:
    parser = ClientLogParser(context, preview)
    return LineParser(parser.parse_line, parser.flush)


class ClientLogParser:
    """Parses the successive lines of one client log to events without ids.

    `preview`, the log's first lines, is only inspected, and must still be passed to `parse_line`.
    """

    def __init__(self, context: ReadContext, preview: Sequence[str] = ()) -> None:
        preview = list(map(strip_formatting, preview))
        timestamp_matches = (
            match
            for line in preview
            if (match := TIMESTAMP_PATTERN.match(line)) or _HEADER.match(line)
        )
        day = context.origin.date or context.options.date
        self._resolver = TimestampResolver(
            context.file.name, context.options, day, preview, timestamp_matches
        )
        network, room = _resolve_network_and_room(context, preview)
        self._community = context.resolve_community(network)
        self._room = context.options.room or room
        self._first_timestamp_match = next(
            filter(None, map(TIMESTAMP_PATTERN.match, preview)), None
        )
        # mIRC and HexChat mark notices as they mark `/me`. Elsewhere `*` is always `/me`.
        self._asterisk_marks_notices = True
        self._pending_post: Event | None = None
        self._playback_filter = PlaybackFilter()

    def parse_line(self, line: str) -> list[Event]:
        """Return the events that `line` completes, or raise `InvalidEventError`.

        A WeeChat post may continue on the next line, so it is buffered until then or until `flush`.
        """
        return self._playback_filter.filter_events(self._parse_plain_line(strip_formatting(line)))

    def flush(self) -> list[Event]:
        """Return the buffered post, if any. Call it when no more lines are available."""
        return self._playback_filter.filter_events(self._take_pending_post())

    def _parse_plain_line(self, line: str) -> list[Event]:
        timestamp_match = TIMESTAMP_PATTERN.match(line)
        if self._pending_post and not self._starts_entry(line, timestamp_match):
            return self._append_line(self._pending_post, line)
        if timestamp_match is None:
            return self._parse_untimed_line(line.rstrip(" \t"))
        body_match = _BODY.match(line, timestamp_match.end())
        if body_match is None:
            # Do not advance the resolver: the line may be pasted text that starts with a time.
            raise InvalidEventError("no `<nick>` follows the time")
        ts = self._resolver.resolve_timestamp(timestamp_match)
        text = line[body_match.end() :].rstrip(" \t")
        self._first_timestamp_match = self._first_timestamp_match or timestamp_match
        events = []
        match body_kind := body_match.lastgroup:
            case "nick" | "tight_nick":
                events = [self._make_post(ts, body_match[body_kind], text)]
            case "mark":
                events = self._parse_marked_line(ts, body_match[0], text)
            case "notifier" if body_match["notifier"].lower() not in _SERVICE_NICKS:
                events = [self._make_post(ts, body_match["notifier"], text)]
            case "column":
                return self._parse_columns(ts, body_match["column"], text)
        return self._take_pending_post() + events if self._pending_post else events

    def _starts_entry(self, line: str, timestamp_match: re.Match[str] | None) -> bool:
        """Return whether `line` starts a new entry, rather than continuing the pending post.

        In a log that dates every line, a time without a date is part of a post's text.
        """
        if timestamp_match is None:
            return _HEADER.match(line) is not None
        return bool(timestamp_match["date"]) or not (
            self._first_timestamp_match and self._first_timestamp_match["date"]
        )

    def _take_pending_post(self) -> list[Event]:
        post, self._pending_post = self._pending_post, None
        if post and post.text:
            post.text = post.text.rstrip("\n")
        return [post] if post else []

    def _parse_columns(self, ts: datetime, nick: str, text: str) -> list[Event]:
        """Parse a tab-separated WeeChat line, and return the post that it completes, if any.

        `nick` is empty on continuation lines and on WeeChat's status lines.
        """
        if not nick and self._pending_post and ts == self._pending_post.ts:
            return self._append_line(self._pending_post, text)
        post = self._make_post(ts, nick, text) if nick.strip() else None
        completed_posts, self._pending_post = self._take_pending_post(), post
        return completed_posts

    @staticmethod
    def _append_line(post: Event, line: str) -> list[Event]:
        if len(post.text or "") + len(line) >= MAX_TEXT_CHARS:
            raise InvalidEventError(f"the post would be longer than {MAX_TEXT_CHARS:,} characters")
        post.text = f"{post.text}\n{line.rstrip()}"
        return []

    def _parse_untimed_line(self, line: str) -> list[Event]:
        """Parse a header, or a notice or action that inherits the latest timestamp."""
        if header := _HEADER.match(line):
            self._resolver.apply_header(header[1])
        elif line and not _OTHER_HEADER.match(line):
            body_match = _BODY.match(line)
            if not (body_match and body_match["mark"] and self._first_timestamp_match):
                raise InvalidEventError("the line does not start with a time")
            ts = self._resolver.latest_timestamp or self._resolver.resolve_timestamp(
                self._first_timestamp_match
            )
            return self._parse_marked_line(ts, body_match[0], line[body_match.end() :])
        return []

    def _parse_marked_line(self, ts: datetime, padded_marker: str, text: str) -> list[Event]:
        """Parse the `text` after a marker such as `-!-` or `*` as a notice or a `/me` action."""
        marker = padded_marker.strip()
        if marker in ("-!-", "***") and parse_notice(text):
            self._asterisk_marks_notices = False
        # irssi and WeeChat indent the asterisk of `/me`.
        is_action = marker == "*" and (
            padded_marker.startswith(("  ", "\t ")) or not self._asterisk_marks_notices
        )
        notices = None if is_action else parse_notice(text)
        if notices is not None:
            return [self._make_notice_event(ts, notice) for notice in notices]
        if marker in ("*", "===") and text and not text.startswith("..["):
            nick, _, action_text = text.partition(" ")
            post = self._make_post(ts, nick, action_text)
            post.action = True
            return [post]
        return []

    def _make_notice_event(self, ts: datetime, notice: IrcNotice) -> Event:
        return validate_event(
            Event(ts=ts, community=self._community, room=self._room, **notice._asdict())
        )

    def _make_post(self, ts: datetime, prefixed_nick: str, text: str) -> Event:
        user, attrs = split_rank(prefixed_nick)
        return validate_event(
            Event(
                ts=ts, community=self._community, room=self._room, user=user, text=text, attrs=attrs
            )
        )


def _resolve_network_and_room(
    context: ReadContext, preview: Sequence[str]
) -> tuple[str | None, str]:
    """Return the network and the room, from the path or a header in `preview`.

    A daily file uses those of its path, because the next day's file may have no header.
    """
    room, day, network = context.origin
    match = next(filter(None, map(_ROOM_ANNOUNCEMENT.search, preview[:20])), None)
    announced_room = match[1].lower() if match else room
    if room.startswith(f"{announced_room}."):  # mIRC's `#tea.Libera.log`
        return room[len(announced_room) + 1 :], announced_room
    return network, room if day or room.startswith("#") else announced_room
