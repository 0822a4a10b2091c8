"""Stores the latest input lines that could not be parsed, and counts all of them."""

import sqlite3
import zlib
from collections.abc import Sequence

from streams.core.rejected import RejectedLine

MAX_LINE_COUNT = 10_000
MAX_LINE_BYTES = 16_000
MAX_TOTAL_BYTES = 8_000_000
_MAX_SOURCE_CHARS = _MAX_CAUSE_CHARS = 500

_INSERT_LINE = """
    INSERT OR IGNORE INTO rejected (rowid, source, line_number, cause, line, checksum, received)
    SELECT ?1, ?2, ?3, ?4, ?5, ?6, unixepoch()
    WHERE NOT EXISTS (SELECT 1 FROM erased_lines WHERE checksum = ?6)"""
_EVICT_OLDEST = """
    DELETE FROM rejected WHERE rowid < (
        SELECT min(id) FROM (
            SELECT id, sum(size) OVER (ORDER BY id DESC) AS total_size FROM (
                SELECT rowid AS id, length(CAST(source || cause || line AS BLOB)) AS size
                FROM rejected ORDER BY rowid DESC LIMIT :max_count
            )
        ) WHERE total_size <= :max_bytes
    )"""


def insert_rejected_lines(
    db: sqlite3.Connection, lines: Sequence[RejectedLine], max_count: int = MAX_LINE_COUNT
) -> list[RejectedLine]:
    """Insert `lines` in the caller's transaction, and return those that were not stored before.

    Lines before the last `max_count` would be evicted immediately, so they are only counted.
    """
    if not lines:
        return []
    new_lines, candidates = list(lines[:-max_count]), lines[-max_count:]
    (first_id,) = db.execute("SELECT coalesce(max(rowid), 0) + 1 FROM rejected").fetchone()
    db.executemany(
        _INSERT_LINE,
        ((row_id, *_make_row(line)) for row_id, line in enumerate(candidates, first_id)),
    )
    rows = db.execute("SELECT rowid FROM rejected WHERE rowid >= ? ORDER BY rowid", (first_id,))
    new_lines += [candidates[row_id - first_id] for (row_id,) in rows]
    if new_lines:
        db.execute("UPDATE rejected_total SET line_count = line_count + ?", (len(new_lines),))
        db.execute(_EVICT_OLDEST, {"max_count": max_count, "max_bytes": MAX_TOTAL_BYTES})
    return new_lines


def has_deleted_lines(db: sqlite3.Connection) -> bool:
    """Return whether any line was deleted. An evicted one stays in free pages until a vacuum."""
    (stored_count,) = db.execute("SELECT count(*) FROM rejected").fetchone()
    return bool(stored_count < count_rejected_lines(db))


def count_rejected_lines(db: sqlite3.Connection) -> int:
    """Return the number of lines ever rejected, including those no longer stored."""
    return int(db.execute("SELECT line_count FROM rejected_total").fetchone()[0])


def _make_row(line: RejectedLine) -> tuple[str, int, str, str, int]:
    """Return the column values for `line`, with no text if it exceeds `MAX_LINE_BYTES`.

    A truncated line could lack its author's name, and `forget` could then not find it.
    """
    source, cause, data = (
        text.encode(errors="backslashreplace")
        for text in (line.source[-_MAX_SOURCE_CHARS:], line.cause[:_MAX_CAUSE_CHARS], line.line)
    )
    text = data.decode() if len(data) <= MAX_LINE_BYTES else ""
    return source.decode(), line.line_number, cause.decode(), text, zlib.crc32(data)
