"""Queues the operator's events in the `inbox` table, for the process that holds the writer lock."""

import sqlite3
from collections.abc import Callable

from models.core.events import Event, decode_stored_event
from streams.core.serialization import encode_json_text


def enqueue_event(db: sqlite3.Connection, event: Event) -> None:
    """Append `event` to the queue. It needs an id, since a crash may get it submitted twice."""
    with db:
        db.execute("INSERT INTO inbox (event) VALUES (?)", (encode_json_text(event),))


def submit_queued_events(db: sqlite3.Connection, submit: Callable[[list[Event]], None]) -> None:
    """Pass the queued events to `submit`, and delete them once it returns."""
    if rows := db.execute("SELECT seq, event FROM inbox ORDER BY seq").fetchall():
        submit([decode_stored_event(document) for _, document in rows])
        with db:
            db.execute("DELETE FROM inbox WHERE seq <= ?", (rows[-1][0],))
