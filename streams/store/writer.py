"""Writes results to the store. Writes are idempotent."""

import sqlite3
from collections.abc import Iterable, Sequence

import msgspec

from models.core.events import Event
from models.core.processed_events import ProcessedEvents, pack_results
from models.core.results import DECISION_FIELDS, AcceptedEvent, Alert, Result, View
from models.timelines.view import RecentTimeline
from streams.core.serialization import encode_json_text
from streams.store.bulk import write_rows
from streams.store.deduplication import filter_new_events
from streams.store.erasure import apply_forgets
from streams.store.event_log import append_events, load_last_seq
from streams.store.rooms import RoomIds

_UPSERT_ALERTS = """
    INSERT INTO alerts (community, id, revision, opened, alert) {values}
    ON CONFLICT DO UPDATE SET
        revision = excluded.revision, opened = excluded.opened, alert = excluded.alert
    WHERE excluded.revision > revision"""


class _ResultSegment(msgspec.Struct):
    """Consecutive results, grouped by table. No other result follows a `forget` among them."""

    event_batches: list[ProcessedEvents] = []
    alerts: list[Alert] = []
    views: list[View] = []
    forgets: list[Event] = []


class ResultWriter:
    """Writes results in the caller's transaction, so that its position can commit with them."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.rooms = RoomIds(db)

    def load_last_seq(self) -> int:
        """Return the `seq` of the last event in the log, or 0."""
        return load_last_seq(self._db)

    def filter_new_events(self, events: Sequence[Event]) -> list[Event]:
        """Return the first copy of each of `events` that is not in the log."""
        return filter_new_events(self._db, self.rooms, events)

    def write_results(self, results: Iterable[Result]) -> None:
        """Store `results`. A `forget` erases matching earlier results, and no later ones."""
        segment = _ResultSegment()
        for result in pack_results(results):
            if segment.forgets and not isinstance(result, AcceptedEvent):
                self._insert_segment(segment)
                segment = _ResultSegment()
            if isinstance(result, ProcessedEvents):
                segment.event_batches.append(result)
            elif isinstance(result, AcceptedEvent):
                segment.event_batches.append(_pack_forget(result.event))
                segment.forgets.append(result.event)
            elif isinstance(result, Alert):
                segment.alerts.append(result)
            elif isinstance(result, View) and not isinstance(result, RecentTimeline):
                segment.views.append(result)
        self._insert_segment(segment)

    def _insert_segment(self, segment: _ResultSegment) -> None:
        if segment.event_batches:
            append_events(self._db, self.rooms, segment.event_batches)
        alert_rows = [
            (
                alert.community,
                alert.id,
                alert.revision,
                alert.opened.timestamp(),
                encode_json_text(alert),
            )
            for alert in segment.alerts
        ]
        write_rows(self._db, _UPSERT_ALERTS, alert_rows)
        view_rows = [
            (view.community, view.__struct_config__.tag, view.key, encode_json_text(view))
            for view in segment.views
        ]
        write_rows(self._db, "INSERT OR REPLACE INTO views {values}", view_rows)
        if segment.forgets:
            apply_forgets(self._db, segment.forgets)


def _pack_forget(forget: Event) -> ProcessedEvents:
    decisions = [[None] for _ in DECISION_FIELDS]
    return ProcessedEvents(forget.community, [forget], [forget.ts.timestamp()], decisions)
