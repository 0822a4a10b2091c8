"""Finds what the store holds about a user, and which other spellings are the same user."""

import re
import sqlite3
from typing import NamedTuple

from streams.store.erasure.redactions import find_private_rooms
from streams.store.erasure.rejected_lines import find_user_lines

_IRC_NICK = re.compile(r"[\w\[\]\\`^{|}~-]+")
# Some IRC servers treat these as case pairs, and others as different characters.
_RFC1459_LOWERCASE = str.maketrans("[]\\~", "{}|^")

# By name: the number of its own events, the number of references to it, and whether it is
# used like an IRC nick: in a channel, and never with a separate display name.
_SELECT_NAME_USAGE = """
    WITH community_events AS NOT MATERIALIZED (
        SELECT user, kind, extra, rooms.name GLOB '[#&]*' AS is_channel
        FROM rooms CROSS JOIN events USING (room) WHERE community = ? AND user != ''
    )
    SELECT name, sum(is_user), sum(NOT is_user), max(is_channel) AND NOT max(is_named) FROM (
        SELECT user AS name, 1 AS is_user, is_channel,
            coalesce(extra ->> 'name', user) != user COLLATE NOCASE AS is_named
            FROM community_events
        UNION ALL SELECT extra ->> 'target', 0, is_channel, 0 FROM community_events
            WHERE kind = 'rename'
        UNION ALL SELECT value, 0, is_channel, 0
            FROM community_events, json_each(extra, '$.mentions')
            WHERE instr(extra, '"mentions":')
    ) GROUP BY name"""


class ErasureScope(NamedTuple):
    """The names and row counts that a `forget` would erase."""

    # The given name first, then its other spellings as an IRC nick.
    names: list[str]
    # Ids that differ only in case, but may belong to other users.
    similar_names: list[str]
    event_count: int
    # Mentions, renames to the name, private rooms and alerts.
    reference_count: int
    rejected_line_count: int

    @property
    def is_empty(self) -> bool:
        return not (self.event_count or self.reference_count or self.rejected_line_count)


class _NameUsage(NamedTuple):
    event_count: int = 0
    reference_count: int = 0
    is_irc: bool = True


def find_erasure_scope(db: sqlite3.Connection, community: str, user: str) -> ErasureScope:
    """Return what a `forget` of `user` would erase in `community`, without changing the store."""
    usage = {user: _NameUsage()} | {
        name: _NameUsage(*values)
        for name, *values in db.execute(_SELECT_NAME_USAGE, (community,))
        if _fold_case(name) == _fold_case(user)
    }
    is_nick = usage[user].is_irc and _IRC_NICK.fullmatch(user)
    # Every IRC server folds ASCII letters, which are all that `bytes.lower` changes.
    names = [
        name
        for name in usage
        if name == user
        or (is_nick and usage[name].is_irc and name.encode().lower() == user.encode().lower())
    ]
    return ErasureScope(
        names,
        similar_names=[name for name in usage if name not in names],
        event_count=sum(usage[name].event_count for name in names),
        reference_count=sum(
            usage[name].reference_count + _count_user_alerts(db, community, name) for name in names
        )
        + len(find_private_rooms(db, community, user)),
        rejected_line_count=len(
            {row_id for name in names for row_id in find_user_lines(db, community, name)}
        ),
    )


def _count_user_alerts(db: sqlite3.Connection, community: str, user: str) -> int:
    query = """SELECT count(*) FROM alerts, json_each(alert, '$.users')
        WHERE community = ? AND value = ?"""
    return int(db.execute(query, (community, user)).fetchone()[0])


def _fold_case(name: str) -> str:
    return name.casefold().translate(_RFC1459_LOWERCASE)
