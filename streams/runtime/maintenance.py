"""Periodic tasks of the runtime that locks the store: command queue, retention and vacuum."""

import logging
import sqlite3
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from models.core.durations import DAY_S, HOUR_S
from models.core.events import EXPIRED, IDLE, Event
from streams.runtime.admin_events import make_admin_event, split_event_by_tags
from streams.store import command_queue, erasure
from streams.store.database import describe_store_error
from streams.store.erasure.arrivals import record_arrivals
from streams.store.settings import StoreSettings

# A placeholder, since every event needs a user.
_RETENTION_USER = "(retention)"
# Each retention run rewrites the store's files.
RETENTION_INTERVAL_S = DAY_S
VACUUM_RETRY_INTERVAL_S = 30
_ARRIVALS_INTERVAL_S = HOUR_S

log = logging.getLogger(__name__)


class StoreMaintenance:
    """Runs the periodic tasks on `db`, and passes the resulting events to `submit_events`."""

    def __init__(
        self,
        db: sqlite3.Connection,
        settings: StoreSettings,
        submit_events: Callable[[Sequence[Event]], None],
    ) -> None:
        self._db = db
        self._retention_days = settings.retention_days
        self._submit_events = submit_events
        self._retention_due_s = 0.0
        self._arrivals_due_s = 0.0
        self._vacuum_due_s = 0.0

    def run_due_tasks(self) -> None:
        """Run the tasks that are due. A failed vacuum is logged and retried later."""
        self._apply_due_changes()
        if time.monotonic() < self._vacuum_due_s:
            return
        try:
            erasure.vacuum_store(self._db)
        except sqlite3.OperationalError as error:
            # A vacuum needs space for a copy of the store. Recording events needs far less.
            self._vacuum_due_s = time.monotonic() + VACUUM_RETRY_INTERVAL_S
            log.warning("Erased data is still in the files. %s", describe_store_error(error))

    def run_final_tasks(self) -> None:
        """Run every task now, since a replay may have added expired events after the last run."""
        self._retention_due_s = self._arrivals_due_s = 0.0
        self._apply_due_changes()
        erasure.vacuum_store(self._db)

    def _apply_due_changes(self) -> None:
        """Submit the queued commands, then record arrivals and apply retention if each is due."""
        command_queue.submit_queued_events(self._db, self._submit_events)
        now_s = time.time()
        if now_s >= self._arrivals_due_s:
            self._arrivals_due_s = now_s + _ARRIVALS_INTERVAL_S
            record_arrivals(self._db, now_s)
        if self._retention_days and now_s >= self._retention_due_s:
            self._retention_due_s = now_s + RETENTION_INTERVAL_S
            self._erase_expired_data(now_s - self._retention_days * DAY_S)

    def _erase_expired_data(self, cutoff_s: float) -> None:
        """Erase the data that is older than `cutoff_s`, from both the models and the store."""
        # Commit any batch in progress, whose authors are not idle.
        self._submit_events([])
        idle_users = erasure.list_expired_users(self._db, cutoff_s)
        events = [
            make_admin_event(community, user, "forget", IDLE) for community, user in idle_users
        ]
        for community, expiry in erasure.find_expiries(self._db, cutoff_s).items():
            forget_event = make_admin_event(community, _RETENTION_USER, "forget", EXPIRED)
            forget_event.ts = datetime.fromtimestamp(cutoff_s, UTC)
            events += split_event_by_tags(forget_event, sorted(expiry.timestamps))
        self._submit_events(events)
        with self._db:
            erasure.erase_expired_data(self._db, cutoff_s)
