"""Benchmark of the monitor by model: CPU time per post, and per room for its views."""

import gc
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.logs import group_by_community
from benchmarks.speed.context import BenchmarkContext, count_posts, read_distinct_events
from benchmarks.speed.workloads import split_into_chunks
from benchmarks.tables import print_table
from benchmarks.usage import measure_cpu_s
from models.batch import Batch
from models.core.events import Event
from models.model import Model
from streams.app.settings import Settings
from streams.monitor.pipeline import build_models

# Small batches are slow, so they get fewer events.
_MAX_EVENTS_BY_BATCH_SIZE = {1_000: 250_000, 20: 50_000, 1: 10_000}


def benchmark_models(context: BenchmarkContext) -> None:
    """Print each model's CPU time per post, for each log and batch size."""

    def measure_rows(log: Path) -> Iterator[tuple[object, ...]]:
        all_events = read_distinct_events(log)
        for batch_size, max_events in _MAX_EVENTS_BY_BATCH_SIZE.items():
            events = all_events[: context.scale_size(max_events)]
            cpu_s_by_stage, view_times_s = _profile_models(events, batch_size)
            us_per_post = (
                f"{1e6 * cpu_s / count_posts(events):.1f}" for cpu_s in cpu_s_by_stage.values()
            )
            median_view_ms = f"{1000 * statistics.median(view_times_s):.1f}"
            yield log.name, batch_size, *us_per_post, median_view_ms

    # A garbage collection would be attributed to whichever model triggered it.
    gc.disable()
    # This run also loads the kernels.
    stages, _ = _profile_models(read_distinct_events(context.get_sparse_forum_log()), 1_000)
    print_table(
        ["Input", "Batch>", *(f"{stage}>" for stage in stages), "A room's views, ms>"],
        (row for log in (*context.logs, context.get_large_room_log()) for row in measure_rows(log)),
        "CPU µs a post",
    )


def _profile_models(events: list[Event], batch_size: int) -> tuple[dict[str, float], list[float]]:
    """Process `events`, and return the CPU seconds of each stage and of each room's final views."""
    cpu_s_by_stage: dict[str, float] = defaultdict(float)
    view_times_s = []
    for community, community_events in group_by_community(events).items():
        models = build_models(community, Settings())
        for chunk in split_into_chunks(community_events, batch_size):
            start_s = time.process_time()
            batch = Batch(chunk)
            cpu_s_by_stage["columns"] += time.process_time() - start_s
            for model in models:
                cpu_s_by_stage[model.section.name] += measure_cpu_s(model.update, batch)
        rooms = {event.room for event in community_events}
        view_times_s += [measure_cpu_s(_collect_room_views, models, room) for room in rooms]
    return cpu_s_by_stage, view_times_s


def _collect_room_views(models: Sequence[Model], room: str) -> list:
    return [view for model in models for view in model.get_room_views(room)]
