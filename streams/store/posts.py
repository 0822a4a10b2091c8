"""Reads posts, each with its assigned parent, conversation and topic."""

import sqlite3
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from math import inf
from typing import Literal, NamedTuple

from models.core.events import Event
from models.core.results import DECISION_FIELDS, Decision, Post
from streams.core.serialization import encode_json_text
from streams.store.event_rows import DECISION_COLUMNS, EVENT_COLUMNS, build_event

# There is no index on `conversation`, so a page scans at most this many posts.
MAX_SCANNED_POSTS = 2_500
_CLOCK_SKEW_S = 60


class PageCursor(NamedTuple):
    """A position in a room. Posts with equal timestamps are in order of arrival."""

    time_s: float
    seq: float

    @classmethod
    def from_time(cls, time: datetime) -> PageCursor:
        """Return the position just before the first post at `time`."""
        return cls(time.timestamp(), -inf)


END_CURSOR = PageCursor(inf, inf)


class PostPage(NamedTuple):
    posts: list[Post]  # the oldest first
    has_earlier: bool
    has_later: bool


class TimelineRow(NamedTuple):
    """The columns of a post that timelines are built from."""

    time_s: float
    user: str
    room: str
    topic: int | None
    thread: str | None
    title: str | None


def select_posts(
    db: sqlite3.Connection, clauses: str, parameters: Sequence[object] = ()
) -> Iterator[Post]:
    """Yield the posts that SQL `clauses` over `events` and `rooms` select, as in `AND user = ?`."""
    rows = db.execute(
        f"SELECT {DECISION_COLUMNS}, {EVENT_COLUMNS} FROM events JOIN rooms USING (room)"
        f" WHERE kind = 'post' {clauses}",
        parameters,
    )
    for row in rows:
        decision, event = row[: len(DECISION_FIELDS)], build_event(row[len(DECISION_FIELDS) :])
        yield Post(event.community, event.room, event.id, event.ts, event.user, *decision, event)  # type: ignore[call-arg]


def load_posts(db: sqlite3.Connection, seqs: Sequence[int]) -> list[Post]:
    """Return the posts with the log positions `seqs`, the last to arrive first."""
    clauses = "AND seq IN (SELECT value FROM json_each(?)) ORDER BY seq DESC"
    return list(select_posts(db, clauses, (encode_json_text(seqs),)))


def iter_posts(db: sqlite3.Connection, community: str, rooms: Sequence[str] = ()) -> Iterator[Post]:
    """Yield the posts of `rooms`, or of every room of `community`, in order of arrival."""
    in_rooms = f"AND name IN ({', '.join('?' * len(rooms))})" if rooms else ""
    return select_posts(db, f"AND community = ? {in_rooms} ORDER BY seq", (community, *rooms))


def iter_decisions(db: sqlite3.Connection) -> Iterator[Decision]:
    """Yield the `Decision` for each post, by community and order of arrival."""
    rows = db.execute(
        f"""SELECT community, name, id, ts, user, {DECISION_COLUMNS}
        FROM events JOIN rooms USING (room) WHERE kind = 'post' ORDER BY community, seq"""
    )
    for community, room, post_id, time_s, *decision in rows:
        yield Decision(community, room, post_id, datetime.fromtimestamp(time_s, UTC), *decision)


def iter_timeline_rows(db: sqlite3.Connection, community: str) -> Iterator[TimelineRow]:
    """Yield a plain tuple in the order of `TimelineRow` for each post, by room and time."""
    return db.execute(
        """SELECT ts, user, name, topic, extra ->> 'thread', extra ->> 'title'
        FROM rooms CROSS JOIN events USING (room)
        WHERE community = ? AND kind = 'post' ORDER BY room, ts""",
        (community,),
    )


def list_latest_posts(
    db: sqlite3.Connection, community: str, limit: int, room: str | None = None
) -> list[Post]:
    """Return the last `limit` posts to arrive in `room` or in `community`, in order of arrival."""
    rooms = "FROM rooms WHERE community = ?1 AND coalesce(name = ?2, 1)"
    totals = db.execute(f"SELECT total(posts), max(last_seq) {rooms}", (community, room))
    post_count, last_seq = totals.fetchone()
    # A backward scan of the log is faster than listing the rooms' posts, unless those are rare.
    if post_count * post_count > limit * (last_seq or 0):
        condition = f"seq <= {last_seq} AND +room IN (SELECT room {rooms})"
    else:
        condition = f"seq IN (SELECT seq FROM events WHERE room IN (SELECT room {rooms}))"
    clauses = f"AND {condition} ORDER BY seq DESC LIMIT ?3"
    return list(select_posts(db, clauses, (community, room, limit)))[::-1]


