"""Reads any mix of files, directories and archives as one event stream, merged by time."""

import heapq
import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import chain, islice, tee
from pathlib import Path

from models.core.events import Event
from streams.core.errors import UserError
from streams.core.rejected import RejectCallback, RejectedLine
from streams.readers import registry
from streams.readers.archives import list_contained_files
from streams.readers.context import ReadContext
from streams.readers.detection import is_metadata_file
from streams.readers.errors import UnreadableFileError
from streams.readers.files import LogFile
from streams.readers.ids import ContentIdGenerator
from streams.readers.options import ReadOptions
from streams.readers.pipes import open_log_file
from streams.readers.relays import unwrap_relayed_post
from streams.readers.rereading import RereadMatcher
from streams.store.stored_lines import StoredLines

log = logging.getLogger(__name__)

# Beyond this many files, a reader is released after the probe and restarted during the merge.
_MAX_SUSPENDED_READERS = 16
# The probe reads all of a short file, such as a forum thread, so its events may stay buffered.
_SHORT_LOG_EVENTS, _MAX_BUFFERED_EVENTS = 64, 50_000
_MAX_LOGGED_SKIPS = 5
# A file with this many rejected lines before its first event is in another format.
_MAX_LEADING_REJECTIONS = 100_000


class _NoEventsError(Exception):
    """A log is valid and has no events, such as the log of a day without activity."""


class MergedLogs:
    """A single-use iterable of the events in `paths`, merged by timestamp.

    The constructor raises if a path is missing or unreadable, or if there are no events.
    """

    def __init__(
        self, paths: Sequence[Path], options: ReadOptions, on_reject: RejectCallback
    ) -> None:
        self._options = options
        self._on_reject = on_reject
        self._cache: dict[object, object] = {}
        self._logs: list[_ProbedLog] = []
        self._buffered_event_count = 0
        self._file_sizes: list[int | None] = []
        for path in dict.fromkeys(paths):
            files = list_contained_files(path, options.encoding)
            if files is None:
                self._add_file(open_log_file(path, options.encoding))
            else:
                self._add_directory(path, files)
        if not self._logs:
            raise UserError(f"There are no events in {', '.join(map(str, paths))}.")

    def __iter__(self) -> Iterator[Event]:
        return self.read_events()

    def read_events(self, stored_lines: StoredLines | None = None) -> Iterator[Event]:
        """Return the merged events. A line that is in `stored_lines` keeps its stored id."""
        streams = [
            (probed_log.first_timestamp, probed_log.read_events(stored_lines))
            for probed_log in self._logs
        ]
        return streams[0][1] if len(streams) == 1 else _merge_streams(streams)

    def get_progress(self) -> float | None:
        """Return the fraction of the input that has been read, or None if its size is unknown."""
        if None in self._file_sizes:
            return None
        read_bytes = sum(
            probed_log.file.position for probed_log in self._logs if probed_log.has_started
        )
        return min(1.0, read_bytes / sum(filter(None, self._file_sizes)))

    def _add_file(self, file: LogFile) -> None:
        context = ReadContext(file, self._options, self._on_reject, self._cache)
        try:
            probed_log = _ProbedLog(context, registry.load_reader(context))
        except _NoEventsError:
            return
        if len(self._logs) >= _MAX_SUSPENDED_READERS:
            self._buffered_event_count += probed_log.release_reader(
                self._buffered_event_count < _MAX_BUFFERED_EVENTS
            )
        self._logs.append(probed_log)
        self._file_sizes.append(file.get_size())

    def _add_directory(self, directory: Path, files: list[LogFile]) -> None:
        """Add the readable `files` of `directory`, and log a warning for the others."""
        initial_log_count, errors = len(self._logs), []
        for file in files:
            if is_metadata_file(file):
                continue
            try:
                self._add_file(file)
            except UnreadableFileError as error:
                errors.append(error)
        for skip_error in errors[:_MAX_LOGGED_SKIPS]:
            log.warning("Skipped: %s", skip_error, extra={"hint": skip_error.hint})
        if len(errors) > _MAX_LOGGED_SKIPS:
            log.warning("Skipped %d more files in %s.", len(errors) - _MAX_LOGGED_SKIPS, directory)
        if len(self._logs) == initial_log_count:
            raise UserError(f"{directory} contains no log with a readable event.")


