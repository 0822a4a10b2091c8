"""Benchmarks of workers with all models enabled, and of counter baselines, on one real broker.

Every app is measured the same way, externally and on one core. It processes a few posts to finish
its start-up, and is then suspended while a backlog is produced. Its cost is the CPU time of all its
threads, from resuming until it has processed the last post.
"""

import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from statistics import median_low

import numpy as np
from kafka import TopicPartition
from msgspec.structs import replace

from benchmarks.speed.baselines import SCRIPT_DIRECTORY, get_venv_python
from benchmarks.speed.context import BenchmarkContext, count_posts, read_distinct_events
from benchmarks.speed.workloads import (
    BACKLOG_BATCH_SIZE,
    ResourceCost,
    Workload,
    print_latencies,
    split_into_chunks,
)
from benchmarks.tables import print_table
from benchmarks.usage import get_cpu_s, get_peak_mb, pin_to_core
from models.core.events import Event, encode_event
from streams.runtime.kafka.publisher import open_publisher
from streams.runtime.kafka.topics import KafkaTopic, encode_community_key
from streams.store.database import open_store
from streams.store.rooms import list_rooms
from tests.support.kafka_harness import Broker, KafkaHarness, WorkerProcess, find_free_ports
from tests.support.processes import ChildProcess, wait_until

_QUIX_REQUIREMENT = "quixstreams==3.28.2"
# Its dependency rocksdict has no build for Python 3.15.
_QUIX_PYTHON = "python3.14"
_POST_COUNT = 100_000
_WARMUP_EVENT_COUNT = 20
# Long enough that a suspended worker keeps its partitions.
_SESSION_TIMEOUT_S = 300
_RESULT_TIMEOUT_S = 180
_BROKER_WARMUP = Workload(posts_per_s=2_000, batch_size=5, duration_s=20)

type SendFunction = Callable[[KafkaHarness, list[Event]], None]
type HarnessFactory = Callable[..., KafkaHarness]


def benchmark_against_baselines(context: BenchmarkContext) -> None:
    """Print the median cost of each app.

    Runs are interleaved, so that a temporary slowdown of the machine affects all apps.
    """
    posts = context.load_real_posts(context.scale_size(_POST_COUNT))
    with _run_broker(context) as create_harness:
        runs = [
            dict(_measure_apps(context, create_harness, posts)) for _ in range(context.run_count)
        ]
    costs = {name: median_low(run[name] for run in runs) for name in runs[0]}
    baseline_us = costs["Faust counter"].cpu_us_per_post
    print_table(
        ["App", "CPU µs a post>", "Times the Faust counter>", "Peak MB>"],
        (
            (name, f"{cpu_us:.1f}", f"{baseline_us / cpu_us:.1f}", peak_mb)
            for name, (cpu_us, peak_mb) in costs.items()
        ),
    )


def _measure_apps(
    context: BenchmarkContext, create_harness: HarnessFactory, posts: list[Event]
) -> Iterator[tuple[str, ResourceCost]]:
    """Yield the name of each app and its cost on `posts`."""
    for name, python, script in (
        ("Faust counter", sys.executable, "faust_counter.py"),
        (
            "Quix Streams counter",
            get_venv_python(_QUIX_REQUIREMENT, _QUIX_PYTHON),
            "quix_counter.py",
        ),
    ):
        with create_harness() as harness:
            yield name, _measure_counter(harness, [python, SCRIPT_DIRECTORY / script], posts)
    for name, send_events in ("batched", _send_batched), ("single-event", _send_unbatched):
        with create_harness() as harness:
            yield f"A worker, on {name} records", _measure_workers(harness, posts, send_events)
    for name, worker_count in ("One worker with four communities", 1), ("Two workers, two each", 2):
        with create_harness(partitions=2) as harness:
            interleaved_posts = _split_into_four_communities(posts, harness.topics.events)
            yield name, _measure_workers(harness, interleaved_posts, _send_batched, worker_count)
    with create_harness() as harness:
        cost = _measure_recorder(harness, posts, context.create_directory())
        yield "The recorder, `serve --kafka`", cost


def benchmark_throughput(context: BenchmarkContext) -> None:
    """Print one worker's cost with each log as its backlog."""
    with _run_broker(context) as create_harness:

        def measure_row(log: Path) -> tuple[object, ...]:
            with create_harness() as harness:
                cost = _measure_workers(harness, read_distinct_events(log), _send_batched)
            return log.name, f"{cost.cpu_us_per_post:.1f}", cost.peak_mb

        headers = "Input", "CPU µs a post>", "Peak MB>"
        print_table(headers, map(measure_row, context.get_all_logs()))


