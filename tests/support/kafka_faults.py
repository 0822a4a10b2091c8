"""Send events through Kafka while injecting faults, and compare the store with a fault-free run's.

The broker, the workers and the recorder are real processes. Each fault is injected while a chunk of
the events is in flight. A second producer adds one event per 100, with no record key and no id.
"""

import heapq
import random
import signal
import sqlite3
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice, zip_longest
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import msgspec

from models.core.events import Event, encode_event
from simulator.chat import ChatParameters, generate_events
from streams.app.settings import Settings
from streams.runtime.embedded import open_embedded_runtime
from streams.runtime.kafka.checkpoint_store import CheckpointStore
from streams.runtime.kafka.publisher import open_publisher
from streams.runtime.kafka.topics import KafkaTopic, get_retained_offsets
from streams.store.database import open_store, open_store_exclusive
from streams.store.event_rows import DECISION_COLUMNS, EVENT_COLUMNS
from tests.support.kafka_harness import Broker, KafkaHarness, WorkerProcess, find_free_ports
from tests.support.processes import wait_until

_COMMUNITY_COUNT = 8
# The minimum that a broker accepts by default (`group.min.session.timeout.ms`).
_SESSION_TIMEOUT_S = 6
_MAX_WORKERS = 3
_BATCH_SIZE = 200
_EVENTS_PER_UNKEYED_EVENT = 100
# The community of the unkeyed events. Their order is undefined, so only their count is compared.
_UNKEYED = "unkeyed"

_EVENTS_QUERY = f"""
    SELECT {EVENT_COLUMNS}, {DECISION_COLUMNS}
    FROM events JOIN rooms USING (room) WHERE community != '{_UNKEYED}' ORDER BY community, seq"""
_ALERTS_QUERY = f"""
    SELECT community, id, alert FROM alerts WHERE community != '{_UNKEYED}' ORDER BY 1, 2"""
_VIEWS_QUERY = f"SELECT * FROM views WHERE community != '{_UNKEYED}' ORDER BY 1, 2, 3"


class RowComparison(NamedTuple):
    row_count: int
    mismatch_count: int


class FaultReport(NamedTuple):
    fault_counts: Counter[str]
    comparisons: dict[str, RowComparison]
    duplicate_alerts: int
    # Seconds from partition assignment to consumption: the maximum over the run, and for a new
    # worker that is assigned all partitions at the end.
    max_takeover_s: float
    full_takeover_s: float


class FaultInjector:
    """Injects faults, and replaces processes so that a recorder and at least one worker run."""

    def __init__(
        self, broker: Broker, harness: KafkaHarness, data_directory: Path, rng: random.Random
    ) -> None:
        self._broker = broker
        self._harness = harness
        self._data_directory = data_directory
        self._rng = rng
        self.workers = [harness.start_worker(), harness.start_worker()]
        self.recorder = harness.start_recorder(data_directory)
        self.fault_actions = [
            self.kill_worker,
            self.suspend_worker,
            self.add_worker,
            self.remove_worker,
            self.kill_recorder,
            self.restart_broker,
        ]

    def is_ready(self) -> bool:
        """Return whether the recorder is listening and every worker has partitions."""
        return self.recorder.has_logged("http://") and all(
            worker.get_partitions() for worker in self.workers
        )

    def kill_worker(self) -> None:
        self._pop_random_worker().kill()

    def suspend_worker(self) -> None:
        """Suspend a worker beyond `_SESSION_TIMEOUT_S`, so that its partitions are reassigned."""
        process = self._rng.choice(self.workers).process
        process.send_signal(signal.SIGSTOP)
        time.sleep(_SESSION_TIMEOUT_S * self._rng.uniform(1.2, 2.5))
        process.send_signal(signal.SIGCONT)

    def add_worker(self) -> None:
        if len(self.workers) == _MAX_WORKERS:
            self.kill_worker()
        self.workers.append(self._harness.start_worker())

    def remove_worker(self) -> None:
        self._pop_random_worker().stop()

    def kill_recorder(self) -> None:
        self.recorder.kill()
        self.recorder = self._harness.start_recorder(self._data_directory)

    def restart_broker(self) -> None:
        """Stop the broker with SIGTERM or SIGKILL, and start it again."""
        self._rng.choice([self._broker.child.process.terminate, self._broker.child.kill])()
        self._broker.child.process.wait()
        self._broker.start()

    def _pop_random_worker(self) -> WorkerProcess:
        """Remove a random worker from `workers`, and start another if fewer than two remain."""
        worker = self.workers.pop(self._rng.randrange(len(self.workers)))
        if len(self.workers) < 2:
            self.workers.append(self._harness.start_worker())
        return worker


