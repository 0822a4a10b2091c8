"""Sorts exports, which may be newest first or grouped by room, in bounded memory."""

import heapq
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain
from operator import attrgetter
from typing import IO

import msgspec

from models.core.events import Event
from streams.core.batching import estimate_event_bytes, split_batches

_MAX_RUN_EVENTS = 50_000
_MAX_RUN_BYTES = 64 * 2**20
_PAGE_EVENTS = 20

_get_timestamp = attrgetter("ts")
_decode_page = msgspec.msgpack.Decoder(list[Event]).decode


def sort_by_time(events: Iterable[Event], max_run_events: int = _MAX_RUN_EVENTS) -> Iterator[Event]:
    """Yield `events` by timestamp, using an external merge sort.

    Input that exceeds one run (`max_run_events` or `_MAX_RUN_BYTES`) is spilled to an anonymous
    temporary file.
    """
    batches = split_batches(events, estimate_event_bytes, max_run_events, _MAX_RUN_BYTES)
    sorted_runs = map(_sort_run, batches)
    first_run, second_run = next(sorted_runs, []), next(sorted_runs, [])
    if not second_run:
        yield from first_run
        return
    with tempfile.TemporaryFile() as spill_file:
        runs = []
        for run in chain((first_run, second_run), sorted_runs):
            start_offset = spill_file.tell()
            _write_run(run, spill_file)
            runs.append((run[0].ts, _read_run(spill_file, start_offset, spill_file.tell())))
            run.clear()
        runs.sort(key=lambda run: run[0])
        yield from heapq.merge(*(run for _, run in runs), key=_get_timestamp)


def _sort_run(run: list[Event]) -> list[Event]:
    # In a newest-first export, events with equal timestamps are in reverse order too.
    if run[0].ts > run[-1].ts and run == sorted(run, key=_get_timestamp, reverse=True):
        run.reverse()
    else:
        run.sort(key=_get_timestamp)
    return run


def _write_run(run: list[Event], spill_file: IO[bytes]) -> None:
    """Append `run` to `spill_file` as length-prefixed MessagePack pages."""
    for index in range(0, len(run), _PAGE_EVENTS):
        page = msgspec.msgpack.encode(run[index : index + _PAGE_EVENTS])
        spill_file.write(len(page).to_bytes(4) + page)


def _read_run(spill_file: IO[bytes], offset: int, end_offset: int) -> Iterator[Event]:
    """Yield the events of the pages from `offset` to `end_offset`, loading one page at a time."""
    while offset < end_offset:
        spill_file.seek(offset)
        size = int.from_bytes(spill_file.read(4))
        offset += 4 + size
        yield from _decode_page(spill_file.read(size))
