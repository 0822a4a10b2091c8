"""Runs the monitor in this process, with the store as its log.

Events and their results commit together. A snapshot commits later, with the community's views
and its log position. After a crash the log is replayed from that position, and results that are
already stored are not overwritten.
"""

import logging
import sqlite3
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

from models.core.events import Event
from models.core.results import Result
from streams.core.protocols import ResultListener
from streams.core.rejected import RejectedLine
from streams.monitor.community import WITH_STORE
from streams.monitor.identity import assign_missing_ids, may_share_ids
from streams.monitor.monitor import Monitor
from streams.monitor.scheduling import VIEW_INTERVAL_S, Clock, ViewScheduler
from streams.monitor.snapshot import UnusableSnapshotError
from streams.runtime.checkpointing import (
    DEFAULT_CHECKPOINT_LIMITS,
    CheckpointLimits,
    CheckpointPolicy,
)
from streams.runtime.maintenance import StoreMaintenance
from streams.runtime.precompile import precompile_kernels
from streams.runtime.settings import RuntimeSettings
from streams.store import snapshots
from streams.store.erasure.redactions import load_digests
from streams.store.event_log import iter_event_batches
from streams.store.rejected import insert_rejected_lines
from streams.store.writer import ResultWriter

# Bounds the size of the WAL, and of the views in one transaction.
_SNAPSHOTS_PER_COMMIT = 20

log = logging.getLogger(__name__)


class _Commit(NamedTuple):
    """What one transaction stores."""

    results: list[Result]
    # `(community, snapshot)` pairs that include `results`.
    snapshots: list[tuple[str, bytes]]


