"""Stores the read offset of each followed log, in the `bookmarks` table."""

import math
import sqlite3
import time
import zlib
from datetime import date
from pathlib import Path
from typing import NamedTuple


class FileOffset(NamedTuple):
    """The first `length` bytes of a log have been read, and have the CRC-32 `checksum`.

    `origin` is the log's path before any rotation. `checksum` identifies it under another path.
    """

    origin: Path
    length: int = 0
    checksum: int = 0

    def advance_over(self, block: bytes) -> FileOffset:
        """Return the offset after `block`, the log's next bytes, has been read."""
        return FileOffset(self.origin, self.length + len(block), zlib.crc32(block, self.checksum))


class FileOffsetTable:
    """Reads and writes `FileOffset` rows. Each write is its own transaction."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def list_candidates(self, path: Path, size: int) -> list[tuple[int, FileOffset, date | None]]:
        """Return `(row_id, offset, first_day)` of each log that `path` may continue.

        Its origin's name is a prefix of `path.name`, and its offset is at most `size` bytes. The
        highest offset comes first.
        """
        origins = [str(path.parent / path.name[: end + 1]) for end in range(len(path.name))]
        rows = self._db.execute(
            f"""SELECT bookmark, origin, length, checksum, first_day FROM bookmarks
            WHERE origin IN ({", ".join("?" * len(origins))})
                AND length <= ? AND (length OR origin = ?)
            ORDER BY length DESC""",
            (*origins, size, str(path)),
        )
        return [
            (row_id, FileOffset(Path(origin), length, checksum), day and date.fromisoformat(day))
            for row_id, origin, length, checksum, day in rows
        ]

    def load_first_opened_s(self, origin: Path) -> float:
        """Return when a log at `origin` was first opened, or infinity if none was."""
        query = "SELECT min(opened) FROM bookmarks WHERE origin = ?"
        return self._db.execute(query, (str(origin),)).fetchone()[0] or math.inf

    def insert_offset(self, origin: Path, first_day: date | None) -> int:
        """Insert offset 0 for a new log at `origin`, and return its row id."""
        with self._db:
            (row_id,) = self._db.execute(
                """INSERT INTO bookmarks (origin, opened, first_day) VALUES (?, ?, ?)
                RETURNING bookmark""",
                (str(origin), time.time(), first_day and first_day.isoformat()),
            ).fetchone()
        return int(row_id)

    def update_offset(self, row_id: int, offset: FileOffset) -> None:
        with self._db:
            self._db.execute(
                "UPDATE bookmarks SET length = ?, checksum = ? WHERE bookmark = ?",
                (offset.length, offset.checksum, row_id),
            )
