"""Stores the running monitor's latest report on the health of its sources."""

import sqlite3
import time
from collections.abc import Sequence

import msgspec

from streams.core.serialization import encode_json_text

# A monitor that has not reported for this long has stalled or exited.
STALL_TIMEOUT_S = 15.0
_NOT_RUNNING_MESSAGE = "the monitor is not running"


class SourceHealth(msgspec.Struct):
    """The state of one source. Only that source's thread modifies it.

    Times are wall-clock times. The field names are JSON keys.
    """

    name: str
    connected: bool = False
    problem: str | None = "starting"
    events: int = 0
    rejected: int = 0
    last_event_s: float | None = None

    def get_last_event_age_s(self) -> float | None:
        return None if self.last_event_s is None else time.time() - self.last_event_s


def save_source_health(
    db: sqlite3.Connection, time_s: float, sources: Sequence[SourceHealth]
) -> None:
    """Replace the stored report with `sources` as of `time_s`."""
    row = time_s, encode_json_text(sources)
    with db:
        db.execute("INSERT OR REPLACE INTO health VALUES (1, ?, ?)", row)


def load_source_health(db: sqlite3.Connection) -> list[SourceHealth]:
    """Return the last reported sources, all disconnected if the report has timed out."""
    row = db.execute("SELECT reported, sources FROM health").fetchone()
    if row is None:
        return []
    reported_s, document = row
    sources = msgspec.json.decode(document, type=list[SourceHealth])
    if time.time() - reported_s > STALL_TIMEOUT_S:
        for source in sources:
            source.connected, source.problem = False, _NOT_RUNNING_MESSAGE
    return sources
