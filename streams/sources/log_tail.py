"""Tails a log file, or a directory of them, across rotation and restarts.

A log is identified by its content, since rotation renames it, or copies and then truncates it. A
file resumes from a bookmark if its name starts with that log's, as `tea.log.1` does with `tea.log`,
and it begins with the same bytes that were read. A bookmark advances once its events are durable.
"""

import logging
import os
import sqlite3
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path
from typing import NamedTuple

from models.core.lru import put_newest
from streams.core.errors import Hint, UserError
from streams.readers.errors import UnreadableFileError
from streams.readers.options import ReadOptions
from streams.sources.base import Source, SourceContext, SourceSink
from streams.sources.tail_reader import TailReader, matches_bookmark
from streams.store.database import open_store
from streams.store.file_offsets import FileOffset, FileOffsetTable
from streams.store.stored_lines import StoredLines

log = logging.getLogger(__name__)

_MIN_POLL_INTERVAL_S = 0.1
# The poll interval is this multiple of a scan's CPU time, so a large directory costs 1% of a core.
_POLL_TO_SCAN_RATIO = 100
_MAX_CACHED_READERS = 500
_ARCHIVE_SUFFIXES = frozenset({".bz2", ".gz", ".xz", ".zip", ".zst"})
_TAIL_BYTES = 256

# A file's modification time in nanoseconds, size and inode. Any write or rotation changes one.
type _FileSignature = tuple[int, int, int]


def build_log_sources(paths: Sequence[str], context: SourceContext) -> list[Source]:
    """Return one source for each file or directory in `paths`."""
    return [LogTailSource(Path(path), context.options, context.data_directory) for path in paths]


class LogTailSource:
    """The source for the file or directory at `path`. It keeps its bookmarks in the store."""

    def __init__(self, path: Path, options: ReadOptions, data_directory: Path) -> None:
        self.name = str(path)
        self._path = Path(os.path.normpath(path.absolute()))
        self._options = options
        self._data_directory = data_directory

    def run(self, sink: SourceSink) -> None:
        with open_store(self._data_directory) as db:
            poller = _LogPoller(
                self._path, self._options, db, sink, self._data_directory.absolute()
            )
            while not sink.stop_event.is_set():
                scan_time_s = poller.read_changed_files()
                sink.stop_event.wait(max(_MIN_POLL_INTERVAL_S, _POLL_TO_SCAN_RATIO * scan_time_s))


class _CachedReader(NamedTuple):
    """A file's reader, with its byte offset and the `_TAIL_BYTES` that precede that offset."""

    reader: TailReader
    bookmark_id: int
    offset: int
    tail: bytes


