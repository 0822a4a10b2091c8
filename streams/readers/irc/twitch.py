"""Translates Twitch's IRC dialect to events, for captures and live connections."""

from datetime import datetime

from irctokens.line import Line

from models.core.events import Attribute, Event, InvalidEventError, validate_event
from models.core.lru import put_newest
from streams.readers.dates import epoch_to_datetime
from streams.readers.ids import make_content_id
from streams.readers.irc.messages import require_parameters, set_post_text

COMMUNITY = "twitch"

_COMMANDS = frozenset({"PRIVMSG", "CLEARCHAT", "CLEARMSG", "JOIN", "PART"})
_MODERATOR_BADGES = frozenset({"broadcaster", "moderator", "lead_moderator", "staff", "admin"})
_MAX_CACHE_ENTRIES = 10_000


def is_from_twitch(line: Line) -> bool:
    return (line.source or "").endswith("tmi.twitch.tv") or "tmi-sent-ts" in (line.tags or ())


class TwitchTranslator:
    """Translates the Twitch messages of one connection to events.

    A shared chat sends each room a copy of a post. Only the first is emitted, in its source room.
    """

    def __init__(self, community: str = COMMUNITY) -> None:
        self._community = community
        self._room_names: dict[str, str] = {}
        self._shared_post_ids: dict[str, None] = {}

    def record_room_id(self, line: Line) -> None:
        """Record the room name for the `room-id` of `line`. A shared post has only that id."""
        room_id = (line.tags or {}).get("room-id")
        if room_id and line.params and room_id not in self._room_names:
            put_newest(self._room_names, room_id, line.params[0].lower(), _MAX_CACHE_ENTRIES)

    def translate_line(self, line: Line, received_at: datetime) -> list[Event]:
        """Return the events for `line`, or raise `InvalidEventError`.

        `received_at` is the timestamp if Twitch sent none.
        """
        self.record_room_id(line)
        if line.command not in _COMMANDS:
            return []
        tags, sent_at = line.tags or {}, parse_sent_time(line)
        room, *arguments = require_parameters(line, 1 + (line.command == "PRIVMSG"))
        nick = line.hostmask.nickname if line.source else ""
        event = Event(
            ts=sent_at or received_at, community=self._community, room=room.lower(), user=nick
        )
        if line.command == "PRIVMSG":
            _fill_post(event, tags, arguments[-1])
            if "source-id" in tags and not self._register_shared_post(event, tags):
                return []
        elif line.command == "CLEARCHAT":
            if not arguments:  # a moderator cleared the screen
                return []
            event.kind, event.user = "ban", arguments[0]
            if duration_s := tags.get("ban-duration"):
                event.text = f"timeout for {duration_s} s"
        elif line.command == "CLEARMSG":
            event.kind, event.user = "delete", tags.get("login", "")
            event.target = tags.get("target-msg-id")
        else:
            event.kind = "join" if line.command == "JOIN" else "leave"
        if not event.user:
            raise InvalidEventError(f"{line.command} names no user")
        if sent_at and not event.id:
            event.id = make_content_id(event)
        return [validate_event(event)]

    def _register_shared_post(self, post: Event, tags: dict[str, str]) -> bool:
        """Give `post` its source's id, room and badges, and return whether it is the first copy."""
        post.id = tags["source-id"] or post.id
        post.room = self._room_names.get(tags.get("source-room-id", ""), post.room)
        if "source-badges" in tags:
            post.attrs = _parse_badges(tags["source-badges"])
        is_first = post.id not in self._shared_post_ids
        put_newest(self._shared_post_ids, post.id, None, _MAX_CACHE_ENTRIES)
        return is_first


def parse_sent_time(line: Line) -> datetime | None:
    """Return the `tmi-sent-ts` tag of `line` in UTC, or None if it has none."""
    tag_value = (line.tags or {}).get("tmi-sent-ts")
    if tag_value and not tag_value.isdecimal():
        raise InvalidEventError(f"`tmi-sent-ts={tag_value}` is not a time")
    return epoch_to_datetime(float(tag_value)) if tag_value else None


def _fill_post(post: Event, tags: dict[str, str], text: str) -> None:
    set_post_text(post, text)
    post.id = tags.get("id", "")
    post.reply_to = tags.get("reply-parent-msg-id") or None
    post.attrs = _parse_badges(tags.get("badges", ""))
    if tags.get("mod") == "1":
        post.attrs = (post.attrs or {}) | {"moderator": True}
    if (name := tags.get("display-name", "").strip()) and name != post.user:
        post.name = name


def _parse_badges(tag_value: str) -> dict[str, Attribute] | None:
    if not tag_value:
        return None
    attrs: dict[str, Attribute] = {badge.partition("/")[0]: True for badge in tag_value.split(",")}
    if not _MODERATOR_BADGES.isdisjoint(attrs):
        attrs["moderator"] = True
    if attrs.pop("bot-badge", None):
        attrs["bot"] = True
    return attrs
