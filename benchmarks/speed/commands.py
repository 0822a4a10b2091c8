"""Benchmarks of the commands that process a log or a store."""

import json
import shutil
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from benchmarks.speed.cli_runner import (
    CommandMeasurement,
    InputRejectedError,
    measure_command,
    measure_median,
)
from benchmarks.speed.context import BenchmarkContext
from benchmarks.tables import print_table

_QUERY_COMMANDS = "status", "room", "alerts", "topics", "user USER"
# Each group runs in order on one store, so a command may use an earlier command's stored results.
_BASIC_COMMANDS = "backtest LOG", "export --out results", "forget OTHER"
_USER_COMMANDS = "interests", "predict USER", "predict --backtest", "mark USER spam", "describe"
_TOPIC_COMMANDS = (
    "threads",
    "topics --refit --sweeps 200",
    "topics --suggest help",
    "topics --map threads --plot map.png",
)
_SIMULATED_POST_COUNT = 200_000


def benchmark_replay(context: BenchmarkContext) -> None:
    """Print the throughput and peak memory of `replay` for each log."""

    def measure_row(log: Path) -> tuple[object, ...]:
        run = measure_median(context.run_count, "replay", log, "--json")
        summary = json.loads(run.stdout)
        event_count, post_count = summary["events"], summary["posts"]
        rates = event_count / run.wall_s, post_count / run.wall_s, 1e6 * run.cpu_s / post_count
        return log.name, event_count, f"{run.wall_s:.2f}", *map(round, rates), run.peak_mb

    measure_command("replay", context.get_sparse_forum_log())  # Warms the kernel cache.
    rate_headers = "Events a second>", "Posts a second>", "CPU µs a post>"
    print_table(
        ["Input", "Events>", "Seconds>", *rate_headers, "Peak MB>"],
        map(measure_row, context.get_all_logs()),
    )


def benchmark_basic_commands(context: BenchmarkContext) -> None:
    _print_command_times(context, context.get_all_logs(), _BASIC_COMMANDS, _QUERY_COMMANDS)
    print(f"`--help` takes {measure_median(context.run_count, '--help').wall_s:.2f} s.\n")


def benchmark_user_analyses(context: BenchmarkContext) -> None:
    _print_command_times(context, _get_analysis_logs(context), _USER_COMMANDS, ["user USER"])


def benchmark_topic_analyses(context: BenchmarkContext) -> None:
    _print_command_times(context, _get_analysis_logs(context), _TOPIC_COMMANDS)


def benchmark_simulators(context: BenchmarkContext) -> None:
    """Print the throughput and peak memory of `simulate` for each simulator."""

    def measure_row(simulator: str) -> tuple[object, ...]:
        post_count = context.scale_size(_SIMULATED_POST_COUNT)
        run = measure_command("simulate", *simulator.split(), "--posts", post_count)
        event_count = run.stdout.count(b"\n")
        return f"`{simulator}`", event_count, round(event_count / run.cpu_s), run.peak_mb

    simulators = "paper", "chat", "chat --users 10000 --rooms 1", "forum"
    headers = "Simulator", "Events>", "Events a CPU second>", "Peak MB>"
    print_table(headers, map(measure_row, simulators))


def _get_analysis_logs(context: BenchmarkContext) -> list[Path]:
    return [*context.logs, context.get_sparse_forum_log(), context.get_large_room_log()]


def _print_command_times(
    context: BenchmarkContext,
    logs: list[Path],
    commands: Sequence[str],
    query_commands: Sequence[str] = (),
) -> None:
    """Time `commands` and then `query_commands` on a store built from each of `logs`.

    Each of `commands` runs only once, because a second run would reuse its stored results.
    """

    def measure_row(log: Path) -> list[object]:
        store = _ReplayedStore(context, log)
        command_times = [store.time_command(command, run_count=1) for command in commands]
        query_times = [store.time_command(query, context.run_count) for query in query_commands]
        return [log.name, *command_times, *query_times]

    measure_row(context.get_sparse_forum_log())  # Warms the kernel cache.
    headers = (f"`{command}`>" for command in (*commands, *query_commands))
    print_table(["Input", *headers], map(measure_row, logs))


class _ReplayedStore:
    """A private copy of the store of a replayed log, with no stored analyses.

    Commands run on the community of the room with the most posts.
    """

    def __init__(self, context: BenchmarkContext, log: Path) -> None:
        cached_store = context.scratch_directory / quote(str(log), safe="")
        if not cached_store.exists():
            measure_command("replay", log, "--data", cached_store)
        self._data_directory = shutil.copytree(cached_store, context.create_directory() / "store")
        room = json.loads(measure_command("room", "--json", "--data", self._data_directory).stdout)
        self._community = room["community"]
        post_counts = Counter(post["user"] for post in room["posts"])
        (most_active_user, _), *_, (least_active_user, _) = post_counts.most_common()
        self._placeholders = {"LOG": log, "USER": most_active_user, "OTHER": least_active_user}

    def time_command(self, command: str, run_count: int) -> CommandMeasurement | str:
        """Return the median of `run_count` runs of `command`, or "refused" on a user error."""
        name, *tokens = command.split()
        arguments = [self._placeholders.get(token, token) for token in tokens]
        if name != "backtest":
            arguments += "--data", self._data_directory
        if name not in ("backtest", "export", "status"):
            arguments += "--community", self._community
        try:
            return measure_median(run_count, name, *arguments)
        except InputRejectedError as error:
            print(error, file=sys.stderr)
            return "refused"
