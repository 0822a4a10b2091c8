"""Benchmark of each console page's API requests on a large store, under concurrent ingestion."""

import random
import sqlite3
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from urllib.parse import urlencode

import numpy as np
from msgspec.structs import replace

from benchmarks.speed.context import BenchmarkContext
from benchmarks.speed.http import send_workload
from benchmarks.speed.large_store import CHAT_DIMENSIONS, build_large_store
from benchmarks.speed.workloads import Workload
from benchmarks.tables import print_table
from benchmarks.usage import pin_to_core
from models.core.events import Event
from simulator.chat import ChatParameters, generate_events
from streams.store.database import open_store
from tests.support.processes import ServiceProcess, run_service

_STORED_POST_COUNT = 5_000_000
_WORKLOAD = Workload(posts_per_s=5_000, batch_size=500, duration_s=40)
_SAMPLE_COUNT = 400


def benchmark_console(context: BenchmarkContext) -> None:
    """Print the median and 95th percentile latency of each page."""
    directory, rng = context.create_directory(), random.Random(0)
    build_large_store(directory / "store", context.scale_size(_STORED_POST_COUNT))
    with open_store(directory / "store") as db:
        (stored_post_count,) = db.execute("SELECT sum(posts) FROM rooms").fetchone()
        samples = [_sample_page_urls(db, rng) for _ in range(_SAMPLE_COUNT)]
        warmup_post, *posts = _simulate_new_posts(db, context.scale_size(_WORKLOAD.post_count) + 1)
    latencies_ms = defaultdict(list)
    with (
        run_service(directory, "serve", "--data", "store") as service,
        ThreadPoolExecutor() as pool,
    ):
        pin_to_core(service.process.pid)
        send_workload(service, [warmup_post], _WORKLOAD)  # Loads the models.
        start_s = time.monotonic()
        send_future = pool.submit(send_workload, service, posts, _WORKLOAD)
        while not send_future.done():
            for page, urls in rng.choice(samples).items():
                latencies_ms[page].append(_measure_page_ms(service, urls))
        posts_per_s = len(send_future.result()) / (time.monotonic() - start_s)
    print_table(
        ["Page", "Median ms>", "95th percentile ms>"],
        (
            (page, *map(round, np.percentile(page_latencies_ms, [50, 95])))
            for page, page_latencies_ms in latencies_ms.items()
        ),
        f"{stored_post_count:,} posts, and {posts_per_s:,.0f} more a second",
    )


def _sample_page_urls(db: sqlite3.Connection, rng: random.Random) -> dict[str, list[str]]:
    """Return the API URLs that each page requests, for a random post and alert in `db`."""
    (last_seq,) = db.execute("SELECT max(seq) FROM events").fetchone()
    room, post_id, time_s, user, conversation, text = db.execute(
        """SELECT name, id, ts, user, conversation, text FROM events NOT INDEXED
        CROSS JOIN rooms USING (room) WHERE seq <= ? AND kind = 'post' ORDER BY seq DESC""",
        (rng.randint(1_000, last_seq),),
    ).fetchone()
    (alert_id,) = rng.choice(db.execute("SELECT id FROM alerts").fetchall())

    def build_url(path: str, **parameters: object) -> str:
        return f"/api/{path}?{urlencode(parameters)}"

    def build_room_urls(path: str, **parameters: object) -> list[str]:
        return [build_url("rooms"), build_url(path, room=room, **parameters)]

    timestamp = datetime.fromtimestamp(time_s, UTC).isoformat()
    urls_by_page = {
        "Overview": [build_url("overview")],
        "Room, live": build_room_urls("chat"),
        "Room, at a time": build_room_urls("chat", at=timestamp),
        "One conversation": build_room_urls("chat", around=post_id, conversation=conversation),
        "Timing": build_room_urls("timing"),
        "Alerts": [build_url("alerts"), build_url("alert", id=alert_id)],
        "Alerts of an absent kind": [build_url("alerts", kind="watch")],
        "User": [build_url("user", user=user)],
        "Interest groups": [build_url("interests")],
        "Topics": [build_url("topics")],
        "Spammers": [build_url("spammers")],
        "Search": [build_url("search", q=max(text.split(), key=len))],
        "Search for an absent word": [build_url("search", q="übersetzung")],
    }
    return {page: [build_url("communities"), *urls] for page, urls in urls_by_page.items()}


def _simulate_new_posts(db: sqlite3.Connection, post_count: int) -> list[Event]:
    """Simulate `post_count` posts that start after the last event in `db`."""
    (last_time_s,) = db.execute("SELECT max(ts) FROM events").fetchone()
    start = datetime.fromtimestamp(last_time_s + 1, UTC)
    stream = generate_events(ChatParameters(posts=post_count, start=start, **CHAT_DIMENSIONS))
    # The store already has the simulator's ids, and would drop these posts as duplicates.
    return [replace(event, id=f"new-{event.id}") for event, _ in stream if event.kind == "post"]


def _measure_page_ms(service: ServiceProcess, urls: list[str]) -> float:
    """Request `urls` sequentially, and return the total wall time in milliseconds."""
    start_s = time.perf_counter()
    for url in urls:
        status, body = service.request(url)
        if status != 200:
            raise RuntimeError(f"GET {url} returned status {status}, expected 200: {body}")
    return 1000 * (time.perf_counter() - start_s)
