"""Reads DiscordChatExporter's JSON, which has one file per channel or thread."""

from collections.abc import Iterator
from datetime import datetime
from functools import partial
from typing import Annotated

import msgspec

from models.core.events import Event
from streams.readers.context import ReadContext
from streams.readers.documents import JsonDocument
from streams.readers.external_sort import sort_by_time

# The exporter writes a number for a type that it has no name for.
_SYSTEM_MESSAGE_TYPES = frozenset(
    {"RecipientAdd", "RecipientRemove", "Call", "ChannelNameChange", "ChannelIconChange"}
    | {"ChannelPinnedMessage", "ThreadCreated", "PollResult"}
    | {str(number) for number in (*range(1, 19), 21, 22, 24, 46)}
)


class _DiscordUser(msgspec.Struct, rename="camel"):
    id: Annotated[str, msgspec.Meta(min_length=1)] | int
    name: str | None = None
    nickname: str | None = None
    is_bot: bool = False


class _DiscordReference(msgspec.Struct, rename="camel"):
    message_id: str | int | None = None
    channel_id: str | int | None = None


class _DiscordEmbed(msgspec.Struct):
    title: str | None = None
    description: str | None = None


class _DiscordMessage(msgspec.Struct):
    id: str | int
    timestamp: datetime
    author: _DiscordUser
    type: str | int = "Default"
    content: str | None = None
    embeds: list[_DiscordEmbed] | None = None
    mentions: list[_DiscordUser] | None = None
    reference: _DiscordReference | None = None


class _DiscordContainer(msgspec.Struct):
    """A guild, channel or thread."""

    id: str | int = ""
    name: str | None = None
    type: str | int | None = None
    category: str | None = None


class _DiscordExport(msgspec.Struct):
    messages: list[msgspec.Raw]
    guild: _DiscordContainer = msgspec.field(default_factory=_DiscordContainer)
    channel: _DiscordContainer = msgspec.field(default_factory=_DiscordContainer)


def read_events(context: ReadContext) -> Iterator[Event]:
    document = JsonDocument(context)
    export = document.decode(_DiscordExport)
    channel = export.channel
    # A thread's "category" is its parent channel.
    is_thread = "Thread" in str(channel.type)
    room = (channel.category if is_thread else channel.name) or context.get_default_room()
    translate = partial(
        _translate_message, context.resolve_community(export.guild.name), room, channel, is_thread
    )
    return sort_by_time(document.translate_messages(export.messages, _DiscordMessage, translate))


def _translate_message(
    community: str, room: str, channel: _DiscordContainer, is_thread: bool, message: _DiscordMessage
) -> Event | None:
    """Return the event for `message`, or None for a system message other than a join."""
    author = message.author
    event = Event(
        id=str(message.id),
        ts=message.timestamp,
        community=community,
        room=room,
        user=str(author.id),
        name=author.nickname or author.name,
        attrs={"bot": True} if author.is_bot else None,
    )
    if message.type == "GuildMemberJoin":
        event.kind = "join"
        return event
    if str(message.type) in _SYSTEM_MESSAGE_TYPES:
        return None
    event.text = message.content or _join_embed_text(message.embeds or [])
    if message.mentions:
        event.mentions = tuple(str(user.id) for user in message.mentions)
    # A reference to another channel is a forwarded post.
    parent = message.reference
    if parent and parent.message_id and parent.channel_id in (None, channel.id):
        event.reply_to = str(parent.message_id)
    if is_thread:
        event.thread, event.title = str(channel.id), channel.name
    return event


def _join_embed_text(embeds: list[_DiscordEmbed]) -> str:
    return "\n".join(part for embed in embeds for part in (embed.title, embed.description) if part)