class _LogPoller:
    """Detects changed files under `path`, and puts their new events into `sink`."""

    def __init__(
        self,
        path: Path,
        options: ReadOptions,
        db: sqlite3.Connection,
        sink: SourceSink,
        data_directory: Path,
    ) -> None:
        self._path, self._is_directory = path, path.is_dir()
        self._options = options
        self._bookmarks = FileOffsetTable(db)
        self._stored_lines = StoredLines(db, options.timezone)
        self._sink = sink
        self._data_directory = data_directory
        # None until the first scan is complete.
        self._previous_signatures: dict[Path, _FileSignature] | None = None
        self._cached_readers: dict[Path, _CachedReader] = {}
        self._errors: dict[Path, tuple[str, Hint | None]] = {}

    def read_changed_files(self) -> float:
        """Read each changed file, the oldest first, and return the scan's CPU time in seconds."""
        start_s = time.thread_time()
        signatures = self._scan_files()
        scan_time_s = time.thread_time() - start_s
        for path in sorted(signatures, key=signatures.__getitem__):
            is_changed = signatures[path] != (self._previous_signatures or {}).get(path)
            if is_changed and not self._sink.stop_event.is_set():
                try:
                    self._read_file(path)
                    self._errors.pop(path, None)
                except (OSError, UserError) as error:
                    self._cached_readers.pop(path, None)
                    self._record_error(path, error)
        self._previous_signatures = signatures
        self._errors = {path: self._errors[path] for path in self._errors if path in signatures}
        if self._path.exists():
            self._sink.report_status(*next(iter(self._errors.values()), (None, None)))
        else:
            self._sink.report_status("the path no longer exists")
        return scan_time_s

    def _record_error(self, path: Path, error: OSError | UserError) -> None:
        """Mark the source unhealthy, unless `path` is just a non-log file in its directory."""
        hint = error.hint if isinstance(error, UserError) else None
        if path == self._path or not isinstance(error, UnreadableFileError):
            self._errors[path] = str(error), hint
        elif path not in (self._previous_signatures or {}):
            log.warning("Skipped: %s", error, extra={"hint": hint})

    def _scan_files(self) -> dict[Path, _FileSignature]:
        """Return the signature of each non-empty file that may be a log or a rotated copy."""
        if self._is_directory:
            paths = [
                path
                for path in self._path.rglob("[!.]*")
                if not path.is_relative_to(self._data_directory)
            ]
        else:
            siblings = self._path.parent.glob("*")
            paths = [path for path in siblings if path.name.startswith(self._path.name)]
        signatures = {}
        for path in paths:
            try:
                stat = path.stat()
            except FileNotFoundError:
                continue
            if path.is_file() and stat.st_size and path.suffix not in _ARCHIVE_SUFFIXES:
                signatures[path] = stat.st_mtime_ns, stat.st_size, stat.st_ino
        return signatures

    def _read_file(self, path: Path) -> None:
        """Put the unread events of `path` into the sink, advancing its bookmark at each commit."""
        cached = self._cached_readers.get(path)
        if cached and _read_tail(path, cached.offset) == cached.tail:
            reader, bookmark_id = cached.reader, cached.bookmark_id
        elif opened := self._open_reader(path):
            reader, bookmark_id = opened
        else:
            return
        for events, rejected, bookmark in reader.read_new_chunks():
            self._sink.put(events, rejected).result()
            self._bookmarks.update_offset(bookmark_id, bookmark)
            offset = bookmark.length
            cached = _CachedReader(reader, bookmark_id, offset, _read_tail(path, offset))
            put_newest(self._cached_readers, path, cached, _MAX_CACHED_READERS)
            if self._sink.stop_event.is_set():
                return

    def _open_reader(self, path: Path) -> tuple[TailReader, int] | None:
        """Return a reader for `path` and its bookmark's id, or None if there is nothing to read."""
        self._cached_readers.pop(path, None)
        stat = path.stat()
        for bookmark_id, bookmark, first_day in self._bookmarks.list_candidates(path, stat.st_size):
            if matches_bookmark(path, bookmark):
                if bookmark.length == stat.st_size:
                    return None
                return self._create_reader(path, bookmark, first_day), bookmark_id
        origin = path if self._is_directory else self._path
        # A copy that was rotated out before the log was first tailed is left to a replay.
        if path != origin and stat.st_mtime < self._bookmarks.load_first_opened_s(origin):
            return None
        # A file created after the first scan starts today. An older one has to give its date in
        # its name or header.
        is_first_scan = self._previous_signatures is None
        first_day = None if is_first_scan else datetime.now(self._options.timezone).date()
        reader = self._create_reader(path, FileOffset(origin), first_day)
        return reader, self._bookmarks.insert_offset(origin, first_day)

    def _create_reader(
        self, path: Path, bookmark: FileOffset, first_day: date | None
    ) -> TailReader:
        options = replace(self._options, date=first_day or self._options.date)
        return TailReader(path, bookmark, options, self._stored_lines)


def _read_tail(path: Path, offset: int) -> bytes:
    """Return up to `_TAIL_BYTES` of `path` that end at `offset`."""
    with path.open("rb") as file:
        file.seek(max(0, offset - _TAIL_BYTES))
        return file.read(min(offset, _TAIL_BYTES))
