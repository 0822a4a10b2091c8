"""Filters out the duplicate and stale results that workers send after a crash or a stall."""

import sqlite3
from collections.abc import Iterable, Sequence

from models.core.lru import put_newest
from models.core.results import AcceptedEvent, Alert, Post, Result, View
from streams.store.alerts import load_alert_revision
from streams.store.deduplication import filter_new_results
from streams.store.writer import ResultWriter

_MAX_TRACKED_VIEWS = 200_000
_EVENT_RESULT_TYPES = Post, AcceptedEvent


class StaleViewFilter:
    """Drops a view that a worker made at an earlier position than one already recorded."""

    def __init__(self, forget_positions: dict[int, int]) -> None:
        # By partition. A view from before a `forget` could restore the erased user's data.
        self.forget_positions = forget_positions
        self._positions: dict[tuple[str, type, str], int] = {}

    def filter_results(
        self, results: Iterable[Result], partition: int, position: int
    ) -> list[Result]:
        """Return `results` without stale views. They come from `partition` at offset `position`."""
        kept_results = []
        for result in results:
            if isinstance(result, View) and not self._accept_view(result, partition, position):
                continue
            if type(result) is AcceptedEvent and result.event.kind == "forget":
                previous_position = self.forget_positions.get(partition, 0)
                self.forget_positions[partition] = max(previous_position, position)
            kept_results.append(result)
        return kept_results

    def _accept_view(self, view: View, partition: int, position: int) -> bool:
        """Record `position` for `view` and return True, unless a later view or `forget` exists."""
        key = view.community, type(view), view.key
        if position < max(self._positions.get(key, 0), self.forget_positions.get(partition, 0)):
            return False
        put_newest(self._positions, key, position, _MAX_TRACKED_VIEWS)
        return True


def filter_duplicate_results(
    results: Sequence[Result], db: sqlite3.Connection, writer: ResultWriter
) -> list[Result]:
    """Return `results` without the events and alert revisions that are duplicates.

    A duplicate is already in `db`, or occurs earlier in `results`.
    """
    event_results = [result for result in results if isinstance(result, _EVENT_RESULT_TYPES)]
    new_event_results = iter(filter_new_results(db, writer.rooms, event_results))
    revisions: dict[tuple[str, str], int] = {}
    new_results: list[Result] = []
    for result in results:
        if isinstance(result, _EVENT_RESULT_TYPES) and next(new_event_results) is None:
            continue
        if isinstance(result, Alert):
            key = result.community, result.id
            if result.revision <= revisions.setdefault(key, load_alert_revision(db, *key)):
                continue
            revisions[key] = result.revision
        new_results.append(result)
    return new_results
