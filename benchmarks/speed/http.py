"""Benchmarks of HTTP ingestion. `serve` responds to a request after it has stored the results."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path

import aiohttp
import numpy as np

from benchmarks.speed.cli_runner import measure_command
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
from models.core.events import Event, encode_events
from streams.web.ingest import CONTENT_TYPE
from tests.support.processes import ServiceProcess, run_service

_IDLE_DURATION_S = 15
# Views and the first scheduled analyses are still pending just after the last post.
_IDLE_DELAY_S = 15


def benchmark_throughput(context: BenchmarkContext) -> None:
    """Print the throughput for each log, with one request in flight at a time."""

    def measure_row(log: Path) -> tuple[object, ...]:
        events = read_distinct_events(log)
        bodies = [encode_events(chunk) for chunk in split_into_chunks(events, BACKLOG_BATCH_SIZE)]
        with _run_pinned_server(context) as service:
            pid, post_count = service.process.pid, count_posts(events)
            start_s, start_cpu_s = time.perf_counter(), get_cpu_s(pid)
            for body in bodies:
                status, response = service.post_events(body)
                if status != HTTPStatus.OK:
                    raise RuntimeError(f"serve returned status {status}, expected 200: {response}")
            posts_per_s = post_count / (time.perf_counter() - start_s)
            cpu_us_per_post = 1e6 * (get_cpu_s(pid) - start_cpu_s) / post_count
            return log.name, round(posts_per_s), round(cpu_us_per_post), get_peak_mb(pid)

    measure_command("replay", context.get_sparse_forum_log())  # Warms the kernel cache.
    headers = "Input", "Posts a second>", "CPU µs a post>", "Peak MB>"
    print_table(headers, map(measure_row, context.get_all_logs()))


def benchmark_latency(context: BenchmarkContext) -> None:
    """Print the latencies for each live workload, and the CPU usage of an idle server."""

    def measure_workload(posts: list[Event], workload: Workload) -> tuple[np.ndarray, ResourceCost]:
        with _run_pinned_server(context) as service:
            pid = service.process.pid
            start_cpu_s = get_cpu_s(pid)
            latencies_s = send_workload(service, posts, workload)
            cpu_us_per_post = 1e6 * (get_cpu_s(pid) - start_cpu_s) / len(posts)
            return latencies_s, ResourceCost(cpu_us_per_post, get_peak_mb(pid))

    measure_command("replay", context.get_sparse_forum_log())  # Warms the kernel cache.
    print_latencies(context, measure_workload)
    with _run_pinned_server(context) as service:
        service.post_events(encode_events(context.load_real_posts(BACKLOG_BATCH_SIZE)))
        time.sleep(context.scale_size(_IDLE_DELAY_S))
        start_cpu_s, idle_s = (
            get_cpu_s(service.process.pid),
            context.scale_size(_IDLE_DURATION_S),
        )
        time.sleep(idle_s)
        cpu_utilization = (get_cpu_s(service.process.pid) - start_cpu_s) / idle_s
    print(f"An idle `serve` uses {cpu_utilization:.1%} of a core.\n")


def send_workload(service: ServiceProcess, posts: list[Event], workload: Workload) -> np.ndarray:
    """Send `posts` at the rate of `workload`, and return each post's latency in seconds.

    The load is open-loop: latency counts from a request's scheduled time, and no request waits
    for an earlier one.
    """
    batches = list(split_into_chunks(posts, workload.batch_size))
    offsets_s = workload.get_send_offsets_s(len(posts))[:: workload.batch_size]
    bodies = list(map(encode_events, batches))
    latencies_s = asyncio.run(_send_requests(service.address, bodies, offsets_s))
    return np.repeat(latencies_s, list(map(len, batches)))


async def _send_requests(address: str, bodies: list[bytes], offsets_s: np.ndarray) -> list[float]:
    """POST `bodies[i]` at `offsets_s[i]` from now, retrying on 429, and return the latencies."""
    async with aiohttp.ClientSession(address, headers={"Content-Type": CONTENT_TYPE}) as session:

        async def send_request(body: bytes, scheduled_s: float) -> float:
            while True:
                async with session.post("/api/events", data=body) as response:
                    if response.status != HTTPStatus.TOO_MANY_REQUESTS:
                        response.raise_for_status()
                        return time.perf_counter() - scheduled_s
                await asyncio.sleep(float(response.headers["Retry-After"]))

        tasks = []
        for body, scheduled_s in zip(bodies, time.perf_counter() + offsets_s, strict=True):
            await asyncio.sleep(scheduled_s - time.perf_counter())
            tasks.append(asyncio.create_task(send_request(body, scheduled_s)))
        return await asyncio.gather(*tasks)


@contextmanager
def _run_pinned_server(context: BenchmarkContext) -> Iterator[ServiceProcess]:
    with run_service(context.create_directory(), "serve") as service:
        pin_to_core(service.process.pid)
        yield service
