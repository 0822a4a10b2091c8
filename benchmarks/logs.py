"""Read and group the events of a benchmark's input logs."""

import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from models.core.events import Event
from streams.readers.logs import MergedLogs
from streams.readers.options import ReadOptions


def read_events(*paths: Path) -> list[Event]:
    """Read `paths` with the default options, printing the readers' warnings to stderr."""
    return list(MergedLogs(list(paths), ReadOptions(), lambda line: print(line, file=sys.stderr)))


def group_by_community(events: Iterable[Event]) -> dict[str, list[Event]]:
    events_by_community = defaultdict(list)
    for event in events:
        events_by_community[event.community].append(event)
    return events_by_community
