"""Reads what earlier runs stored of a log's lines, so that reading it again adds no copies."""

import sqlite3
from datetime import tzinfo
from functools import lru_cache

from models.core.events import Event
from streams.monitor.identity import TIMEZONE_STEP_S
from streams.store.event_log import load_last_seq
from streams.store.rooms import RoomIds

_MAX_CACHED_ROOMS = 20_000


class StoredLines:
    """The events that the store had before a run began to read logs in `timezone`."""

    def __init__(self, db: sqlite3.Connection, timezone: tzinfo) -> None:
        self._db = db
        self._rooms = RoomIds(db)
        self._timezone = str(timezone)
        self._last_seq = load_last_seq(db)
        self._get_time_range = lru_cache(_MAX_CACHED_ROOMS)(self._load_time_range)
        with db:
            db.execute(
                """INSERT OR REPLACE INTO timezones SELECT :first_seq, :name
                WHERE :name IS NOT (SELECT name FROM timezones ORDER BY first_seq DESC)""",
                {"first_seq": self._last_seq + 1, "name": self._timezone},
            )

    @property
    def is_empty(self) -> bool:
        return not self._last_seq

    def list_ids_at(self, event: Event) -> list[str]:
        """Return the ids in the room of `event` that have its timestamp, in order of arrival."""
        room_id, first_s, last_s = self._get_time_range(event.community, event.room)
        time_s = event.ts.timestamp()
        if not first_s <= time_s <= last_s:
            return []
        query = "SELECT id FROM events WHERE room = ? AND ts = ? AND +seq <= ? ORDER BY seq"
        rows = self._db.execute(query, (room_id, time_s, self._last_seq))
        return [event_id for (event_id,) in rows]

    def list_shifts(self, event: Event, max_shift_s: float) -> list[tuple[int, bool]]:
        """Return `(shift_s, is_other_timezone)` of events whole time zone steps from `event`.

        `is_other_timezone` is false if that event is known to have been read in this time zone.
        """
        room_id, _, _ = self._get_time_range(event.community, event.room)
        return self._db.execute(
            """SELECT DISTINCT CAST(round(ts - :time_s) AS INTEGER) AS shift_s, :timezone IS NOT (
                SELECT name FROM timezones WHERE first_seq <= seq ORDER BY first_seq DESC
            ) FROM events
            WHERE room = :room AND ts BETWEEN :time_s - :max_s AND :time_s + :max_s
                AND +seq <= :last_seq AND shift_s != 0 AND shift_s % :step_s = 0""",
            {
                "room": room_id,
                "time_s": event.ts.timestamp(),
                "max_s": max_shift_s,
                "step_s": TIMEZONE_STEP_S,
                "timezone": self._timezone,
                "last_seq": self._last_seq,
            },
        ).fetchall()

    def count_room_events(self, event: Event, limit: int) -> int:
        """Return the number of events in the room of `event`, up to `limit`."""
        room_id, _, _ = self._get_time_range(event.community, event.room)
        query = "SELECT count(*) FROM (SELECT 1 FROM events WHERE room = ? AND +seq <= ? LIMIT ?)"
        return int(self._db.execute(query, (room_id, self._last_seq, limit)).fetchone()[0])

    def complete_text(self, event: Event) -> None:
        """Replace the stored text under the id of `event`, unless that event is erased."""
        room_id, _, _ = self._get_time_range(event.community, event.room)
        with self._db:
            self._db.execute(
                "UPDATE events SET text = ? WHERE room = ? AND id = ? AND user != ''",
                (event.text, room_id, event.id),
            )

    def _load_time_range(self, community: str, room: str) -> tuple[int | None, float, float]:
        """Return the room's row id, and its first and last timestamp. The range may be empty."""
        room_id = self._rooms.find_id(community, room)
        first_s, last_s = self._db.execute(
            """SELECT coalesce((SELECT min(ts) FROM events WHERE room = :room), 1),
                coalesce((SELECT max(ts) FROM events WHERE room = :room), 0)""",
            {"room": room_id},
        ).fetchone()
        return room_id, first_s, last_s
