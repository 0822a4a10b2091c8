"""Drops the events that the store already has, and gives a variant id to those that reuse one."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence

from models.core.events import Event
from models.core.results import AcceptedEvent, Post
from streams.core.serialization import encode_json_text
from streams.monitor.deduplication import RecentIndex, RoomEvents
from streams.monitor.identity import (
    VARIANT_SEPARATOR,
    is_same_event,
    make_erased_identity,
    make_identity,
    resolve_event,
    resolve_reference,
)
from streams.store.event_log import select_events
from streams.store.rooms import RoomIds, RoomKey


def filter_new_events(
    db: sqlite3.Connection, rooms: RoomIds, events: Sequence[Event]
) -> list[Event]:
    """Return the first copy of each event that the store lacks, under an unused id."""
    indexes = _load_indexes(db, rooms, events)
    if not indexes:
        return list(events)
    new_events = (
        index.add_event(event) if (index := indexes.get((event.community, event.room))) else event
        for event in events
    )
    return [event for event in new_events if event]


def filter_new_results[EventResult: Post | AcceptedEvent](
    db: sqlite3.Connection, rooms: RoomIds, results: Sequence[EventResult]
) -> list[EventResult | None]:
    """Return each of a worker's `results` under an unused id, or None if its event is stored."""
    indexes = _load_indexes(db, rooms, [result.event for result in results])
    return [
        index.add_result(result)
        if (index := indexes.get((result.community, result.event.room)))
        else result
        for result in results
    ]


def _load_indexes(
    db: sqlite3.Connection, rooms: RoomIds, events: Sequence[Event]
) -> dict[RoomKey, _StoredIndex]:
    """Return an index for each room in which some id of `events` is in use or may be ambiguous."""
    ids_by_room: defaultdict[RoomKey, list[str]] = defaultdict(list)
    for event in events:
        ids_by_room[event.community, event.room].append(event.id)
    room_ids = rooms.find_ids(ids_by_room)
    conflicting_room_ids = _find_conflicting_rooms(
        db, [(room_id, ids_by_room[room]) for room, room_id in room_ids.items()]
    )
    return {
        room: _StoredIndex(db, room_ids.get(room), ids)
        for room, ids in ids_by_room.items()
        if room_ids.get(room) in conflicting_room_ids or len(set(ids)) < len(ids)
    }


def _find_conflicting_rooms(
    db: sqlite3.Connection, room_event_ids: list[tuple[int, list[str]]]
) -> set[int]:
    """Return each `room_id` of `(room_id, ids)` that has any of its `ids`, or a variant id."""
    rows = db.execute(
        """SELECT rooms.room FROM json_each(?) AS batch CROSS JOIN rooms
        WHERE rooms.room = batch.value ->> 0 AND (has_variant_ids OR EXISTS (
            SELECT 1 FROM json_each(batch.value, '$[1]') AS ids CROSS JOIN events
            WHERE events.room = rooms.room AND events.id = ids.value
        ))""",
        (encode_json_text(room_event_ids),),
    )
    return {room_id for (room_id,) in rows}


class _StoredIndex:
    """The `EventIndex` of a room's stored events, and of those added from the current batch."""

    def __init__(self, db: sqlite3.Connection, room_id: int | None, ids: list[str]) -> None:
        self._db = db
        self._room_id = room_id
        self._batch = RoomEvents()
        self._batch_index = RecentIndex(self._batch)
        rows = db.execute(
            """SELECT events.id, user, ts FROM json_each(?) CROSS JOIN events
            WHERE room = ? AND events.id = value""",
            (encode_json_text(ids), room_id),
        )
        self._authors_and_times = {event_id: (user, time_s) for event_id, user, time_s in rows}
        query = "SELECT 1 FROM rooms WHERE room = ? AND has_variant_ids"
        self._has_stored_variants = db.execute(query, (room_id,)).fetchone() is not None

    def add_event(self, event: Event) -> Event | None:
        """Return `event` under an unused id, or None if it is a duplicate."""
        if self._authors_and_times.get(event.id) == (event.user, event.ts.timestamp()):
            return None
        if resolved := resolve_event(event, self):
            self._batch.add_event(resolved)
        return resolved

    def add_result[EventResult: Post | AcceptedEvent](
        self, result: EventResult
    ) -> EventResult | None:
        """Resolve the ids in `result` in place and return it, or return None for a duplicate."""
        event = self.add_event(result.event)
        if event is None:
            return None
        result.event = event
        if isinstance(result, Post):
            time_s = event.ts.timestamp()
            result.id = event.id
            result.parent = result.parent and resolve_reference(result.parent, time_s, self)
            result.conversation = resolve_reference(result.conversation, time_s, self)
        return result

    def compare_event(self, event_id: str, event: Event) -> bool | None:
        key = {"room": self._room_id, "id": event_id}
        row = next(select_events(self._db, "room = :room AND id = :id", key), None)
        if row is None:
            return self._batch_index.compare_event(event_id, event)
        _, stored = row
        if not stored.user:
            return is_same_event(make_erased_identity(stored.ts.timestamp()), event)
        return (
            is_same_event(make_identity(stored), event)
            or _is_relayed_copy(stored, event)
            or _is_relayed_copy(event, stored)
        )

    def list_variants(self, base_id: str) -> Iterable[tuple[float, str]]:
        if not (self._has_stored_variants or self._batch.variants):
            return ()
        # A variant's suffix is hexadecimal, so it sorts before `g`.
        rows = self._db.execute(
            """SELECT ts, id FROM events WHERE room = :room AND id = :id UNION ALL
            SELECT ts, id FROM events WHERE room = :room AND id BETWEEN :start AND :start || 'g'""",
            {"room": self._room_id, "id": base_id, "start": base_id + VARIANT_SEPARATOR},
        )
        return [*rows, *self._batch_index.list_variants(base_id)]


def _is_relayed_copy(relayed: Event, attributed: Event) -> bool:
    """Return whether `attributed` is `relayed`, parsed again with its author set as a relay."""
    prefix = (relayed.text or "").removesuffix(attributed.text or "")
    return relayed.ts == attributed.ts and prefix != relayed.text and attributed.user in prefix
