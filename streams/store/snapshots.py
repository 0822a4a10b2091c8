"""Stores the latest snapshot of each community, with the log position that it covers."""

import sqlite3

import cramjam


def save_snapshot(db: sqlite3.Connection, community: str, seq: int, snapshot: bytes) -> None:
    """Store `snapshot`, the state of `community` after event `seq`, in the caller's transaction."""
    # Preallocated arrays are mostly zeros, and the WAL makes SQLite write every byte twice.
    compressed = memoryview(cramjam.snappy.compress_raw(snapshot))
    db.execute("INSERT OR REPLACE INTO snapshots VALUES (?, ?, ?)", (community, seq, compressed))


def load_snapshot(db: sqlite3.Connection, community: str) -> tuple[int, bytes | None]:
    """Return `(seq, snapshot)` of `community`, or `(0, None)` if it has none.

    If decompression fails, `snapshot` is empty, so its checksum validation fails.
    """
    query = "SELECT seq, snapshot FROM snapshots WHERE community = ?"
    seq, compressed = db.execute(query, (community,)).fetchone() or (0, None)
    try:
        return seq, None if compressed is None else bytes(cramjam.snappy.decompress_raw(compressed))
    except cramjam.DecompressionError:
        return seq, b""


def list_communities_to_recover(db: sqlite3.Connection) -> list[str]:
    """Return the communities that have events after their snapshot."""
    rows = db.execute(
        "SELECT DISTINCT community FROM rooms LEFT JOIN snapshots USING (community)"
        " WHERE last_seq > coalesce(seq, 0)"
    )
    return [community for (community,) in rows]
