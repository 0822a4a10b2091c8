"""Logs the errors of Faust and aiokafka, rate-limited because they recur on every retry."""

import logging
import time
from collections.abc import Iterable

from aiokafka.errors import ConsumerStoppedError

from models.core.lru import put_newest

log = logging.getLogger(__name__)

REPEAT_INTERVAL_S = 60
_MAX_TEMPLATES = 1_000
# Every rebalance can cause these, and committed offsets only show the lag.
_IGNORED_PREFIXES = "OffsetCommit failed before join", "OffsetCommit failed for group %s due to"


class _RateLimitedHandler(logging.Handler):
    """Logs each message template at most once per `REPEAT_INTERVAL_S`, as one warning."""

    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self._logged_at_s: dict[str, float] = {}

    def emit(self, record: logging.LogRecord) -> None:
        template, now_s = str(record.msg), time.monotonic()
        is_duplicate = now_s - self._logged_at_s.get(template, float("-inf")) < REPEAT_INTERVAL_S
        error = record.exc_info[1] if record.exc_info else None
        # Leaving the group stops the consumer, which Faust's fetcher reports as a crash.
        is_shutdown = isinstance(error, ConsumerStoppedError)
        if is_duplicate or is_shutdown or template.startswith(_IGNORED_PREFIXES):
            return
        put_newest(self._logged_at_s, template, now_s, _MAX_TEMPLATES)
        cause = f" ({error!r})" if error else ""
        log.warning("%s: %s%s", record.name, record.getMessage(), cause)


def forward_errors(logger_names: Iterable[str]) -> None:
    """Send the errors of the loggers in `logger_names` to hubbub's log, and drop lower levels."""
    handler = _RateLimitedHandler()
    for name in logger_names:
        logger = logging.getLogger(name)
        logger.setLevel(logging.ERROR)
        logger.handlers, logger.propagate = [handler], False