def run_with_faults(directory: Path, event_count: int, fault_count: int, seed: int) -> FaultReport:
    """Process `event_count` events on Kafka with `fault_count` faults, and check the results.

    The reference is an embedded run on the same events. All files are created in `directory`.
    """
    events = _simulate_events(event_count, seed)
    expected_directory, actual_directory = directory / "expected", directory / "actual"
    with (
        open_store_exclusive(expected_directory) as db,
        open_embedded_runtime(db, Settings()) as runtime,
    ):
        for start in range(0, len(events), 4_000):
            runtime.submit(events[start : start + 4_000])
    with (
        Broker(directory, find_free_ports(1)[0]) as broker,
        KafkaHarness(broker.address, directory, session_timeout_s=_SESSION_TIMEOUT_S) as harness,
    ):
        rng = random.Random(seed)
        injector = FaultInjector(broker, harness, actual_directory, rng)
        wait_until(injector.is_ready)
        with open_store(actual_directory) as db, open_store(expected_directory) as expected_db:
            fault_counts, unkeyed_count = _send_with_faults(
                harness, injector, db, events, fault_count, rng
            )
            _drain_topics(harness, injector, db)
            duplicate_alerts, alerts_comparison = _check_alerts_topic(harness, expected_db)
            comparisons = {
                "Events, with what was decided": _compare_rows(expected_db, db, _EVENTS_QUERY),
                "Alerts": _compare_rows(expected_db, db, _ALERTS_QUERY),
                "Views": _compare_rows(expected_db, db, _VIEWS_QUERY),
                "Events with no key or id": RowComparison(
                    unkeyed_count, abs(_count_unkeyed_events(db) - unkeyed_count)
                ),
                "Alerts in the alerts topic": alerts_comparison,
            }
        new_worker = harness.start_worker()
        wait_until(new_worker.get_partitions)
        workers = [child for child in harness.children if isinstance(child, WorkerProcess)]
        max_takeover_s = max(
            takeover_s for worker in workers for takeover_s in worker.get_takeover_times_s()
        )
        (full_takeover_s,) = new_worker.get_takeover_times_s()
        return FaultReport(
            fault_counts, comparisons, duplicate_alerts, max_takeover_s, full_takeover_s
        )


def _simulate_events(event_count: int, seed: int) -> list[Event]:
    """Return the first `event_count` events of `_COMMUNITY_COUNT` chats, merged by timestamp."""
    communities = (
        ChatParameters(
            seed=seed + index, community=f"guild-{index}", posts=None, incidents_per_hour=10
        )
        for index in range(_COMMUNITY_COUNT)
    )
    streams = [(event for event, _ in generate_events(parameters)) for parameters in communities]
    return list(islice(heapq.merge(*streams, key=attrgetter("ts")), event_count))


def _send_with_faults(
    harness: KafkaHarness,
    injector: FaultInjector,
    db: sqlite3.Connection,
    events: list[Event],
    fault_count: int,
    rng: random.Random,
) -> tuple[Counter[str], int]:
    """Send `events` in `fault_count` chunks, and inject one fault during each chunk.

    Return the fault counts by kind, and the number of unkeyed events sent.
    """
    actions = injector.fault_actions
    schedule = [actions[index % len(actions)] for index in range(fault_count)]
    rng.shuffle(schedule)
    producer, unkeyed_count = harness.create_producer(), 0
    with (
        open_publisher(harness.address, harness.settings.kafka) as publisher,
        ThreadPoolExecutor() as pool,
    ):

        def send_chunk(chunk: list[Event]) -> int:
            futures = []
            for start in range(0, len(chunk), _BATCH_SIZE):
                batch = chunk[start : start + _BATCH_SIZE]
                publisher.submit(batch)
                for event in batch[::_EVENTS_PER_UNKEYED_EVENT]:
                    value = encode_event(msgspec.structs.replace(event, id="", community=_UNKEYED))
                    futures.append(producer.send(harness.topics.events.name, value))
                # Sending the chunk takes about 1 s, so that the fault overlaps it.
                time.sleep(len(batch) / len(chunk))
            return len([future.get() for future in futures])

        for index, inject_fault in enumerate(schedule):
            start = len(events) * index // fault_count
            end = len(events) * (index + 1) // fault_count
            send_future = pool.submit(send_chunk, events[start:end])
            time.sleep(rng.uniform(0.1, 1))
            print(f"{index + 1}: {inject_fault.__name__}", file=sys.stderr)
            inject_fault()
            unkeyed_count += send_future.result()
            # Wait only for earlier chunks, so the next fault may overlap this chunk's processing.
            _wait_for_events(injector, db, start)
    _wait_for_events(injector, db, len(events) + unkeyed_count)
    return Counter(action.__name__.replace("_", " ") for action in schedule), unkeyed_count


