"""Translates IRC messages with IRCv3 tags to events, for captures and live connections."""

from collections.abc import Callable
from datetime import UTC, datetime

from irctokens.line import Line, tokenise
from msgspec.structs import replace

from models.core.events import Attribute, Event, InvalidEventError, validate_event
from models.core.lru import put_newest
from streams.readers.dates import convert_to_utc
from streams.readers.ids import make_content_id
from streams.readers.irc.text import (
    list_banned_nicks,
    parse_mode_changes,
    split_rank,
    strip_formatting,
)
from streams.readers.limits import MAX_IRC_MESSAGE_CHARS

_MAX_TRACKED_USERS = 100_000
_MAX_OPEN_BATCHES = 100
_MAX_MULTILINE_CHARS = 100_000
_ACTION_PREFIX = "\x01ACTION"


def parse_line(text: str) -> Line:
    """Tokenise the IRC message `text`, or raise `InvalidEventError`."""
    if len(text) > MAX_IRC_MESSAGE_CHARS:
        raise InvalidEventError(f"the message is longer than {MAX_IRC_MESSAGE_CHARS:,} characters")
    try:
        tags, _, remainder = text.partition(" ")
        if not (tags.startswith("@") and remainder.startswith(":") and _has_no_escapes(tags)):
            return tokenise(text)
        # irctokens unescapes every tag a character at a time, which is most of its work.
        line = tokenise(remainder)
        line.tags = {}
        for tag in tags[1:].split(";"):
            key, _, value = tag.partition("=")
            line.tags[key] = value
        return line
    except ValueError, IndexError:
        raise InvalidEventError("not an IRC message") from None


def _has_no_escapes(tags: str) -> bool:
    return "\\" not in tags and tags.isprintable()


def parse_server_time(line: Line) -> datetime | None:
    """Return the `time` tag of `line` in UTC, or None if it has none."""
    tag_value = (line.tags or {}).get("time")
    if not tag_value:
        return None
    try:
        # `datetime` has no leap second.
        return convert_to_utc(datetime.fromisoformat(tag_value.replace(":59:60", ":59:59")), UTC)
    except ValueError, OverflowError:
        raise InvalidEventError(f"`time={tag_value}` is not a time") from None


def set_post_text(event: Event, raw_text: str) -> None:
    """Set `event.text` from `raw_text`, unwrapping a CTCP ACTION and stripping formatting codes."""
    if raw_text.startswith(_ACTION_PREFIX):
        event.action, raw_text = True, raw_text[len(_ACTION_PREFIX) + 1 :].removesuffix("\x01")
    event.text = strip_formatting(raw_text)


def require_parameters(line: Line, min_count: int) -> list[str]:
    """Return the parameters of `line`, or raise `InvalidEventError` if it has under `min_count`."""
    if len(line.params) < min_count:
        raise InvalidEventError(f"{line.command} lacks a parameter")
    return line.params


