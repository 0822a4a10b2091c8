"""Stores the recorder's offset in each Kafka partition."""

import sqlite3
from typing import NamedTuple


class StoredOffset(NamedTuple):
    topic_id: str
    partition: int
    next_offset: int
    # The offset in the events topic after the last `forget`. An earlier view may name that user.
    forget_position: int


def list_offsets(db: sqlite3.Connection) -> list[StoredOffset]:
    """Return every partition's row. The list is empty unless this store records from Kafka."""
    rows = db.execute("SELECT topic_id, partition, next_offset, forget_position FROM kafka_offsets")
    return list(map(StoredOffset._make, rows))


def save_offset(db: sqlite3.Connection, offset: StoredOffset) -> None:
    """Store `offset` in the caller's transaction."""
    db.execute("INSERT OR REPLACE INTO kafka_offsets VALUES (?, ?, ?, ?)", offset)
