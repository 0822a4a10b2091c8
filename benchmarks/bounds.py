"""Show that memory and time per event stay bounded when users, words and rooms are unbounded.

python -m benchmarks.bounds --events 20000000
"""

import os
import random
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

import typer

from benchmarks.tables import print_table
from benchmarks.usage import get_peak_mb
from models.core.events import Event
from streams.app.settings import Settings
from streams.core.batching import iter_batches
from streams.runtime.embedded import open_embedded_runtime
from streams.store.database import open_store_exclusive

_START_TIME = datetime(2026, 1, 1, tzinfo=UTC)
_DIGITS_TO_LETTERS = str.maketrans("0123456789", "aeioubdklm")
_REPORT_COUNT = 10


def main(events: int = 20_000_000) -> None:
    """Print the peak memory and CPU time at intervals while processing synthetic events."""
    rows = _measure_usage(_generate_events(events), events)
    print_table(["Events>", "Peak MB>", "CPU seconds>"], rows)


def _generate_events(event_count: int) -> Iterator[Event]:
    """Yield `event_count` posts, with a new word per post, user per 5 posts and room per 1,000."""
    rng = random.Random(0)
    for index in range(event_count):
        words = (f"w{max(0, index - int(rng.expovariate(0.01)))}" for _ in range(6))
        yield Event(
            id=str(index),
            ts=_START_TIME + timedelta(seconds=index / 3),
            room=f"#{index // 1000 + rng.randrange(2)}",
            user=f"u{index // 5 + rng.randrange(20)}",
            text=" ".join(words).translate(_DIGITS_TO_LETTERS),
        )


def _measure_usage(events: Iterable[Event], event_count: int) -> Iterator[tuple[int, int, int]]:
    """Run `events` through the embedded runtime and a store.

    Yield (events processed, peak RSS in MB, CPU seconds) at `_REPORT_COUNT` equal intervals.
    """
    processed_count, reported_count = 0, 0
    with (
        tempfile.TemporaryDirectory() as data_directory,
        open_store_exclusive(Path(data_directory)) as db,
        open_embedded_runtime(db, Settings()) as runtime,
    ):
        for batch in iter_batches(events, None, threading.Event()):
            runtime.submit(batch)
            runtime.run_due_tasks()
            processed_count += len(batch)
            if (due_count := processed_count * _REPORT_COUNT // event_count) > reported_count:
                reported_count = due_count
                yield processed_count, get_peak_mb(os.getpid()), round(time.process_time())


if __name__ == "__main__":
    typer.run(main)
