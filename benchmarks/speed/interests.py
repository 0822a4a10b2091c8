"""Benchmark of interest groups, on in-memory histories that would take too long to replay."""

import os

from benchmarks.speed.context import BenchmarkContext
from benchmarks.tables import print_table
from benchmarks.usage import get_peak_mb, measure_cpu_s, pin_to_core
from models.interests.groups import find_interests
from models.interests.settings import InterestSettings
from tests.support.forum_histories import PAPER_USER_COUNT, generate_board_history

# In ascending order, because peak RSS is measured over the lifetime of the process.
_USER_COUNTS = PAPER_USER_COUNT, 50_000


def benchmark_interests(context: BenchmarkContext) -> None:
    """Print the CPU time and peak memory of finding interest groups for each of `_USER_COUNTS`."""

    def measure_row(user_count: int) -> tuple[object, ...]:
        history = generate_board_history(context.scale_size(user_count))
        sizes = len(history.names.users), len(history), len(history.names.topics)
        cpu_s = measure_cpu_s(find_interests, history, InterestSettings())
        return *sizes, f"{cpu_s:.1f}", get_peak_mb(os.getpid())

    pin_to_core(os.getpid())
    find_interests(generate_board_history(20), InterestSettings())  # Loads the kernels.
    headers = "Users>", "Posts>", "Topics>", "CPU seconds>", "Peak MB>"
    print_table(headers, map(measure_row, _USER_COUNTS))