def _wait_for_events(injector: FaultInjector, db: sqlite3.Connection, event_count: int) -> None:
    """Wait until all processes are ready and `db` holds at least `event_count` events."""
    query = "SELECT coalesce(max(seq), 0) FROM events"
    wait_until(lambda: injector.is_ready() and db.execute(query).fetchone()[0] >= event_count)


def _drain_topics(harness: KafkaHarness, injector: FaultInjector, db: sqlite3.Connection) -> None:
    """Stop the workers once all events are checkpointed, and the recorder once `db` is complete.

    This lets the workers finish any reprocessing and publish their final views.
    """
    partitions, workers = range(harness.topics.events.partition_count), injector.workers
    with closing(harness.cluster.create_consumer()) as consumer:

        def sum_end_offsets(topic: KafkaTopic) -> int:
            return sum(
                get_retained_offsets(consumer, topic, partition).stop
                for partition in range(topic.partition_count)
            )

        def get_checkpointed_offset(partition: int) -> int:
            checkpoint = CheckpointStore(harness.topics.snapshots, partition).load_checkpoint(
                consumer
            )
            assert checkpoint is not None, f"Partition {partition} has no checkpoint."
            return checkpoint.position.next_offset

        # A worker writes a checkpoint when it stops, and the next worker resumes from it.
        while True:
            for worker in workers:
                worker.stop()
            checkpointed_count = sum(map(get_checkpointed_offset, partitions))
            if checkpointed_count == sum_end_offsets(harness.topics.events):
                break
            workers = [harness.start_worker()]
            wait_until(workers[0].get_partitions)
            time.sleep(_SESSION_TIMEOUT_S)
        result_count = sum_end_offsets(harness.topics.results)
    query = "SELECT total(next_offset) FROM kafka_offsets WHERE topic_id = ?"
    topic_id = harness.topics.results.id
    wait_until(lambda: db.execute(query, (topic_id,)).fetchone()[0] == result_count)
    injector.recorder.stop()


def _compare_rows(
    expected_db: sqlite3.Connection, actual_db: sqlite3.Connection, query: str
) -> RowComparison:
    """Run `query` on both stores, and compare the rows pairwise."""
    row_pairs = zip_longest(expected_db.execute(query), actual_db.execute(query))
    match_counts = Counter(expected == actual for expected, actual in row_pairs)
    return RowComparison(match_counts.total(), match_counts[False])


def _count_unkeyed_events(db: sqlite3.Connection) -> int:
    query = "SELECT count(*) FROM events JOIN rooms USING (room) WHERE community = ?"
    return db.execute(query, (_UNKEYED,)).fetchone()[0]


def _check_alerts_topic(
    harness: KafkaHarness, expected_db: sqlite3.Connection
) -> tuple[int, RowComparison]:
    """Return the number of duplicates in the alerts topic, and its comparison with `expected_db`.

    An alert is a mismatch if only one side has it, or if two copies of one revision differ.
    """
    expected_keys = {
        (community, alert_id) for community, alert_id, _ in expected_db.execute(_ALERTS_QUERY)
    }
    alerts = [
        alert
        for alert in harness.read_json_lines(harness.topics.alerts)
        if alert["community"] != _UNKEYED
    ]
    first_copies: dict[tuple[str, str, int], dict] = {}
    mismatched_keys = expected_keys ^ {(alert["community"], alert["id"]) for alert in alerts}
    for alert in alerts:
        key = alert["community"], alert["id"]
        if first_copies.setdefault((*key, alert["revision"]), alert) != alert:
            mismatched_keys.add(key)
    return len(alerts) - len(first_copies), RowComparison(len(expected_keys), len(mismatched_keys))
