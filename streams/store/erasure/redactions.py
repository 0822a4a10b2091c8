"""Finds and erases a user's room names and thread titles, which other users' events repeat."""

import sqlite3
from collections.abc import Iterator

from models.core.events import Event
from models.core.redactions import (
    REPLY_PREFIX,
    Redactions,
    hash_thread,
    hash_title,
    make_room_pseudonym,
)
from streams.store.alerts import list_community_alerts, update_alert
from streams.store.event_log import select_events, update_extras
from streams.store.posts import select_posts
from streams.store.rooms import IN_COMMUNITY, list_room_rows

# `extra` is compact JSON, in which a string cannot contain this unescaped.
_HAS_TITLE = """instr(extra, '"title":')"""


def find_digests(db: sqlite3.Connection, community: str, user: str) -> list[str]:
    """Return the digests of the private rooms named after `user`, and of their thread titles."""
    digests = set(map(make_room_pseudonym, find_private_rooms(db, community, user)))
    query = """SELECT room FROM rooms WHERE community = ?
        AND room IN (SELECT room FROM events WHERE user = ? AND kind = 'post')"""
    for (room_id,) in db.execute(query, (community, user)).fetchall():
        digests.update(_find_title_digests(db, room_id, user))
    return sorted(digests)


def find_private_rooms(db: sqlite3.Connection, community: str, user: str) -> list[str]:
    """Return the rooms named after the id or a display name of `user`, with one other party."""
    rows = db.execute(
        f"SELECT DISTINCT extra ->> 'name' FROM events WHERE user = :user AND +{IN_COMMUNITY}",
        {"user": user, "community": community},
    )
    names = {user, *(name for (name,) in rows if name)}
    # The Telegram reader appends the chat's id, which is the user's, if two chats share a name.
    names |= {f"{name} {user.removeprefix('user')}" for name in names}
    folded_names = {name.casefold() for name in names}
    rooms = list_room_rows(db, community)
    query = "SELECT DISTINCT user FROM events WHERE room = ? AND user != '' LIMIT 3"
    return [
        room
        for room_id, room in rooms
        if room.casefold() in folded_names
        and len({author for (author,) in db.execute(query, (room_id,))} - {user}) <= 1
    ]


def load_digests(db: sqlite3.Connection, community: str) -> list[str]:
    rows = db.execute("SELECT digest FROM redactions WHERE community = ?", (community,))
    return [digest for (digest,) in rows]


def apply_redactions(db: sqlite3.Connection, community: str, redactions: Redactions) -> None:
    """Store `redactions`, and apply them to the rooms, events, alerts and views of `community`."""
    if not redactions.digests:
        return
    rows = [(community, digest) for digest in redactions.digests]
    db.executemany("INSERT OR IGNORE INTO redactions VALUES (?, ?)", rows)
    rooms = list_room_rows(db, community)
    for room_id, room in rooms:
        _redact_titles(db, room_id, redactions)
        if (pseudonym := make_room_pseudonym(room)) in redactions.digests:
            db.execute("UPDATE OR IGNORE rooms SET name = ? WHERE room = ?", (pseudonym, room_id))
    _redact_alerts(db, community, redactions)
    _delete_views(db, community, redactions)


def _find_title_digests(db: sqlite3.Connection, room_id: int, user: str) -> Iterator[str]:
    """Yield the digest of each thread title that `user` wrote in the room `room_id`."""
    authors: dict[str, str | None] = {}
    for result in select_posts(db, f"AND room = ? AND {_HAS_TITLE} ORDER BY ts, seq", (room_id,)):
        post, conversation = result.event, result.conversation
        if not post.title:
            continue
        digest = hash_title(post)
        if digest not in authors:
            authors[digest] = _find_title_author(db, room_id, post, conversation)
        if authors[digest] == user:
            yield digest
            if not post.thread:
                # The topic model indexes a post without a thread by its conversation.
                yield hash_thread(post.room, conversation)


def _find_title_author(
    db: sqlite3.Connection, room_id: int, first_post: Event, conversation: str
) -> str | None:
    """Return who wrote the title that `first_post` is the earliest to carry, or None if unknown."""
    if first_post.thread:
        query = "SELECT user, extra ->> 'thread' FROM events WHERE room = ? AND id = ?"
        # A thread that branches from an ordinary post has that post's id.
        author, thread = db.execute(query, (room_id, first_post.thread)).fetchone() or ("", None)
        if author and not thread:
            return str(author)
        root = db.execute(query, (room_id, conversation)).fetchone()
        if root and not root[0]:
            return None  # The thread's first post is erased, so `first_post` is a reply.
    is_reply = first_post.reply_to or REPLY_PREFIX.match(first_post.title or "")
    return None if is_reply else first_post.user


def _redact_titles(db: sqlite3.Connection, room_id: int, redactions: Redactions) -> None:
    rows = select_events(db, f"room = :room AND {_HAS_TITLE}", {"room": room_id})
    redacted_events = {
        seq: redacted
        for seq, event in rows
        if (redacted := redactions.redact_event(event)).title != event.title
    }
    update_extras(db, redacted_events)


def _redact_alerts(db: sqlite3.Connection, community: str, redactions: Redactions) -> None:
    for alert in list_community_alerts(db, community):
        alert.rooms = list(map(redactions.redact_room, alert.rooms))
        redactions.redact_evidence(alert.evidence)
        update_alert(db, alert)


def _delete_views(db: sqlite3.Connection, community: str, redactions: Redactions) -> None:
    """Delete the views that name a redacted room, in `room` or as a key of a `rooms` object."""
    rows = db.execute(
        """SELECT views.rowid, iif(node.path LIKE '%.rooms', node.key, node.atom)
        FROM views, json_tree(view) AS node
        WHERE community = ? AND (node.fullkey = '$.room' OR node.path LIKE '%.rooms')""",
        (community,),
    )
    row_ids = {(row_id,) for row_id, room in rows if redactions.has_room(room)}
    db.executemany("DELETE FROM views WHERE rowid = ?", row_ids)
