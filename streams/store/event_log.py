"""Appends to the `events` table, reads it as a log in order of arrival, and rewrites events."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

from models.core.events import Event
from models.core.processed_events import ProcessedEvents
from models.core.results import DECISION_FIELDS
from streams.core.batching import split_batches
from streams.monitor.identity import VARIANT_SEPARATOR
from streams.store.activity import increment_post_counts
from streams.store.bulk import NULL, replace_nones, write_columns
from streams.store.event_rows import EVENT_COLUMNS, EventRow, build_event, encode_extras
from streams.store.rooms import IN_COMMUNITY, RoomIds, mark_variant_ids

# The `kind` of an erased event, whose row keeps only its key and timestamp.
ERASED = "erased"
_IS_COMMUNITY_EVENT = f"""seq <= (SELECT max(last_seq) FROM rooms WHERE community = :community)
    AND {IN_COMMUNITY}"""
# A FROM and WHERE clause that scans the log by `seq`, up to the last event of `:community`.
COMMUNITY_EVENTS = f"events NOT INDEXED WHERE {_IS_COMMUNITY_EVENT}"

_BATCH_EVENTS = 2_000


def load_last_seq(db: sqlite3.Connection) -> int:
    """Return the `seq` of the last event in the log, or 0 if the log is empty."""
    return int(db.execute("SELECT coalesce(max(seq), 0) FROM events").fetchone()[0])


def append_events(
    db: sqlite3.Connection, rooms: RoomIds, batches: Sequence[ProcessedEvents]
) -> None:
    """Append the events of `batches` with their decisions, except those whose key is stored."""
    events = [*batch.events for batch in batches]
    times_s = [*batch.times_s for batch in batches]
    room_keys = [(event.community, event.room) for event in events]
    room_ids = list(map(rooms.get_or_create_ids(dict.fromkeys(room_keys)).__getitem__, room_keys))
    ids = [event.id for event in events]
    kinds = [event.kind for event in events]
    columns: dict[str, Sequence[object]] = {
        "room": room_ids,
        "id": ids,
        "ts": times_s,
        "user": [event.user for event in events],
        "text": replace_nones([event.text for event in events]),
    }
    non_post_rows = [row for row, kind in enumerate(kinds) if kind != "post"]
    for index, name in enumerate(DECISION_FIELDS):
        values = replace_nones(chain.from_iterable([batch.decisions[index] for batch in batches]))
        for row in non_post_rows:
            values[row] = NULL
        columns[name] = values
    # A column that has its default in every row is not bound.
    if non_post_rows:
        columns["kind"] = kinds
    if (extras := encode_extras(events, times_s)).count(NULL) < len(events):
        columns["extra"] = extras

    last_seq = load_last_seq(db)
    template = f"INSERT OR IGNORE INTO events ({', '.join(columns)}) {{values}}"
    inserted_count = write_columns(db, template, list(columns.values()))
    if inserted_count == len(events):
        increment_post_counts(db, last_seq + 1, room_ids, times_s, kinds)
    elif inserted_count:
        query = "SELECT room, ts, kind FROM events WHERE seq > ? ORDER BY seq"
        increment_post_counts(db, last_seq + 1, *zip(*db.execute(query, (last_seq,)), strict=True))
    if VARIANT_SEPARATOR in " ".join(ids):
        rows = zip(room_ids, ids, strict=True)
        mark_variant_ids(db, {room for room, event_id in rows if VARIANT_SEPARATOR in event_id})


def iter_event_batches(
    db: sqlite3.Connection, community: str, after_seq: int
) -> Iterator[list[Event]]:
    """Yield the events of `community` after `after_seq` in order of arrival, except erased ones."""
    rows = db.execute(
        f"""SELECT {EVENT_COLUMNS} FROM events NOT INDEXED CROSS JOIN rooms USING (room)
        WHERE {_IS_COMMUNITY_EVENT} AND seq > :seq AND kind != :erased ORDER BY seq""",
        {"community": community, "seq": after_seq, "erased": ERASED},
    )
    for batch in split_batches(rows, _measure_row, _BATCH_EVENTS):
        yield list(map(build_event, batch))


def iter_event_keys(db: sqlite3.Connection) -> sqlite3.Cursor:
    """Yield `(community, room, id, time_s)` of every event."""
    return db.execute("SELECT community, name, id, ts FROM events JOIN rooms USING (room)")


def select_events(
    db: sqlite3.Connection, condition: str, parameters: Mapping[str, object]
) -> Iterator[tuple[int, Event]]:
    """Yield `(seq, event)` for the rows that meet the SQL `condition`.

    An erased event has only its key and timestamp, and an empty `user`.
    """
    query = f"""SELECT {EVENT_COLUMNS}, seq FROM events CROSS JOIN rooms USING (room)
        WHERE {condition}"""
    return ((row[-1], build_event(row[:-1])) for row in db.execute(query, parameters))


def update_extras(db: sqlite3.Connection, events_by_seq: Mapping[int, Event]) -> None:
    """Overwrite the `extra` column of each row in `events_by_seq`. Other columns stay."""
    events = list(events_by_seq.values())
    extras = encode_extras(events, [event.ts.timestamp() for event in events])
    rows = zip(extras, events_by_seq, strict=True)
    db.executemany("UPDATE events SET extra = ? WHERE seq = ?", rows)


def _measure_row(row: EventRow) -> int:
    """Return the length of the two columns of `row` that can be long."""
    *_, text, extra = row
    return len(text or "") + len(extra or "")
