"""Converts between an `Event` and its columns in the `events` table.

The fields that nearly every event has are columns. The others are a JSON object in `extra`, which
is NULL if they all have their defaults.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any

import msgspec

from models.core.events import Event, Kind
from models.core.results import DECISION_FIELDS
from streams.store.bulk import NULL

# The arguments of `build_event`, from `events` joined with `rooms`.
EVENT_COLUMNS = "community, name, id, ts, kind, user, text, extra"
DECISION_COLUMNS = ", ".join(DECISION_FIELDS)

type EventRow = tuple[str, str, str, float, Kind, str, str | None, str | None]

# From the year 2242 on, a float of seconds loses microseconds, so `extra` has the timestamp too.
_MAX_EXACT_TIME_S = 2.0**33
_EXTRA_FIELDS = [
    (field.name, field.type, field.default)
    for field in msgspec.structs.fields(Event)
    if field.name not in ("community", "room", "id", "ts", "kind", "user", "text")
]
_Extra = msgspec.defstruct(
    "_Extra", [*_EXTRA_FIELDS, ("ts", datetime | None, None)], omit_defaults=True, gc=False
)
_get_extra_values = attrgetter(*(name for name, _, _ in _EXTRA_FIELDS))
_encode_extra = msgspec.json.Encoder().encode
_decode_extra = msgspec.json.Decoder(_Extra).decode


def encode_extras(events: Sequence[Event], times_s: Sequence[float]) -> list[str | float]:
    """Return the `extra` column of `events`, whose timestamps are `times_s`."""
    # The condition names every extra field: comparing tuples takes several times as long.
    return [
        NULL
        if event.name is None
        and event.thread is None
        and event.title is None
        and event.reply_to is None
        and event.target is None
        and event.attrs is None
        and not (event.action or event.tags or event.mentions or event.links)
        and abs(time_s) < _MAX_EXACT_TIME_S
        else _encode_extra(
            _Extra(*_get_extra_values(event), None if abs(time_s) < _MAX_EXACT_TIME_S else event.ts)
        ).decode()
        for event, time_s in zip(events, times_s, strict=True)
    ]


def build_event(row: EventRow) -> Event:
    """Return the event whose `EVENT_COLUMNS` are `row`. Input limits do not apply to it."""
    community, room, event_id, time_s, kind, user, text, extra = row
    fields: dict[str, Any] = msgspec.structs.asdict(_decode_extra(extra)) if extra else {}
    ts = fields.pop("ts", None) or datetime.fromtimestamp(time_s, UTC)
    return Event(
        id=event_id,
        ts=ts,
        community=community,
        room=room,
        user=user,
        kind=kind,
        text=text,
        **fields,
    )