class IrcTranslator:
    """Translates the messages of one connection to events, ignoring private messages.

    It tracks room membership, because QUIT and NICK name no room. `casefold` is the server's case
    mapping.
    """

    def __init__(self, community: str, casefold: Callable[[str], str] = str.lower) -> None:
        self._community, self._casefold = community, casefold
        self._rooms_by_nick: dict[str, dict[str, bool]] = {}  # nick -> room -> is moderator
        self._open_batches: dict[str, tuple[Line, list[Event]]] = {}
        self._handlers: dict[str, Callable[[Line, Event], list[Event]]] = {
            "PRIVMSG": self._handle_post,
            "NOTICE": self._handle_post,
            "JOIN": self._handle_join,
            "PART": self._handle_part,
            "KICK": self._handle_kick,
            "QUIT": self._handle_quit,
            "NICK": self._handle_nick,
            "MODE": self._handle_mode,
            "REDACT": self._handle_redact,
        }

    def translate_line(self, line: Line, received_at: datetime) -> list[Event]:
        """Return the events for `line`, or raise `InvalidEventError`.

        `received_at` is the timestamp if the server sent none. An event has an id if the server
        sent an id or a timestamp, and that id is the same in a playback.
        """
        if line.command == "353":
            self._record_members(*require_parameters(line, 3)[-2:])
        if line.command == "BATCH":
            return self._handle_batch(line)
        handler = self._handlers.get(line.command)
        if handler is None or not line.source or not line.hostmask.nickname:
            return []
        tags, sent_at = line.tags or {}, parse_server_time(line)
        base_event = Event(
            ts=sent_at or received_at, community=self._community, user=line.hostmask.nickname
        )
        events = handler(line, base_event)
        for event in events:
            if line.command != "MODE":
                event.id = tags.get("msgid", "")
            if sent_at and not event.id:
                event.id = make_content_id(event)
            validate_event(event)
        if events and tags.get("batch") in self._open_batches:
            self._append_to_batch(self._open_batches[tags["batch"]][1], events[0], tags)
            return []
        return events

    def _handle_post(self, line: Line, event: Event) -> list[Event]:
        target, text = require_parameters(line, 2)[0], line.params[-1]
        event.room = self._normalize_room(target.lstrip("@%+~"))
        is_ctcp_query = text.startswith("\x01") and not text.startswith(_ACTION_PREFIX)
        is_server = "." in event.user and not line.hostmask.hostname
        if not event.room or is_ctcp_query or is_server:
            return []
        set_post_text(event, text)
        tags = line.tags or {}
        event.reply_to = _get_reply_target(tags)
        attrs: dict[str, Attribute] = {}
        if self._get_memberships(event.user).setdefault(event.room, False):
            attrs["moderator"] = True
        if "bot" in tags or "draft/bot" in tags:
            attrs["bot"] = True
        if account := tags.get("account"):
            attrs["account"] = account
        event.attrs = attrs or None
        return [event]

    def _handle_join(self, line: Line, event: Event) -> list[Event]:
        event.kind, event.room = "join", self._normalize_room(require_parameters(line, 1)[0])
        self._get_memberships(event.user)[event.room] = False
        return [event]

    def _handle_part(self, line: Line, event: Event) -> list[Event]:
        room, *reason = require_parameters(line, 1)
        return [self._leave_room(event, self._normalize_room(room), reason)]

    def _handle_kick(self, line: Line, event: Event) -> list[Event]:
        room, nick, *reason = require_parameters(line, 2)
        return [
            self._leave_room(
                replace(event, user=nick or event.user), self._normalize_room(room), reason
            )
        ]

    def _handle_quit(self, line: Line, event: Event) -> list[Event]:
        return [
            self._leave_room(event, room, line.params)
            for room in list(self._get_memberships(event.user))
        ]

    def _leave_room(self, event: Event, room: str, reason: list[str]) -> Event:
        self._get_memberships(event.user).pop(room, None)
        text = strip_formatting(reason[0]) if reason else None
        return replace(event, kind="leave", room=room, text=text)

    def _handle_nick(self, line: Line, event: Event) -> list[Event]:
        nick = require_parameters(line, 1)[0]
        rooms = self._rooms_by_nick.pop(self._casefold(event.user), {})
        self._get_memberships(nick).update(rooms)
        return [replace(event, kind="rename", room=room, target=nick) for room in rooms]

    def _handle_mode(self, line: Line, event: Event) -> list[Event]:
        target, modes, *arguments = require_parameters(line, 2)
        if not (room := self._normalize_room(target)):
            return []
        for is_set, mode, nick in parse_mode_changes(modes, arguments):
            if mode in "oh":
                self._get_memberships(nick)[room] = is_set
        nicks = list_banned_nicks(modes, arguments)
        return [replace(event, kind="ban", room=room, user=nick) for nick in nicks]

    def _handle_redact(self, line: Line, event: Event) -> list[Event]:
        target, post_id, *_ = require_parameters(line, 2)
        room = self._normalize_room(target)
        return [replace(event, kind="delete", room=room, target=post_id)] if room else []

    def _handle_batch(self, line: Line) -> list[Event]:
        """Open or close a multiline batch. Closing it returns its lines as one post."""
        reference, *batch_parameters = require_parameters(line, 1)
        if reference.startswith("+") and batch_parameters[:1] == ["draft/multiline"]:
            put_newest(self._open_batches, reference[1:], (line, []), _MAX_OPEN_BATCHES)
        elif reference.startswith("-") and reference[1:] in self._open_batches:
            opening_line, posts = self._open_batches.pop(reference[1:])
            for post in posts:
                post.id = (opening_line.tags or {}).get("msgid", post.id)
                post.ts = parse_server_time(opening_line) or post.ts
                post.reply_to = _get_reply_target(opening_line.tags or {})
                validate_event(post)
            return posts
        return []

    @staticmethod
    def _append_to_batch(posts: list[Event], part: Event, tags: dict[str, str]) -> None:
        if not posts:
            posts.append(part)
            return
        separator = "" if "draft/multiline-concat" in tags else "\n"
        posts[0].text = f"{posts[0].text}{separator}{part.text}"[:_MAX_MULTILINE_CHARS]

    def _record_members(self, room: str, names: str) -> None:
        """Record the members of `room` from the `names` of an RPL_NAMREPLY."""
        for name in filter(None, names.split(" ")):
            nick, rank = split_rank(name)
            self._get_memberships(nick.partition("!")[0])[self._casefold(room)] = rank is not None

    def _normalize_room(self, target: str) -> str:
        """Return the case-folded channel name, or "" if `target` is not a channel."""
        return self._casefold(target) if target.startswith(("#", "&", "!")) else ""

    def _get_memberships(self, nick: str) -> dict[str, bool]:
        """Return the mutable map from each room of `nick` to its moderator status there."""
        key = self._casefold(nick)
        rooms = self._rooms_by_nick.get(key, {})
        put_newest(self._rooms_by_nick, key, rooms, _MAX_TRACKED_USERS)
        return rooms


def _get_reply_target(tags: dict[str, str]) -> str | None:
    return tags.get("+reply") or tags.get("+draft/reply")
