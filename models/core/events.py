"""The event that every source produces and every model reads, with its decoding and validation."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

import msgspec

from models.core.json_input import MAX_UNCHECKED_LENGTH, check_json_depth, decode_json

Kind = Literal["post", "join", "leave", "rename", "edit", "delete", "ban", "verdict", "forget"]
Verdict = Literal["spam", "ok"]
Attribute = str | int | float | bool | None

DEFAULT_COMMUNITY = "default"
ADMIN_KINDS = frozenset({"verdict", "forget"})
# Retention issues a `forget` with one of these as its `target`, which acts on the models alone: for
# a user who has no post left, and for the text of all posts stamped before the event itself.
IDLE, EXPIRED = "idle", "expired"

# Far above what any chat or forum allows.
MAX_TEXT_CHARS = 200_000
MAX_NAME_CHARS = 1_000
MAX_ITEMS = 1_000

_NonEmpty = Annotated[str, msgspec.Meta(min_length=1)]
_KINDS_WITH_TARGET = frozenset({"rename", "edit", "delete", "verdict"})
_TEXT_FIELDS = frozenset({"text", "title", "links"})
_IDENTIFIER_FIELDS = ("id", "community", "room", "user", "thread", "reply_to", "target")
# Windows and timeouts are added to a timestamp, so it must stay far from the limits of `datetime`.
YEARS = range(1900, 9000)
_FIRST_TIME, _END_TIME = (datetime(year, 1, 1, tzinfo=UTC) for year in (YEARS.start, YEARS.stop))
# A line of up to this length cannot exceed the limit on nesting or on any field.
_MAX_SHORT_LINE = min(MAX_UNCHECKED_LENGTH, MAX_NAME_CHARS)
# Stands in for a longer line during bulk decoding. It has no room.
_PLACEHOLDER = b'{"ts":0,"user":"-"}'


class InvalidEventError(ValueError):
    """Input that is not an event. The message names the cause."""


class Event(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """Something that happened in a community. `docs/reference/events.md` has each field.

    `ts` is always in UTC. An empty `id` means that the sender gave none: the source assigns one
    before the monitor sees the event.
    """

    id: str = ""
    ts: datetime
    community: _NonEmpty = DEFAULT_COMMUNITY
    room: str = ""
    user: _NonEmpty
    kind: Kind = "post"
    text: str | None = None
    name: str | None = None
    action: bool = False
    thread: str | None = None
    title: str | None = None
    tags: tuple[str, ...] = ()
    reply_to: str | None = None
    mentions: tuple[str, ...] = ()
    links: tuple[str, ...] = ()
    target: str | None = None
    attrs: dict[str, Attribute] | None = None


# Lax mode decodes Unix time as a `datetime`.
_decode = msgspec.json.Decoder(Event, strict=False).decode
_encoder = msgspec.json.Encoder()
encode_event = _encoder.encode
encode_events = _encoder.encode_lines
# For events that were accepted before. Input limits may have changed since, and do not apply.
decode_stored_event = msgspec.json.Decoder(Event).decode


def get_verdict(event: Event) -> Verdict | None:
    """Return what `event` decides about its `user`, if anything. A ban counts as `spam`."""
    if event.kind == "verdict":
        return "ok" if event.target == "ok" else "spam"
    return "spam" if event.kind == "ban" else None


def decode_event(line: bytes | str) -> Event:
    """Decode and validate one line of JSON input, or raise `InvalidEventError`."""
    length = len(line)
    try:
        if length > MAX_UNCHECKED_LENGTH:
            check_json_depth(line)
        try:
            event = _decode(line)
        except msgspec.DecodeError:
            fields = decode_json(msgspec.json.decode, line)
            event = msgspec.convert(_normalize_fields(fields), Event, strict=False)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InvalidEventError(str(error)) from None
    return validate_event(event, length)


def decode_events(lines: Sequence[bytes] | Sequence[str]) -> list[Event]:
    """Return what `decode_event` returns for each of `lines`, with less work for each."""
    lengths = list(map(len, lines))
    if max(lengths, default=0) <= _MAX_SHORT_LINE:
        short_lines: Sequence[bytes | str] = lines
    else:
        short_lines = [line if len(line) <= _MAX_SHORT_LINE else _PLACEHOLDER for line in lines]
    try:
        events = list(map(_decode, short_lines))
    except msgspec.DecodeError, UnicodeError, RecursionError:
        return list(map(decode_event, lines))
    # A short post in UTC that has a room and a valid year passes `validate_event` unchanged.
    for row in [
        row
        for row, event in enumerate(events)
        if event.kind != "post"
        or not event.room
        or event.ts.tzinfo is not UTC
        or not _FIRST_TIME <= event.ts < _END_TIME
    ]:
        if short_lines[row] is _PLACEHOLDER:
            events[row] = decode_event(lines[row])
        else:
            validate_event(events[row], lengths[row])
    return events


def validate_event(event: Event, json_size: int = 0) -> Event:
    """Convert `event.ts` to UTC and return `event`, or raise `InvalidEventError`.

    `json_size` is the length of the event's JSON, if the caller knows it.
    """
    ts = event.ts
    if ts.tzinfo is not UTC:
        # The conversion overflows only in the years 1 and 9999, which are outside `YEARS`.
        with suppress(OverflowError):
            ts = event.ts = ts.astimezone(UTC) if ts.tzinfo else ts.replace(tzinfo=UTC)
    if ts.year not in YEARS:
        raise InvalidEventError(
            f"`ts` is in the year {ts.year}, expected {YEARS[0]} to {YEARS[-1]} in UTC"
        )
    if not event.room and event.kind not in ADMIN_KINDS:
        raise InvalidEventError("`room` is missing")
    if event.kind in _KINDS_WITH_TARGET:
        if not event.target:
            raise InvalidEventError(f"`target` is missing, which `{event.kind}` needs")
        if event.kind == "verdict" and event.target not in ("spam", "ok"):
            raise InvalidEventError("the `target` of a verdict must be `spam` or `ok`")
    # Nearly every event's JSON is shorter than any limit, so its fields need no check.
    size = json_size or len(encode_event(event))
    if size > MAX_NAME_CHARS and (
        size > MAX_TEXT_CHARS or _measure_without_text(event) > MAX_NAME_CHARS
    ):
        _validate_sizes(event)
    return event


def _measure_without_text(event: Event) -> int:
    return len(encode_event(msgspec.structs.replace(event, text=None)))


def _validate_sizes(event: Event) -> None:
    """Raise `InvalidEventError` if a field exceeds its limit. Memory bounds depend on these."""
    for field in event.__struct_fields__:
        value = getattr(event, field)
        items = [*value, *value.values()] if isinstance(value, dict) else value
        if isinstance(value, tuple | dict) and len(value) > MAX_ITEMS:
            raise InvalidEventError(f"`{field}` has more than {MAX_ITEMS:,} items")
        limit = MAX_TEXT_CHARS if field in _TEXT_FIELDS else MAX_NAME_CHARS
        for item in items if isinstance(items, tuple | list) else [items]:
            if isinstance(item, str) and len(item) > limit:
                raise InvalidEventError(f"`{field}` is longer than {limit:,} characters")


def _normalize_fields(fields: Any) -> Any:
    """Return `fields` without null values and with integer ids as strings."""
    if not isinstance(fields, dict):
        return fields
    normalized = {name: value for name, value in fields.items() if value is not None}
    for name in normalized.keys() & _IDENTIFIER_FIELDS:
        normalized[name] = _coerce_identifier(normalized[name])
    for name in ("mentions", "tags"):
        if isinstance(normalized.get(name), list):
            normalized[name] = [_coerce_identifier(value) for value in normalized[name]]
    return normalized


def _coerce_identifier(value: object) -> object:
    return str(value) if type(value) is int else value
