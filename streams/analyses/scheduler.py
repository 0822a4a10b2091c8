"""Refreshes analyses in the background of a running monitor.

A thread polls for stale results, and starts one low-priority child process at a time for each
analysis that has some. An idle scheduler therefore holds no memory, and a crash affects only its
own analysis.
"""

import logging
import multiprocessing
import os
import signal
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ctypes import c_int
from pathlib import Path

from streams.analyses.analysis import Analysis
from streams.analyses.settings import AnalysisConfig
from streams.core.errors import UserError
from streams.store.analyses import compute_revision, list_analysis_ages
from streams.store.database import open_store
from streams.store.rooms import list_communities

log = logging.getLogger(__name__)

_POLL_INTERVAL_S = 10.0
_STOP_POLL_INTERVAL_S = 0.1
_MAX_NICENESS = 19


@contextmanager
def run_scheduler(
    data_directory: Path, settings: AnalysisConfig, analyses: Sequence[Analysis]
) -> Iterator[None]:
    """Refresh `analyses`, in order, until the context exits. `data_directory` must hold a store."""
    stop_event = threading.Event()
    scheduler = _Scheduler(data_directory, settings, analyses, stop_event)
    thread = threading.Thread(target=scheduler.run_until_stopped, name="analyses", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        thread.join()


class _Scheduler:
    def __init__(
        self,
        data_directory: Path,
        settings: AnalysisConfig,
        analyses: Sequence[Analysis],
        stop_event: threading.Event,
    ) -> None:
        self._data_directory = data_directory
        self._settings = settings
        self._analyses = analyses
        self._stop_event = stop_event
        # Both are keyed by `(analysis name, community)`.
        self._next_run_s: dict[tuple[str, str], float] = {}
        self._failed_revisions: dict[tuple[str, str], str] = {}

    def run_until_stopped(self) -> None:
        with open_store(self._data_directory) as db:
            while not self._stop_event.is_set():
                try:
                    for analysis in self._analyses:
                        self._refresh_due_communities(db, analysis)
                except (sqlite3.Error, OSError) as error:
                    log.warning("The analyses could not be refreshed: %s", error)
                self._stop_event.wait(min(_POLL_INTERVAL_S, self._settings.analyses.interval_s))

    def _refresh_due_communities(self, db: sqlite3.Connection, analysis: Analysis) -> None:
        """Run `analysis` on each stale community whose `interval_s` has elapsed.

        A failed run is not retried until the community's revision changes.
        """
        name, now_s = analysis.name, time.monotonic()
        due_revisions = {
            community: revision
            for community, revision in _find_stale_communities(db, name).items()
            if self._next_run_s.get((name, community), now_s) <= now_s
            and self._failed_revisions.get((name, community)) != revision
        }
        if not due_revisions:
            return
        pending = list(due_revisions)
        while pending and not self._stop_event.is_set():
            pending = pending[self._run_process(analysis, pending) :]
        for community in due_revisions:
            self._next_run_s[name, community] = (
                time.monotonic() + self._settings.analyses.interval_s
            )
        for community in due_revisions.keys() & _find_stale_communities(db, name):
            self._failed_revisions[name, community] = due_revisions[community]

    def _run_process(self, analysis: Analysis, pending: list[str]) -> int:
        """Run `analysis` on the `pending` communities in a child process.

        Return the number of communities attempted, including the one on which the process died.
        """
        # A fork would inherit the locks of the monitor's threads, and its database connection.
        context = multiprocessing.get_context("spawn")
        current_index = context.RawValue(c_int, 0)
        arguments = analysis, self._data_directory, self._settings, pending, current_index
        process = context.Process(
            target=_refresh_communities, args=arguments, name=f"hubbub {analysis.name}"
        )
        process.start()
        assert process.pid
        # The parent sets the priority, so that it already applies to the child's imports.
        os.setpriority(os.PRIO_PROCESS, process.pid, _MAX_NICENESS)
        while process.is_alive():
            if self._stop_event.wait(_STOP_POLL_INTERVAL_S):
                process.kill()
                process.join()
        if process.exitcode and not self._stop_event.is_set():
            message = "The analysis %s of %s exited with status %d."
            log.warning(message, analysis.name, pending[current_index.value], process.exitcode)
        return int(current_index.value) + 1


def _find_stale_communities(db: sqlite3.Connection, name: str) -> dict[str, str]:
    """Return the revision of each community without a current result of the analysis `name`."""
    up_to_date = {
        age.community for age in list_analysis_ages(db) if age.analysis == name and age.current
    }
    return {
        community: compute_revision(db, community)
        for community in list_communities(db)
        if community not in up_to_date
    }


def _refresh_communities(
    analysis: Analysis,
    data_directory: Path,
    settings: AnalysisConfig,
    pending: list[str],
    current_index: c_int,
) -> None:
    """Refresh each `pending` community, and share its index through `current_index`."""
    # Ctrl-C sends SIGINT to the whole process group, and only the parent handles it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    for current_index.value, community in enumerate(pending):
        try:
            with open_store(data_directory) as db:
                analysis.refresh_result(db, community, settings)
        except UserError:
            # The community lacks the input of this analysis, such as threads or verdicts.
            continue
        except Exception:
            log.exception("The analysis %s of %r failed.", analysis.name, community)


def _exit_with_parent() -> None:
    """Block until the parent process ends, then exit.

    The OS closes the parent's end of the sentinel pipe even after SIGKILL.
    """
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
