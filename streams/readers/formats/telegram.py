"""Reads Telegram Desktop's JSON export of one chat or a whole account."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, tzinfo
from functools import partial

import msgspec
from msgspec import field

from models.core.events import Event, InvalidEventError
from streams.readers.context import ReadContext
from streams.readers.dates import convert_to_utc, epoch_to_datetime
from streams.readers.documents import JsonDocument
from streams.readers.external_sort import sort_by_time

_JOIN_ACTIONS = frozenset({"join_group_by_link", "join_group_by_request"})


class _TelegramEntity(msgspec.Struct):
    text: str = ""
    href: str | None = None
    user_id: int | None = None


class _TelegramMessage(msgspec.Struct):
    id: int | str = ""
    type: str = "message"
    date: datetime | None = None
    date_unixtime: float | None = None
    sender: str | None = field(default=None, name="from")
    from_id: str | int | None = None
    actor: str | None = None
    actor_id: str | int | None = None
    action: str | None = None
    members: list[str | None] = []
    text: str | list[str | _TelegramEntity] | None = None
    reply_to_message_id: int | str | None = None
    reply_to_peer_id: str | int | None = None


class _TelegramChat(msgspec.Struct):
    id: int | str | None = None
    name: str | None = None
    messages: list[msgspec.Raw] = []


class _TelegramChatList(msgspec.Struct):
    chats: list[_TelegramChat] = field(default_factory=list, name="list")


class _TelegramExport(_TelegramChat):
    chats: _TelegramChatList = field(default_factory=_TelegramChatList)
    left_chats: _TelegramChatList = field(default_factory=_TelegramChatList)


def read_events(context: ReadContext) -> Iterator[Event]:
    return sort_by_time(_read_unsorted_events(context))


def _read_unsorted_events(context: ReadContext) -> Iterator[Event]:
    document = JsonDocument(context)
    export = document.decode(_TelegramExport)
    chats = [export, *export.chats.chats, *export.left_chats.chats]
    name_counts = Counter(chat.name for chat in chats if chat.messages)
    for chat in chats:
        room = chat.name or context.get_default_room()
        # Messages are numbered within a chat, so two chats must not share a room.
        if name_counts[chat.name] > 1:
            room = f"{room} {chat.id}"
        translate = partial(
            _translate_message, context.resolve_community(), room, context.options.timezone
        )
        yield from document.translate_messages(chat.messages, _TelegramMessage, translate)


def _translate_message(
    community: str, room: str, default_timezone: tzinfo, message: _TelegramMessage
) -> Event | None:
    name = message.sender or message.actor
    user = str(message.from_id or message.actor_id or name or f"unknown-{message.id}")
    event = Event(
        id=str(message.id),
        ts=_get_timestamp(message, default_timezone),
        community=community,
        room=room,
        user=user,
        name=None if name == user else name,
    )
    if message.type == "service":
        return _translate_service_message(event, message)
    if message.reply_to_message_id and not message.reply_to_peer_id:
        event.reply_to = str(message.reply_to_message_id)
    if not isinstance(message.text, list):
        event.text = message.text
        return event
    parts = [_TelegramEntity(part) if isinstance(part, str) else part for part in message.text]
    event.text = "".join(part.text for part in parts)
    event.links = tuple(part.href for part in parts if part.href)
    event.mentions = tuple(f"user{part.user_id}" for part in parts if part.user_id)
    return event


def _translate_service_message(event: Event, message: _TelegramMessage) -> Event | None:
    """Return `event` as a join or leave of the actor of `message`, or None for any other action.

    The export has no ids for users whom another user added or removed.
    """
    is_about_actor = message.members == [message.actor]
    if message.action in _JOIN_ACTIONS or (message.action == "invite_members" and is_about_actor):
        event.kind = "join"
    elif message.action == "remove_members" and is_about_actor:
        event.kind = "leave"
    else:
        return None
    return event


def _get_timestamp(message: _TelegramMessage, default_timezone: tzinfo) -> datetime:
    """Return the UTC time of `message`. Old exports have only `date`, in the exporter's zone."""
    if message.date_unixtime is not None:
        return epoch_to_datetime(message.date_unixtime)
    if message.date is None:
        raise InvalidEventError("`date` is missing")
    return convert_to_utc(message.date, default_timezone)