def benchmark_latency(context: BenchmarkContext) -> None:
    """Print one worker's latencies for each live workload."""
    with _run_broker(context) as create_harness:

        def measure_workload(
            posts: list[Event], workload: Workload
        ) -> tuple[np.ndarray, ResourceCost]:
            with create_harness() as harness:
                pid = _start_workers(harness, 1)[0].process.pid
                pin_to_core(pid)
                start_cpu_s = get_cpu_s(pid)
                latencies_s = _send_workload(harness, posts, workload)
                cpu_us_per_post = 1e6 * (get_cpu_s(pid) - start_cpu_s) / len(posts)
                return latencies_s, ResourceCost(cpu_us_per_post, get_peak_mb(pid))

        # A new broker is slow until the JVM has JIT-compiled it, unlike a production broker.
        warmup_posts = context.load_real_posts(context.scale_size(_BROKER_WARMUP.post_count))
        measure_workload(warmup_posts, _BROKER_WARMUP)
        print_latencies(context, measure_workload)


@contextmanager
def _run_broker(context: BenchmarkContext) -> Iterator[HarnessFactory]:
    """Start a broker, and yield a factory of harnesses that each have new topics on it."""
    with Broker(context.create_directory(), find_free_ports(1)[0]) as broker:
        yield lambda partitions=1: KafkaHarness(
            broker.address,
            context.create_directory(),
            partitions=partitions,
            session_timeout_s=_SESSION_TIMEOUT_S,
        )


def _measure_backlog(
    apps: Sequence[ChildProcess],
    events: list[Event],
    send_events: Callable[[list[Event]], object],
    wait_for_posts: Callable[[int], object],
) -> ResourceCost:
    """Return the cost to `apps` of processing `events` as a backlog, excluding the warm-up.

    `wait_for_posts(n)` must block until `apps` have processed `n` posts in total.
    """
    warmup_events, backlog = events[:_WARMUP_EVENT_COUNT], events[_WARMUP_EVENT_COUNT:]
    send_events(warmup_events)
    wait_for_posts(count_posts(warmup_events))
    pids, post_count = [app.process.pid for app in apps], count_posts(events)
    for core_index, app in enumerate(apps):
        pin_to_core(app.process.pid, core_index)
        app.process.send_signal(signal.SIGSTOP)
    send_events(backlog)
    start_cpu_s = sum(map(get_cpu_s, pids))
    for app in apps:
        app.process.send_signal(signal.SIGCONT)
    wait_for_posts(post_count)
    cpu_s = sum(map(get_cpu_s, pids)) - start_cpu_s
    return ResourceCost(1e6 * cpu_s / count_posts(backlog), max(map(get_peak_mb, pids)))


def _measure_counter(
    harness: KafkaHarness, command: list[object], posts: list[Event]
) -> ResourceCost:
    arguments = harness.address, harness.topics.events.name, _WARMUP_EVENT_COUNT, len(posts)
    counter = harness.start_process([*command, *arguments], "counter")
    return _measure_backlog(
        [counter],
        posts,
        partial(_send_unbatched, harness),
        lambda post_count: wait_until(lambda: counter.has_logged(f"Counted {post_count}.")),
    )


def _measure_workers(
    harness: KafkaHarness, events: list[Event], send_events: SendFunction, worker_count: int = 1
) -> ResourceCost:
    workers = _start_workers(harness, worker_count)
    with closing(_ResultCounter(harness)) as counter:
        return _measure_backlog(
            workers, events, partial(send_events, harness), counter.wait_for_posts
        )


def _measure_recorder(
    harness: KafkaHarness, posts: list[Event], data_directory: Path
) -> ResourceCost:
    """Return the recorder's cost, with a worker's results for `posts` as its backlog."""
    _start_workers(harness, 1)
    recorder = harness.start_recorder(data_directory)
    wait_until(lambda: recorder.has_logged("http://"))
    with closing(_ResultCounter(harness)) as counter, open_store(data_directory) as db:

        def send_events(events: list[Event]) -> None:
            _send_batched(harness, events)
            counter.wait_for_posts(counter.post_count + len(events))

        def wait_for_posts(post_count: int) -> None:
            wait_until(lambda: sum(room.posts for room in list_rooms(db)) == post_count)

        return _measure_backlog([recorder], posts, send_events, wait_for_posts)


