"""Enqueues a command's alerts in the outbox, and sends them from a background thread."""

import asyncio
import logging
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path

import aiohttp
from yarl import URL

from models.core.durations import DAY_S
from streams.core.errors import UserError
from streams.delivery.registry import load_notifier
from streams.delivery.settings import Destination
from streams.delivery.worker import DeliveryTiming, DeliveryWorker
from streams.store.database import open_store
from streams.store.deliveries import Outbox, list_delivery_statuses, subscribe_destinations

log = logging.getLogger(__name__)

_MIN_HISTORY_AGE_S = DAY_S
_DEFAULT_TIMING = DeliveryTiming()


@contextmanager
def deliver_alerts(
    db: sqlite3.Connection,
    data_directory: Path,
    destinations: Mapping[str, Destination],
    *,
    flush: bool = False,
    skip_history: bool = False,
    timing: DeliveryTiming = _DEFAULT_TIMING,
) -> Iterator[None]:
    """Deliver the alerts that `db` writes within this block, and those pending from earlier runs.

    With `flush`, a normal exit waits until all are sent. `skip_history` is for a stream that may
    contain replayed logs: it omits alerts that closed over a day before the block was entered.
    """
    if not destinations:
        yield
        return
    dispatcher = _Dispatcher(data_directory, destinations, timing)
    closes_after_s = time.time() - _MIN_HISTORY_AGE_S if skip_history else None
    with (
        subscribe_destinations(db, destinations, closes_after_s),
        ThreadPoolExecutor(1, "delivery") as executor,
    ):
        dispatcher_future = executor.submit(asyncio.run, dispatcher.run())
        try:
            yield
            if flush:
                dispatcher.flush_requested.set()
                wait([dispatcher_future])
        finally:
            dispatcher.stop_requested.set()
    dispatcher_future.result()
    for status in list_delivery_statuses(db):
        if status.waiting and status.destination in destinations:
            log.info("notify.%s: %s pending for the next run.", status.destination, status.waiting)


class _Dispatcher:
    """Runs one worker for each destination, so that an unresponsive one delays no other."""

    def __init__(
        self, data_directory: Path, destinations: Mapping[str, Destination], timing: DeliveryTiming
    ) -> None:
        self.flush_requested = threading.Event()
        self.stop_requested = threading.Event()
        self._data_directory = data_directory
        self._destinations = destinations
        self._timing = timing
        self._urls = {
            name: _parse_url(name, destination) for name, destination in destinations.items()
        }

    async def run(self) -> None:
        """Run the workers until `stop_requested` is set, or until all have flushed or failed."""
        stop_event = asyncio.Event()
        with open_store(self._data_directory) as db:
            async with aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as session:
                tasks = [
                    asyncio.create_task(self._run_worker(name, db, session, stop_event))
                    for name in self._destinations
                ]
                while not self.stop_requested.is_set() and not all(task.done() for task in tasks):
                    if self.flush_requested.is_set():
                        stop_event.set()
                    await asyncio.sleep(self._timing.poll_interval_s / 4)
                stop_event.set()
                _, running_tasks = await asyncio.wait(
                    tasks, timeout=self._timing.shutdown_timeout_s
                )
                for task in running_tasks:
                    task.cancel()
                await asyncio.wait(tasks)

    async def _run_worker(
        self,
        name: str,
        db: sqlite3.Connection,
        session: aiohttp.ClientSession,
        stop_event: asyncio.Event,
    ) -> None:
        """Deliver to the destination `name` until `stop_event` is set, then flush if requested."""
        destination = self._destinations[name]
        try:
            outbox = Outbox(db, name, destination.update_after_s)
            notifier = load_notifier(destination.service)
            worker = DeliveryWorker(name, notifier, self._urls[name], outbox, self._timing)
            await worker.run(session, stop_event)
            if self.flush_requested.is_set():
                await worker.flush(session)
        except Exception as error:
            # The monitor keeps running. The error's message is omitted, as it may contain the URL.
            log.error("notify.%s stopped on a %s. Alerts stay pending.", name, type(error).__name__)


def _parse_url(name: str, destination: Destination) -> URL:
    """Return the URL of `destination`, or raise a `UserError` that shows only its `name`."""
    invalid_url_error = UserError(f"notify.{name}: the URL is not an http:// or https:// address.")
    try:
        url = URL(destination.resolve_url(name))
    except ValueError:
        raise invalid_url_error from None
    if url.scheme not in ("http", "https") or not url.host:
        raise invalid_url_error
    return url