class EmbeddedRuntime:
    """The `Runtime` that runs the monitor in this process.

    Only the calling thread uses `db`. A background thread runs the monitor on at most one batch,
    while the caller writes the previous batch and reads the next. SQLite and the kernels release
    the GIL.
    """

    def __init__(
        self,
        db: sqlite3.Connection,
        settings: RuntimeSettings,
        listeners: Sequence[ResultListener] = (),
        clock: Clock = time.monotonic,
        limits: CheckpointLimits = DEFAULT_CHECKPOINT_LIMITS,
        view_interval_s: float = VIEW_INTERVAL_S,
    ) -> None:
        """Restore each community in `db` that has events after its snapshot."""
        monitor = Monitor(settings, mode=WITH_STORE)
        self._db = db
        self._writer = ResultWriter(db)
        self._listeners = listeners
        self._policy = CheckpointPolicy(monitor, self._restore_communities, clock, limits)
        self._view_scheduler = ViewScheduler(monitor, clock, view_interval_s)
        self._maintenance = StoreMaintenance(db, settings.store, self.submit)
        self._executor = ThreadPoolExecutor(1, "monitor")
        # The job on the background thread, and its events, which the store does not have yet.
        self._pending_commit: Future[_Commit] | None = None
        self._pending_events: Sequence[Event] = ()
        self._restore_communities(snapshots.list_communities_to_recover(db))

    def submit(self, events: Sequence[Event], *, wait: bool = True) -> None:
        """Process those of `events` that are not yet stored, and commit them with their results.

        Without `wait`, return while they are processed. The next call commits them.
        """
        assign_missing_ids(events, self._writer.load_last_seq() + len(self._pending_events) + 1)
        if wait or may_share_ids(self._pending_events, events):
            self._write_commit(self._wait_for_monitor())
        new_events = self._writer.filter_new_events(events)
        previous_commit = self._wait_for_monitor()
        if previous_commit and previous_commit.snapshots:
            # It may have evicted a community that `new_events` reopens.
            self._write_commit(previous_commit)
            previous_commit = None
        self._policy.reopen_communities({event.community: None for event in new_events})
        if wait:
            self._write_commit(self._prepare_commit(self._policy.process_events(new_events)))
            return
        self._pending_events = new_events
        self._pending_commit = self._executor.submit(self._process_with_due_tasks, new_events)
        self._write_commit(previous_commit)

    def reject(self, lines: Sequence[RejectedLine]) -> None:
        """Store the rejected `lines`, and notify the listeners."""
        with self._db:
            insert_rejected_lines(self._db, lines)
        for listener in self._listeners:
            listener.on_rejected(lines)

    def run_due_tasks(self) -> None:
        """Run due maintenance, refresh due views, and save at most one due snapshot."""
        self._maintenance.run_due_tasks()
        # A batch on the background thread runs the monitor's tasks itself.
        if not self._pending_commit:
            self._write_commit(self._process_with_due_tasks([]))

    def flush_state(self) -> None:
        """Run all maintenance, and save every community that has unsaved changes."""
        self.submit([])
        self._maintenance.run_final_tasks()
        previous_commit = None
        while names := self._policy.list_unsaved_communities(_SNAPSHOTS_PER_COMMIT):
            next_commit = self._executor.submit(self._prepare_commit, [], names)
            self._write_commit(previous_commit)
            previous_commit = next_commit.result()
        self._write_commit(previous_commit)

    def get_snapshot_age_s(self) -> float:
        """Return the age of the oldest unsaved change, or 0. It is thread-safe."""
        return self._policy.get_snapshot_age_s()

    def _restore_communities(self, names: Sequence[str]) -> None:
        """Open each of `names` from its snapshot, and replay its later events from the log."""
        for name in names:
            seq, snapshot = snapshots.load_snapshot(self._db, name)
            try:
                community = self._policy.open_community(name, snapshot)
            except UnusableSnapshotError as error:
                log.warning("%s Rebuilding it from the log.", error)
                seq, community = 0, self._policy.open_community(name)
            community.redactions.add_digests(load_digests(self._db, name))
            for events in iter_event_batches(self._db, name, seq):
                community.process_events(events)
                self._policy.mark_changed([name])

    def _wait_for_monitor(self) -> _Commit | None:
        """Wait for the background job, and return its commit, or None if there is no job."""
        future, self._pending_commit, self._pending_events = self._pending_commit, None, ()
        return future.result() if future else None

    def _process_with_due_tasks(self, events: Sequence[Event]) -> _Commit:
        """Process `events`, refresh the due views, and take at most one due snapshot."""
        results = self._policy.process_events(events) + self._view_scheduler.refresh_due_views()
        due_count = int(self._policy.is_checkpoint_due())
        return self._prepare_commit(results, self._policy.list_unsaved_communities(due_count))

    def _prepare_commit(self, results: list[Result], names_to_save: Sequence[str] = ()) -> _Commit:
        """Add the views and snapshots of `names_to_save` and of urgent communities to `results`."""
        names = list(dict.fromkeys((*self._policy.list_urgent_communities(), *names_to_save)))
        if not names:
            return _Commit(results, [])
        checkpoint = self._policy.begin_checkpoint(names)
        return _Commit([*results, *checkpoint.views], list(checkpoint.snapshots))

    def _write_commit(self, commit: _Commit | None) -> None:
        """Store `commit` in one transaction, and notify the listeners."""
        if commit is None or not (commit.results or commit.snapshots):
            return
        with self._db:
            self._writer.write_results(commit.results)
            for name, snapshot in commit.snapshots:
                snapshots.save_snapshot(self._db, name, self._writer.load_last_seq(), snapshot)
        if commit.snapshots:
            self._policy.end_checkpoint()
        for listener in self._listeners:
            listener.on_results(commit.results)


@contextmanager
def open_embedded_runtime(
    db: sqlite3.Connection,
    settings: RuntimeSettings,
    listeners: Sequence[ResultListener] = (),
    view_interval_s: float = VIEW_INTERVAL_S,
) -> Iterator[EmbeddedRuntime]:
    """Yield a runtime on `db`, and save its state if the block exits normally.

    After an exception the state may be ahead of the log, so it is discarded.
    """
    precompile_kernels()
    runtime = EmbeddedRuntime(db, settings, listeners, view_interval_s=view_interval_s)
    yield runtime
    runtime.flush_state()
