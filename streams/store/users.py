"""Reads users' names, renames, events and replies."""

import sqlite3
from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple

from models.core.durations import DAY_S
from models.timelines.aliases import AliasResolver, NameActivity, NameInterval, Rename
from streams.core.serialization import encode_json_text
from streams.store.rooms import IN_COMMUNITY

# The unary plus keeps SQLite on the index of users.
_IN_COMMUNITY_UNINDEXED = f"+{IN_COMMUNITY}"
# No index leads from a post to its replies, so the scan for them is limited in time and in rows.
_MAX_REPLY_DELAY_S = 90 * DAY_S
_MAX_SCANNED_EVENTS = 200_000


class UserEvent(NamedTuple):
    """The columns of an event that a user's history is built from."""

    seq: int
    room_id: int
    id: str
    time_s: float
    kind: str
    parent: str | None
    topic: int | None


def has_user(db: sqlite3.Connection, community: str, name: str) -> bool:
    query = f"SELECT 1 FROM events WHERE user = :name AND user != '' AND {_IN_COMMUNITY_UNINDEXED}"
    return db.execute(query, {"community": community, "name": name}).fetchone() is not None


def list_users(db: sqlite3.Connection, community: str) -> list[str]:
    query = f"SELECT DISTINCT user FROM events WHERE user != '' AND {_IN_COMMUNITY_UNINDEXED}"
    return [name for (name,) in db.execute(query, {"community": community})]


def load_users_by_display_name(db: sqlite3.Connection, community: str) -> dict[str, str]:
    """Return each user by the display name on their latest post, where that name is unique."""
    rows = db.execute(
        f"""SELECT extra ->> 'name' AS display_name, user FROM events WHERE seq IN (
            SELECT max(seq) FROM events WHERE kind = 'post' AND {_IN_COMMUNITY_UNINDEXED}
            GROUP BY user
        ) AND display_name != '' GROUP BY display_name HAVING count(*) = 1""",
        {"community": community},
    )
    return dict(rows)


def list_linked_names(db: sqlite3.Connection, community: str, user: str) -> list[str]:
    """Return the names that `user` was renamed from or to. Others may hold them by now."""
    rows = db.execute(
        """SELECT DISTINCT iif(user = :user, extra ->> 'target', user)
        FROM rooms CROSS JOIN events USING (room)
        WHERE community = :community AND kind = 'rename' AND :user IN (user, extra ->> 'target')""",
        {"community": community, "user": user},
    )
    return [name for (name,) in rows if name != user]


def load_aliases(db: sqlite3.Connection, community: str, before_s: float = inf) -> AliasResolver:
    """Return who held which name and when, according to the events before `before_s`."""
    scope = {"community": community, "before_s": before_s}
    renames = db.execute(
        """SELECT ts, user, extra ->> 'target' FROM rooms CROSS JOIN events USING (room)
        WHERE community = :community AND kind = 'rename' AND +ts < :before_s ORDER BY +ts, seq""",
        scope,
    )

    def load_activity(name: str) -> NameActivity:
        times = f"""SELECT ts FROM events
            WHERE user = :name AND {_IN_COMMUNITY_UNINDEXED} AND ts < :before_s"""
        values = scope | {"name": name}
        last_post = db.execute(f"{times} AND kind = 'post' ORDER BY seq DESC LIMIT 1", values)
        (last_post_s,) = last_post.fetchone() or (-inf,)
        presence = f"{times} AND kind IN ('join', 'leave') ORDER BY ts"
        return NameActivity(
            last_post_s, lambda: [time_s for (time_s,) in db.execute(presence, values)]
        )

    return AliasResolver(map(Rename._make, renames), load_activity)


def iter_user_events(
    db: sqlite3.Connection, community: str, tenure: NameInterval
) -> Iterator[UserEvent]:
    """Yield a name's own events within `tenure`, without moderators' bans and verdicts."""
    rows = db.execute(
        f"""SELECT seq, room, id, ts, kind, parent, topic FROM events
        WHERE user = :name AND ts >= :start_s AND ts < :end_s AND {_IN_COMMUNITY_UNINDEXED}
            AND kind NOT IN ('ban', 'verdict')""",
        {
            "community": community,
            "name": tenure.name,
            "start_s": tenure.start_s,
            "end_s": tenure.end_s,
        },
    )
    return map(UserEvent._make, rows)


def iter_parent_authors(
    db: sqlite3.Connection, room_id: int, posts: Sequence[UserEvent]
) -> Iterator[tuple[str, float]]:
    """Yield `(user, time_s)` of the parent of each of a room's `posts` that has one."""
    query = "SELECT user, ts FROM json_each(?) CROSS JOIN events ON room = ? AND events.id = value"
    parent_ids = [post.parent for post in posts if post.parent]
    return db.execute(query, (encode_json_text(parent_ids), room_id))


def iter_reply_authors(
    db: sqlite3.Connection, room_id: int, posts: Sequence[UserEvent]
) -> Iterator[tuple[str, float]]:
    """Yield `(user, time_s)` of each reply to one of a room's `posts`."""
    times_s = [post.time_s for post in posts]
    return db.execute(
        """SELECT user, ts FROM (
            SELECT user, ts, parent FROM events WHERE room = ? AND ts BETWEEN ? AND ?
            ORDER BY ts DESC LIMIT ?
        ) WHERE parent IN (SELECT value FROM json_each(?))""",
        (
            room_id,
            min(times_s),
            max(times_s) + _MAX_REPLY_DELAY_S,
            _MAX_SCANNED_EVENTS,
            encode_json_text([post.id for post in posts]),
        ),
    )