def list_thread_posts(
    db: sqlite3.Connection, community: str, thread_id: str, room: str | None
) -> list[Post]:
    """Return the posts of the thread or conversation `thread_id`, or else the post with that id."""
    for key in ("coalesce(extra ->> 'thread', conversation)", "id"):
        clauses = f"AND community = ?1 AND coalesce(name = ?2, 1) AND {key} = ?3 ORDER BY seq"
        if posts := list(select_posts(db, clauses, (community, room, thread_id))):
            return posts
    return []


def list_conversation_posts(
    db: sqlite3.Connection, community: str, room: str, conversation: str, near: datetime, limit: int
) -> list[Post]:
    """Return the `limit` posts of `conversation` that are closest to `near`, oldest first."""
    clauses = "AND community = ? AND name = ? AND conversation = ? ORDER BY abs(ts - ?) LIMIT ?"
    posts = select_posts(db, clauses, (community, room, conversation, near.timestamp(), limit))
    return sorted(posts, key=lambda post: post.ts)


def list_parent_authors(
    db: sqlite3.Connection, community: str, events: Sequence[Event]
) -> list[str | None]:
    """Return the author of the parent that each of `events` was assigned on arrival, or None."""
    rows = db.execute(
        """SELECT (
            SELECT parent.user FROM rooms JOIN events AS child USING (room)
            JOIN events AS parent
                ON parent.room = child.room AND parent.id = child.parent AND parent.seq < child.seq
            WHERE community = ? AND name = value ->> 0 AND child.id = value ->> 1
        ) FROM json_each(?) ORDER BY key""",
        (community, encode_json_text([(event.room, event.id) for event in events])),
    )
    return [user for (user,) in rows]


def find_cursor(db: sqlite3.Connection, room_id: int, event_id: str) -> PageCursor | None:
    query = "SELECT ts, seq FROM events WHERE room = ? AND id = ?"
    row = db.execute(query, (room_id, event_id)).fetchone()
    return PageCursor(*row) if row else None


def load_last_time_s(db: sqlite3.Connection, room_id: int, since_s: float) -> float:
    """Return the highest timestamp in a room that has an event at or after `since_s`."""
    query = "SELECT max(ts) FROM events WHERE room = ? AND ts >= ?"
    return float(db.execute(query, (room_id, since_s)).fetchone()[0])


def load_page(
    db: sqlite3.Connection,
    room_id: int,
    cursor: PageCursor,
    before_count: int,
    after_count: int,
    conversation: str | None = None,
) -> PostPage:
    """Return `before_count` posts up to and including `cursor`, and `after_count` after it.

    The cost does not grow with the store.
    """
    # A conversation has the id of its first post, so it has no post long before that one.
    first = None if conversation is None else find_cursor(db, room_id, conversation)
    start = PageCursor(first.time_s - _CLOCK_SKEW_S if first else -inf, -inf)
    earlier = _list_between(db, room_id, start, cursor, "DESC", before_count + 1, conversation)
    later = _list_between(db, room_id, cursor, END_CURSOR, "ASC", after_count + 1, conversation)
    posts = earlier[:before_count][::-1] + later[:after_count]
    return PostPage(posts, len(earlier) > before_count, len(later) > after_count)


def _list_between(
    db: sqlite3.Connection,
    room_id: int,
    start: PageCursor,
    end: PageCursor,
    order: Literal["ASC", "DESC"],
    limit: int,
    conversation: str | None,
) -> list[Post]:
    """Return the first `limit` posts in `order`, of those after `start` and up to `end`."""
    order_by = f"ORDER BY ts {order}, seq {order}"
    clauses = f"""AND seq IN (
        SELECT seq FROM (
            SELECT seq, ts, conversation FROM events WHERE room = ? AND kind = 'post'
            AND (ts, seq) > (?, ?) AND (ts, seq) <= (?, ?) {order_by} LIMIT ?
        ) WHERE coalesce(conversation = ?, 1) {order_by} LIMIT ?
    ) {order_by}"""
    scan_limit = limit if conversation is None else MAX_SCANNED_POSTS
    return list(select_posts(db, clauses, (room_id, *start, *end, scan_limit, conversation, limit)))
