"""Reads Matrix events: JSON Lines, a page of the `/messages` API, or Element's JSON export."""

import re
from collections.abc import Iterator
from typing import Annotated
from urllib.parse import unquote

import msgspec
from msgspec import field

from models.core.events import Event, InvalidEventError, Kind, validate_event
from models.core.json_input import decode_json
from models.core.lru import put_newest
from streams.readers.context import ReadContext
from streams.readers.dates import epoch_to_datetime
from streams.readers.documents import JsonDocument
from streams.readers.external_sort import sort_by_time
from streams.readers.html_text import extract_html_content
from streams.readers.records import decode_leading_records

_POST_TYPES = frozenset({"m.room.message", "m.room.encrypted", "m.sticker"})
_MEMBERSHIP_KINDS: dict[str | None, Kind] = {"join": "join", "leave": "leave", "ban": "ban"}
# Event types of the Matrix specification that can yield no event: they carry no post.
_IGNORED_TYPES = re.compile(
    r"m\.(?:reaction|receipt|typing|presence|(?:call|key\.verification|policy\.rule|space)\..+"
    r"|room\.(?:aliases|avatar|canonical_alias|create|encryption|guest_access|history_visibility"
    r"|join_rules|member|name|pinned_events|power_levels|redaction|server_acl|third_party_invite"
    r"|tombstone|topic))"
)
_MAX_MEMBERS = 100_000
# Older clients repeat the parent at the top of a reply.
_QUOTED_PARENT = re.compile(r"> (?:\* )?<@.*\n(?:>.*\n)*\n?")
_PERMALINK_PREFIX = "https://matrix.to/#/"


class _MatrixReplyTarget(msgspec.Struct):
    event_id: str | None = None


class _MatrixRelation(msgspec.Struct):
    rel_type: str | None = None
    event_id: str | None = None
    is_falling_back: bool = False
    parent: _MatrixReplyTarget | None = field(default=None, name="m.in_reply_to")


class _MatrixMentions(msgspec.Struct):
    user_ids: tuple[str, ...] = ()


class _MatrixContent(msgspec.Struct):
    msgtype: str | None = None
    body: str | None = None
    formatted_body: str | None = None
    membership: str | None = None
    displayname: str | None = None
    reason: str | None = None
    redacts: str | None = None
    relation: _MatrixRelation | None = field(default=None, name="m.relates_to")
    mentions: _MatrixMentions | None = field(default=None, name="m.mentions")
    new_content: _MatrixContent | None = field(default=None, name="m.new_content")


class _MatrixMessage(msgspec.Struct):
    type: str
    sender: Annotated[str, msgspec.Meta(min_length=1)]
    origin_server_ts: int
    event_id: str = ""
    room_id: str | None = None
    state_key: str | None = None
    redacts: str | None = None
    content: _MatrixContent = field(default_factory=_MatrixContent)


class _MatrixExport(msgspec.Struct):
    room_name: str | None = None
    messages: list[msgspec.Raw] = []
    chunk: list[msgspec.Raw] = []


_decode_message = msgspec.json.Decoder(_MatrixMessage, strict=False).decode


def read_events(context: ReadContext) -> Iterator[Event]:
    return _apply_display_names(sort_by_time(_read_unsorted_events(context)))


def _read_unsorted_events(context: ReadContext) -> Iterator[Event]:
    head = context.file.read_head_text().lstrip()
    if not head.startswith("[") and any(
        "sender" in record for record in decode_leading_records(head)
    ):
        return context.parse_lines(
            context.file.read_lines(), _MatrixTranslator(context, None).parse_line
        )
    document = JsonDocument(context)
    if head.startswith("["):
        export = _MatrixExport(chunk=document.decode(list[msgspec.Raw]))
    else:
        export = document.decode(_MatrixExport)
    translator = _MatrixTranslator(context, export.room_name)
    return document.translate_messages(
        export.messages + export.chunk, _MatrixMessage, translator.translate_message
    )


def _apply_display_names(events: Iterator[Event]) -> Iterator[Event]:
    """Yield `events` with each member's display name, dropping the joins of existing members.

    Only a join carries a display name, and Matrix represents a name change as another join.
    """
    display_names: dict[tuple[str, str], str | None] = {}
    for event in events:
        member = event.room, event.user
        if event.kind == "join":
            was_member = member in display_names
            put_newest(display_names, member, event.name, _MAX_MEMBERS)
            if was_member:
                continue
        elif event.kind in ("leave", "ban"):
            display_names.pop(member, None)
        else:
            event.name = display_names.get(member)
        yield event


class _MatrixTranslator:
    def __init__(self, context: ReadContext, room_name: str | None) -> None:
        self._community = context.resolve_community()
        self._room_name = room_name
        self._default_room = context.get_default_room()

    def parse_line(self, line: str) -> list[Event]:
        event = self.translate_message(decode_json(_decode_message, line))
        return [validate_event(event)] if event else []

    def translate_message(self, message: _MatrixMessage) -> Event | None:
        """Return the event for `message`, or None if its type is in `_IGNORED_TYPES`."""
        content = message.content
        event = Event(
            id=message.event_id,
            ts=epoch_to_datetime(message.origin_server_ts / 1000),
            community=self._community,
            room=self._room_name or message.room_id or self._default_room,
            user=message.sender,
        )
        if message.type in _POST_TYPES:
            return _fill_post(event, content)
        if message.type == "m.room.member" and content.membership in _MEMBERSHIP_KINDS:
            event.kind = _MEMBERSHIP_KINDS[content.membership]
            event.user = message.state_key or event.user
            event.name, event.text = content.displayname, content.reason
            return event
        if message.type == "m.room.redaction" and (target := message.redacts or content.redacts):
            event.kind, event.target = "delete", target
            return event
        if _IGNORED_TYPES.fullmatch(message.type):
            return None
        raise InvalidEventError(f"the Matrix event type `{message.type:.100}` is not supported")


def _fill_post(event: Event, content: _MatrixContent) -> Event:
    """Set the text, relations, links and mentions of `event` from `content`, and return it."""
    if relation := content.relation:
        if relation.rel_type == "m.replace":
            event.kind, event.target = "edit", relation.event_id
            content = content.new_content or content
        elif relation.rel_type == "m.thread":
            event.thread = event.reply_to = relation.event_id
        if relation.parent and not relation.is_falling_back:
            event.reply_to = relation.parent.event_id
    event.text = content.body
    if event.reply_to and event.text and (quote := _QUOTED_PARENT.match(event.text)):
        event.text = event.text[quote.end() :]
    event.action = content.msgtype == "m.emote"
    if content.formatted_body and "href=" in content.formatted_body:
        _add_links(event, content.formatted_body.rpartition("</mx-reply>")[2])
    if content.mentions:
        event.mentions = content.mentions.user_ids
    return event


def _add_links(event: Event, html: str) -> None:
    """Set the links of `event` from `html`. Permalinks to users become mentions."""
    links = extract_html_content(html).links
    permalink_targets = [
        unquote(link.removeprefix(_PERMALINK_PREFIX))
        for link in links
        if link.startswith(_PERMALINK_PREFIX)
    ]
    event.mentions = tuple(target for target in permalink_targets if target.startswith("@"))
    event.links = tuple(
        link
        for link in links
        if not link.startswith(_PERMALINK_PREFIX) and link not in (event.text or "")
    )
