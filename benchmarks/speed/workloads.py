"""The workloads and the latency table that the HTTP and Kafka benchmarks share."""

import gc
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from benchmarks.speed.context import BenchmarkContext
from benchmarks.tables import print_table
from models.core.events import Event

BACKLOG_BATCH_SIZE = 1_000


class Workload(NamedTuple):
    posts_per_s: int
    batch_size: int
    duration_s: int

    @property
    def post_count(self) -> int:
        return self.posts_per_s * self.duration_s

    def get_send_offsets_s(self, post_count: int) -> np.ndarray:
        """Return the scheduled send times of `post_count` posts, in seconds from the start."""
        return np.arange(post_count) // self.batch_size * self.batch_size / self.posts_per_s


class ResourceCost(NamedTuple):
    cpu_us_per_post: float
    peak_mb: int


LIVE_WORKLOADS = {
    # Long enough to include a snapshot and the start of the scheduled analyses.
    "5,000 posts a second, 50 at a time": Workload(5_000, 50, 40),
    "500 a second, one at a time": Workload(500, 1, 10),
    "A trickle of 5 a second": Workload(5, 1, 10),
}


def split_into_chunks(events: Sequence[Event], size: int) -> Iterator[Sequence[Event]]:
    return (events[start : start + size] for start in range(0, len(events), size))


def print_latencies(
    context: BenchmarkContext,
    measure_workload: Callable[[list[Event], Workload], tuple[np.ndarray, ResourceCost]],
) -> None:
    """Print latency percentiles and resource costs for each of `LIVE_WORKLOADS`.

    `measure_workload` returns each post's latency in seconds, from its scheduled send time.
    """
    max_post_count = max(workload.post_count for workload in LIVE_WORKLOADS.values())
    posts = context.load_real_posts(context.scale_size(max_post_count))

    def measure_row(name: str, workload: Workload) -> tuple[object, ...]:
        now = datetime.now(UTC)
        offsets_s = workload.get_send_offsets_s(context.scale_size(workload.post_count)).tolist()
        live_posts = [
            replace(post, ts=now + timedelta(seconds=offset_s))
            for post, offset_s in zip(posts, offsets_s, strict=False)
        ]
        latencies_s, cost = measure_workload(live_posts, workload)
        percentiles_ms = np.percentile(1000 * latencies_s, [50, 99, 100])
        return name, *map(round, percentiles_ms), round(cost.cpu_us_per_post), cost.peak_mb

    # A garbage collection over `posts` would stall the sender, and count as hubbub's latency.
    gc.disable()
    latency_headers = "Median ms>", "99th percentile ms>", "Longest ms>"
    rows = (measure_row(name, workload) for name, workload in LIVE_WORKLOADS.items())
    print_table(["Load", *latency_headers, "CPU µs a post>", "Peak MB>"], rows)