def _start_workers(harness: KafkaHarness, worker_count: int) -> list[WorkerProcess]:
    """Start `worker_count` workers, and wait until the partitions are balanced between them."""
    workers = [harness.start_worker() for _ in range(worker_count)]
    partitions_per_worker = harness.topics.events.partition_count // worker_count
    wait_until(
        lambda: all(len(worker.get_partitions()) == partitions_per_worker for worker in workers)
    )
    return workers


def _send_batched(harness: KafkaHarness, events: list[Event]) -> None:
    with open_publisher(harness.address, harness.settings.kafka) as publisher:
        for chunk in split_into_chunks(events, BACKLOG_BATCH_SIZE):
            publisher.submit(chunk)


def _send_unbatched(harness: KafkaHarness, events: list[Event]) -> None:
    """Produce one Kafka record for each of `events`."""
    producer, topic_name = harness.create_producer(linger_ms=20), harness.topics.events.name
    for event in events:
        producer.send(topic_name, encode_event(event), encode_community_key(event.community))
    producer.flush()


def _send_workload(harness: KafkaHarness, posts: list[Event], workload: Workload) -> np.ndarray:
    """Send `posts` at the rate of `workload`, and return each post's latency in seconds.

    Latency counts from the post's scheduled send time until its result is consumed.
    """
    with (
        open_publisher(harness.address, harness.settings.kafka) as publisher,
        closing(_ResultCounter(harness)) as counter,
        ThreadPoolExecutor() as pool,
    ):
        arrivals_future = pool.submit(counter.wait_for_posts, len(posts))
        scheduled_s = time.monotonic() + 1 + workload.get_send_offsets_s(len(posts))
        sent_count = 0
        while sent_count < len(posts):
            time.sleep(max(scheduled_s[sent_count] - time.monotonic(), 0))
            due_count = int(np.searchsorted(scheduled_s, time.monotonic(), "right"))
            publisher.submit(posts[sent_count:due_count])
            sent_count = due_count
        post_counts, arrival_times_s = zip(*arrivals_future.result(), strict=True)
    return np.repeat(arrival_times_s, post_counts) - scheduled_s


def _split_into_four_communities(posts: list[Event], topic: KafkaTopic) -> list[Event]:
    """Assign each quarter of `posts` to a community, and interleave the quarters.

    The community names are selected to distribute evenly over the partitions of `topic`.
    """
    candidate_names = [f"guild-{index}" for index in range(100)]
    names_by_partition = [
        [name for name in candidate_names if topic.get_partition(name) == partition]
        for partition in range(topic.partition_count)
    ]
    communities = [names_by_partition[index % topic.partition_count][index] for index in range(4)]
    quarter_size = len(posts) // 4
    return [
        replace(posts[quarter * quarter_size + index], community=community)
        for index in range(quarter_size)
        for quarter, community in enumerate(communities)
    ]


class _ResultCounter:
    """A consumer that counts the posts in the results topic."""

    def __init__(self, harness: KafkaHarness) -> None:
        self.post_count = 0
        self._harness = harness
        self._consumer = harness.cluster.create_consumer()
        topic = harness.topics.results
        topic_partitions = [
            TopicPartition(topic.name, index) for index in range(topic.partition_count)
        ]
        self._consumer.assign(topic_partitions)
        for topic_partition in topic_partitions:
            self._consumer.seek(topic_partition, 0)

    def wait_for_posts(self, expected_count: int) -> list[tuple[int, float]]:
        """Consume until `post_count` reaches `expected_count`.

        Return the post count and the monotonic arrival time of each record consumed.
        """
        arrivals, deadline_s = [], time.monotonic() + _RESULT_TIMEOUT_S
        while self.post_count < expected_count:
            if time.monotonic() > deadline_s:
                raise TimeoutError(
                    f"Consumed results for {self.post_count:,} posts after {_RESULT_TIMEOUT_S} s,"
                    f" expected {expected_count:,}."
                )
            for child in self._harness.children:
                child.check_running()
            for records in self._consumer.poll(500).values():
                for record in records:
                    record_post_count = record.value.count(b'{"type":"post"')
                    self.post_count += record_post_count
                    arrivals.append((record_post_count, time.monotonic()))
        return arrivals

    def close(self) -> None:
        self._consumer.close()