class _ProbedLog:
    """A file that has been read up to its first event, to validate it and to order the merge."""

    def __init__(self, context: ReadContext, reader: registry.Reader) -> None:
        self.file = context.file
        self.has_started = False
        self._context, self._reader = context, reader
        self._on_reject, context.on_reject = context.on_reject, self._defer_rejection
        self._deferred_rejections: list[RejectedLine] = []
        remaining_events = reader(context)
        first_event = next(remaining_events, None)
        if first_event is None:
            raise self._create_unreadable_error() if self._deferred_rejections else _NoEventsError()
        self.first_timestamp: datetime = first_event.ts
        self._events: Iterator[Event] | None = chain([first_event], remaining_events)

    def release_reader(self, can_buffer_events: bool) -> int:
        """Free the reader and its buffers, and return the number of events that stay in memory.

        A short log's events stay if `can_buffer_events`. A pipe keeps its reader.
        """
        if not (self.file.is_rereadable and self._events):
            return 0
        with suppress(UserError):  # The restarted reader raises it again.
            leading_events = list(
                islice(self._events, _SHORT_LOG_EVENTS if can_buffer_events else 0)
            )
            if 0 < len(leading_events) < _SHORT_LOG_EVENTS and not self._deferred_rejections:
                self._events = iter(leading_events)
                return len(leading_events)
        self._events, self._deferred_rejections = None, []
        return 0

    def read_events(self, stored_lines: StoredLines | None) -> Iterator[Event]:
        """Yield the file's events, with ids assigned and relayed posts unwrapped."""
        self.has_started = True
        self._context.on_reject = self._on_reject
        for rejected in self._deferred_rejections:
            self._on_reject(rejected)
        events = self._events or self._reader(self._context)
        self._events = None
        self._deferred_rejections = []
        id_generator, relays = ContentIdGenerator(), self._context.options.relays
        matcher = None
        try:
            if stored_lines and not stored_lines.is_empty:
                matcher = RereadMatcher(self.file.name, self._context.options, stored_lines)
                (events,) = tee(events, 1)
                matcher.reject_shifted_log(tee(events, 1)[0])
            for event in events:
                if not event.id:
                    event.id = id_generator.generate_id(event)
                    if matcher:
                        matcher.match_event(event)
                if relays:
                    unwrap_relayed_post(event, relays)
                yield event
        except UnreadableFileError as error:
            self._context.reject_line(0, error, "")

    def _defer_rejection(self, rejected: RejectedLine) -> None:
        """Buffer `rejected` until `read_events`, so that a restart does not report it twice."""
        self._deferred_rejections.append(rejected)
        if len(self._deferred_rejections) > _MAX_LEADING_REJECTIONS:
            raise self._create_unreadable_error()

    def _create_unreadable_error(self) -> UnreadableFileError:
        rejected = self._deferred_rejections[0]
        return UnreadableFileError(
            f"Nothing in {self.file.name} can be read. "
            f"Line {rejected.line_number}: {rejected.cause}.",
            rejected.hint,
        )


def _merge_streams(streams: list[tuple[datetime, Iterator[Event]]]) -> Iterator[Event]:
    """Merge `streams` like `heapq.merge`, starting each only at its first timestamp."""
    heap: list[tuple[datetime, int, Event | None, Iterator[Event]]]
    heap = [
        (first_timestamp, stream_index, None, events)
        for stream_index, (first_timestamp, events) in enumerate(streams)
    ]
    heapq.heapify(heap)
    _, stream_index, event, remaining_events = heapq.heappop(heap)
    while True:
        if event is not None:
            yield event
        if not heap:
            break
        # Logs are often consecutive in time, so this loop avoids most heap operations.
        next_timestamp = heap[0][0]
        for event in remaining_events:
            if event.ts >= next_timestamp:
                _, stream_index, event, remaining_events = heapq.heappushpop(
                    heap, (event.ts, stream_index, event, remaining_events)
                )
                break
            yield event
        else:
            _, stream_index, event, remaining_events = heapq.heappop(heap)
    yield from remaining_events
