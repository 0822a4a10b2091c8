"""Handles broker outages in a running process: logs them, and retries."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kafka.errors import KafkaError, RetriableError

from streams.runtime.kafka.cluster import OUTAGE_TIMEOUT_S, BrokerUnreachableError, KafkaCluster

log = logging.getLogger(__name__)

PROBE_INTERVAL_S = 10
_RETRY_INTERVAL_S = 0.5


def call_with_retry[Value](operation: Callable[[], Value]) -> Value:
    """Return `operation()`, retrying broker errors for `OUTAGE_TIMEOUT_S` as a producer does."""
    deadline_s = time.monotonic() + OUTAGE_TIMEOUT_S
    while True:
        try:
            return operation()
        except BrokerUnreachableError, RetriableError:
            if time.monotonic() >= deadline_s:
                raise
            time.sleep(_RETRY_INTERVAL_S)


@contextmanager
def watch_for_outages(
    cluster: KafkaCluster, probe_interval_s: float = PROBE_INTERVAL_S
) -> Iterator[threading.Event]:
    """Yield an event that is set while `cluster` is unreachable, and log each transition.

    The clients retry silently, so a thread probes the cluster every `probe_interval_s`.
    """
    stop_event, outage_event = threading.Event(), threading.Event()
    threading.Thread(
        target=_probe_cluster,
        args=(cluster, probe_interval_s, outage_event, stop_event),
        daemon=True,
    ).start()
    try:
        yield outage_event
    finally:
        stop_event.set()


def _probe_cluster(
    cluster: KafkaCluster,
    interval_s: float,
    outage_event: threading.Event,
    stop_event: threading.Event,
) -> None:
    while not stop_event.wait(interval_s):
        try:
            cluster.create_admin_client().close()
        except (BrokerUnreachableError, KafkaError) as error:
            if not outage_event.is_set():
                outage_event.set()
                log.warning("%s Retrying.", error)
        else:
            if outage_event.is_set():
                outage_event.clear()
                log.info("Kafka at %s is reachable again.", cluster.address)
