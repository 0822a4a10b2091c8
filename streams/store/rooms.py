"""Reads communities and rooms, and maps a room's name to its row id."""

import sqlite3
from collections.abc import Collection, Iterable
from datetime import UTC, datetime

import msgspec

from models.core.lru import put_newest
from models.core.redactions import make_room_pseudonym
from streams.core.serialization import encode_json_text
from streams.store.bulk import write_rows

# An SQL condition on a `room` column, with the named parameter `:community`.
IN_COMMUNITY = "room IN (SELECT room FROM rooms WHERE community = :community)"
_MAX_CACHED_ROOMS = 20_000

# `(community, room)`
type RoomKey = tuple[str, str]


class RoomIds:
    """Caches the row ids of rooms for the process that writes events."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._cache: dict[RoomKey, int] = {}

    def find_id(self, community: str, room: str) -> int | None:
        """Return the room's row id, or None."""
        return self.find_ids([(community, room)]).get((community, room))

    def find_ids(self, keys: Collection[RoomKey]) -> dict[RoomKey, int]:
        """Return the row id of each stored room in `keys`. A redacted room has both its names."""
        ids = {key: room_id for key in keys if (room_id := self._cache.get(key))}
        if uncached_keys := [key for key in keys if key not in ids]:
            names = [(*key, make_room_pseudonym(key[1])) for key in uncached_keys]
            # One row for all of them, since fetching each row competes for the GIL.
            (document,) = self._db.execute(
                """SELECT json_group_array(json_array(key, room)) FROM json_each(?) CROSS JOIN rooms
                WHERE community = value ->> 0 AND name IN (value ->> 1, value ->> 2)""",
                (encode_json_text(names),),
            ).fetchone()
            for index, room_id in msgspec.json.decode(document):
                key = uncached_keys[index]
                put_newest(self._cache, key, ids.setdefault(key, room_id), _MAX_CACHED_ROOMS)
        return ids

    def get_or_create_ids(self, keys: Collection[RoomKey]) -> dict[RoomKey, int]:
        """Return the row id of each of the distinct `keys`, and insert the missing rooms."""
        ids = self.find_ids(keys)
        if new_keys := [key for key in keys if key not in ids]:
            write_rows(self._db, "INSERT INTO rooms (community, name) {values}", new_keys)
            ids |= self.find_ids(new_keys)
        return ids


def mark_variant_ids(db: sqlite3.Connection, room_ids: Iterable[int]) -> None:
    """Record that each of `room_ids` has an event that is stored under a variant id."""
    statement = "UPDATE rooms SET has_variant_ids = 1 WHERE room IN ({values})"
    write_rows(db, statement, [(room_id,) for room_id in room_ids])


class RoomSummary(msgspec.Struct):
    community: str
    name: str
    posts: int
    # The timestamp of the event that arrived last.
    last_event: datetime


def list_rooms(db: sqlite3.Connection, community: str | None = None) -> list[RoomSummary]:
    """Return the rooms of `community`, or of every community, by descending post count."""
    rows = db.execute(
        """SELECT community, name, posts, ts FROM rooms JOIN events ON seq = last_seq
        WHERE name != '' AND coalesce(community = ?, 1) ORDER BY posts DESC, community, name""",
        (community,),
    )
    return [
        RoomSummary(room_community, name, post_count, datetime.fromtimestamp(time_s, UTC))
        for room_community, name, post_count, time_s in rows
    ]


def list_room_rows(db: sqlite3.Connection, community: str) -> list[tuple[int, str]]:
    """Return `(room_id, name)` of each room of `community`, including the unnamed one."""
    return db.execute("SELECT room, name FROM rooms WHERE community = ?", (community,)).fetchall()


def load_room_ids(db: sqlite3.Connection, community: str) -> dict[str, int]:
    """Return the row id of each room of `community`, by name."""
    query = "SELECT name, room FROM rooms WHERE community = ? AND name != ''"
    return dict(db.execute(query, (community,)))


def find_latest_room(db: sqlite3.Connection, community: str) -> str | None:
    """Return the name of the room in which an event arrived last."""
    query = "SELECT name FROM rooms WHERE community = ? AND name != '' ORDER BY last_seq DESC"
    row = db.execute(query, (community,)).fetchone()
    return row[0] if row else None


def list_communities(db: sqlite3.Connection) -> list[str]:
    """Return the communities that have a room. An operator's event alone creates none."""
    query = "SELECT DISTINCT community FROM rooms WHERE name != '' ORDER BY 1"
    return [name for (name,) in db.execute(query)]


def count_posts_by_community(db: sqlite3.Connection) -> dict[str, int]:
    """Return each community's post count, in descending order."""
    query = "SELECT community, sum(posts) FROM rooms WHERE name != '' GROUP BY 1 ORDER BY 2 DESC, 1"
    return dict(db.execute(query))


def count_posts(db: sqlite3.Connection, community: str) -> int:
    query = "SELECT total(posts) FROM rooms WHERE community = ?"
    return int(db.execute(query, (community,)).fetchone()[0])
