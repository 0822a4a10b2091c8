"""Sends one destination's alerts sequentially, within its rate limit and with retries."""

import asyncio
import logging
import math
import sqlite3
import time
from contextlib import suppress
from typing import NamedTuple

import aiohttp
from yarl import URL

from streams.delivery.http_request import RequestOutcome, post_payload
from streams.delivery.payloads import DetailLevel, Notifier
from streams.store.deliveries import Outbox, PendingDelivery

log = logging.getLogger(__name__)

_MAX_BACKOFF_DOUBLINGS = 6
# A flush ends after this many consecutive failures, or if it would have to pause for longer.
_MAX_FLUSH_FAILURES = 3
_MAX_FLUSH_PAUSE_S = 120.0
_RETRY_NOTE = "Alerts stay pending and will be retried."


class DeliveryTiming(NamedTuple):
    """The intervals and timeouts of delivery."""

    poll_interval_s: float = 0.2
    initial_backoff_s: float = 1.0
    request_timeout_s: float = 15
    # A request that is cancelled at shutdown is resent by the next run, perhaps as a duplicate.
    shutdown_timeout_s: float = 2.0


class DeliveryWorker:
    """Posts the deliveries in `outbox` to `url`, the address of the destination `name`."""

    def __init__(
        self, name: str, notifier: Notifier, url: URL, outbox: Outbox, timing: DeliveryTiming
    ) -> None:
        self._name = name
        self._notifier = notifier
        self._url = url
        self._outbox = outbox
        self._timing = timing
        self._next_request_s = outbox.load_paused_until_s()
        self._consecutive_failures = 0
        self._last_error_message: str | None = None
        # By community and id, the level at which to resend each alert that was refused.
        self._retry_detail_levels: dict[tuple[str, str], DetailLevel] = {}

    async def run(self, session: aiohttp.ClientSession, stop_event: asyncio.Event) -> None:
        """Send each delivery when it is due, until `stop_event` is set."""
        while not stop_event.is_set():
            try:
                now_s = time.time()
                is_ready = now_s >= self._next_request_s
                if is_ready and (delivery := self._outbox.get_next_delivery(now_s)):
                    await self._send_delivery(session, delivery)
                    continue
            except sqlite3.OperationalError as error:
                self._apply_backoff()
                self._log_status(f"the store failed: {error}", _RETRY_NOTE)
            with suppress(TimeoutError):
                await asyncio.wait_for(stop_event.wait(), self._timing.poll_interval_s)

    async def flush(self, session: aiohttp.ClientSession) -> None:
        """Send every pending delivery, due or not, unless the destination is unavailable."""
        while self._consecutive_failures < _MAX_FLUSH_FAILURES:
            delivery = self._outbox.get_next_delivery(math.inf)
            pause_s = self._next_request_s - time.time()
            if delivery is None or pause_s > _MAX_FLUSH_PAUSE_S:
                return
            await asyncio.sleep(pause_s)
            await self._send_delivery(session, delivery)

    async def _send_delivery(
        self, session: aiohttp.ClientSession, delivery: PendingDelivery
    ) -> None:
        """Make one request for `delivery`, record its outcome, and schedule the next request."""
        alert, notifier = delivery.alert, self._notifier
        alert_key = alert.community, alert.id
        detail_level = self._retry_detail_levels.pop(alert_key, DetailLevel.FULL)
        payload = notifier.build_payload(alert, delivery.is_update, detail_level)
        outcome, error_message, pause_s = await post_payload(
            session, notifier, self._url, payload, self._timing.request_timeout_s
        )
        now_s = time.time()
        paused_until_s = now_s + max(pause_s, notifier.min_request_interval_s)
        self._next_request_s = paused_until_s
        if outcome is RequestOutcome.REFUSED and detail_level is DetailLevel.ID_ONLY:
            # The payload contained no chat text, so its content cannot be the cause.
            outcome = RequestOutcome.FAILED
        match outcome:
            case RequestOutcome.REFUSED if notifier.has_detail_levels:
                self._retry_detail_levels[alert_key] = DetailLevel(detail_level + 1)
                self._log_status(error_message, f"Alert {alert.id} is resent with less detail.")
            case RequestOutcome.SENT | RequestOutcome.REFUSED:
                is_refused = outcome is RequestOutcome.REFUSED
                self._outbox.mark_delivery_done(alert, now_s, refused=is_refused)
                self._consecutive_failures = 0
                self._log_status(error_message, f"Alert {alert.id} was refused and is not resent.")
            case RequestOutcome.FAILED:
                self._outbox.record_failure(alert)
                self._apply_backoff()
                self._log_status(error_message, _RETRY_NOTE)
            case RequestOutcome.THROTTLED:
                self._retry_detail_levels[alert_key] = detail_level
                self._consecutive_failures += 1
                self._log_status(error_message, "Alerts stay pending until the rate limit resets.")
            case RequestOutcome.GONE:
                self._next_request_s = math.inf
                self._log_status(
                    error_message,
                    "The URL is no longer valid. Alerts stay pending: set a new URL and restart.",
                )
        self._outbox.record_destination_state(error_message, paused_until_s)

    def _apply_backoff(self) -> None:
        """Count a failure, and delay the next request exponentially."""
        doublings = min(self._consecutive_failures, _MAX_BACKOFF_DOUBLINGS)
        backoff_s = self._timing.initial_backoff_s * 2**doublings
        self._next_request_s = max(self._next_request_s, time.time() + backoff_s)
        self._consecutive_failures += 1

    def _log_status(self, error_message: str | None, consequence: str) -> None:
        """Log `error_message` and `consequence`, or a recovery for None, unless it is a repeat."""
        if error_message == self._last_error_message:
            return
        self._last_error_message = error_message
        if error_message:
            log.warning("notify.%s: %s. %s", self._name, error_message, consequence)
        else:
            log.info("notify.%s has recovered.", self._name)
