"""Compare `replay` with that of another hubbub installation, in one run on two cores."""

import statistics
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed.cli_runner import HUBBUB_COMMAND, measure_process
from benchmarks.speed.context import BenchmarkContext
from benchmarks.tables import print_table


class _ReplayCost(NamedTuple):
    cpu_s: float
    wall_s: float
    peak_mb: float
    store_mb: float


def benchmark_against_release(context: BenchmarkContext) -> None:
    """Print the median costs of each replay, and their ratios to those of `release_executable`."""
    if context.release_executable is None:
        print("Skipped, because --release was not given.\n")
        return
    commands = HUBBUB_COMMAND, [str(context.release_executable)]

    def measure_replay(command: list[str], log: Path) -> _ReplayCost:
        store_directory = context.create_directory()
        run = measure_process([*command, "replay", log, "--data", store_directory], core_count=2)
        store_paths = [path for path in store_directory.rglob("*") if path.is_file()]
        store_bytes = sum(path.stat().st_size for path in store_paths)
        for path in store_paths:
            path.unlink()
        return _ReplayCost(run.cpu_s, run.wall_s, run.peak_mb, store_bytes / 1e6)

    def measure_row(log: Path) -> list[str]:
        # The installations alternate, so that a slow period of the host affects both.
        rounds = [
            [measure_replay(command, log) for command in commands] for _ in range(context.run_count)
        ]
        current, release = (
            map(statistics.median, zip(*costs, strict=True)) for costs in zip(*rounds, strict=True)
        )
        cells = zip(current, release, (2, 2, 0, 0), strict=True)
        return [log.name, *(f"{new:.{digits}f} ({new / old:.0%})" for new, old, digits in cells)]

    for command in commands:
        measure_replay(command, context.get_sparse_forum_log())  # Warms the kernel cache.
    print_table(
        ["Input", "CPU seconds>", "Wall seconds>", "Peak MB>", "Store MB>"],
        map(measure_row, [*context.logs, context.get_many_communities_log()]),
    )
