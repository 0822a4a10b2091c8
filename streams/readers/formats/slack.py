"""Reads Slack's export: a directory per channel, a file per day, and `users.json` at the root."""

import html
import re
from collections.abc import Iterator
from datetime import datetime

import msgspec

from models.core.events import Attribute, Event, InvalidEventError, Kind
from streams.readers.context import ReadContext
from streams.readers.dates import epoch_to_datetime
from streams.readers.documents import JsonDocument, decode_json_file
from streams.readers.external_sort import sort_by_time

_ESCAPE = re.compile(r"<([@#!]?)([^<>|]*)(?:\|([^<>]*))?>")
_MEMBERSHIP_KINDS: dict[str | None, Kind] = {
    "channel_join": "join",
    "group_join": "join",
    "channel_leave": "leave",
    "group_leave": "leave",
}
# System messages about a topic change, a pin or an app.
_SYSTEM_SUBTYPE_PREFIXES = (
    "channel_",
    "group_",
    "pinned_",
    "unpinned_",
    "bot_add",
    "bot_remove",
    "tombstone",
)


class _SlackProfile(msgspec.Struct):
    display_name: str | None = None
    real_name: str | None = None
    email: str | None = None


class _SlackUser(msgspec.Struct):
    id: str
    name: str | None = None
    is_bot: bool | None = None
    is_admin: bool | None = None
    profile: _SlackProfile | None = None


class _SlackComment(msgspec.Struct):
    user: str | None = None
    comment: str | None = None


class _SlackAttachment(msgspec.Struct):
    fallback: str | None = None
    text: str | None = None


class _SlackMessage(msgspec.Struct):
    ts: float | str = ""
    subtype: str | None = None
    user: str | None = None
    bot_id: str | None = None
    username: str | None = None
    text: str | None = None
    thread_ts: str | None = None
    deleted_ts: str | None = None
    user_profile: _SlackProfile | None = None
    comment: _SlackComment | None = None
    attachments: list[_SlackAttachment] | None = None
    # An edit or deletion: the API nests the new message, and an export nests the old one.
    message: _SlackMessage | None = None
    original: _SlackMessage | None = None
    previous_message: _SlackMessage | None = None


def read_events(context: ReadContext) -> Iterator[Event]:
    document = JsonDocument(context)
    messages = document.decode(list[msgspec.Raw])
    return sort_by_time(
        document.translate_messages(
            messages, _SlackMessage, _SlackTranslator(context).translate_message
        )
    )


class _SlackTranslator:
    def __init__(self, context: ReadContext) -> None:
        self._community = context.resolve_community()
        # In an export the directory names the room, and `options.room` must not merge the rooms.
        self._room = context.origin.room if context.origin.date else context.get_default_room()
        self._users = context.compute_once(
            ("slack", context.file.path.parent.parent), lambda: _load_users(context)
        )

    def translate_message(self, message: _SlackMessage) -> Event | None:
        """Return the event for `message`, or None for an ignored system message."""
        subtype = message.subtype
        if (
            subtype
            and subtype not in _MEMBERSHIP_KINDS
            and subtype.startswith(_SYSTEM_SUBTYPE_PREFIXES)
        ):
            return None
        previous = message.original or message.previous_message
        current = message.message or message
        event = Event(
            id=str(message.ts),
            ts=_parse_timestamp(message.ts),
            community=self._community,
            room=self._room,
            user=_get_author_id(current)
            or (previous and _get_author_id(previous))
            or f"unknown-{message.ts}",
        )
        self._set_author_fields(event, current)
        if subtype in _MEMBERSHIP_KINDS:
            event.kind = _MEMBERSHIP_KINDS[subtype]
        elif subtype == "message_deleted":
            event.kind, event.target = "delete", message.deleted_ts or str((previous or current).ts)
        else:
            self._set_text(event, _get_markup(current))
            event.action = subtype == "me_message"
            if subtype == "message_changed":
                event.kind, event.target = "edit", str((previous or current).ts)
            elif message.thread_ts:
                event.thread = message.thread_ts
                event.reply_to = None if message.thread_ts == event.id else message.thread_ts
        return event

    def _set_author_fields(self, event: Event, message: _SlackMessage) -> None:
        event.name, event.attrs = self._users.get(event.user, (None, None))
        if not event.name:
            event.name = message.username or _get_profile_name(message.user_profile)
        if message.subtype == "bot_message" or (message.bot_id and not message.user):
            event.attrs = (event.attrs or {}) | {"bot": True}

    def _set_text(self, event: Event, markup: str) -> None:
        """Set the text, mentions and links of `event` from Slack's `markup`."""

        def expand_escape(match: re.Match[str]) -> str:
            sigil, target, label = match.groups()
            if sigil == "@":
                event.mentions += () if target in event.mentions else (target,)
                return f"@{self._users.get(target, (None,))[0] or label or target}"
            if sigil:
                return f"{'#' if sigil == '#' else '@'}{(label or target).lstrip('@')}"
            if label and label != target and target.startswith("http"):
                event.links += (html.unescape(target),)
            return label or target

        text = _ESCAPE.sub(expand_escape, markup) if "<" in markup else markup
        event.text = text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _load_users(context: ReadContext) -> dict[str, tuple[str | None, dict[str, Attribute] | None]]:
    """Return each user's name and attributes by id, from the export's user list if it exists."""
    file = context.file.find_related_file("../users.json") or context.file.find_related_file(
        "../org_users.json"
    )
    users = decode_json_file(file, list[_SlackUser]) if file else []
    return {user.id: (_get_user_name(user), _get_user_attrs(user)) for user in users}


def _get_user_name(user: _SlackUser) -> str | None:
    return (
        (user.profile and user.profile.display_name) or user.name or _get_profile_name(user.profile)
    )


def _get_profile_name(profile: _SlackProfile | None) -> str | None:
    return (profile.display_name or profile.real_name or None) if profile else None


def _get_user_attrs(user: _SlackUser) -> dict[str, Attribute] | None:
    email = user.profile.email if user.profile else None
    attrs = {"bot": user.is_bot, "moderator": user.is_admin, "email": email}
    return {name: value for name, value in attrs.items() if value} or None


def _get_author_id(message: _SlackMessage) -> str | None:
    commenter = message.comment.user if message.comment else None
    return message.user or commenter or message.bot_id or message.username


def _get_markup(message: _SlackMessage) -> str:
    """Return the text of `message`, or else of its attachments, where bots often put all of it."""
    if message.comment and message.comment.comment:
        return message.comment.comment
    parts = (part.text or part.fallback or "" for part in message.attachments or ())
    return message.text or "\n".join(parts)


def _parse_timestamp(ts: float | str) -> datetime:
    try:
        return epoch_to_datetime(float(ts))
    except ValueError:
        raise InvalidEventError(f"`ts` is not a time: `{ts}`") from None
