"""Benchmarks of `convert` on synthetic logs."""

from collections.abc import Iterator
from itertools import islice

from benchmarks.speed.cli_runner import measure_command
from benchmarks.speed.context import BenchmarkContext
from benchmarks.speed.sample_logs import FORMATS, generate_messages
from benchmarks.tables import print_table

_POST_COUNT = 200_000
_LARGE_LOG_FORMATS = "ZNC", "CSV"
_LARGE_LOG_SIZES_MB = 100, 400


def benchmark_formats(context: BenchmarkContext) -> None:
    """Print the throughput and peak memory for each of `FORMATS`."""

    def measure_row(format_name: str) -> tuple[object, ...]:
        file_name, serialize = FORMATS[format_name]
        path = context.create_directory() / file_name
        messages = islice(generate_messages(), context.scale_size(_POST_COUNT))
        path.write_text("".join(serialize(messages)), "utf-8")
        run = measure_command("convert", path)
        path.unlink()
        return format_name, round(run.stdout.count(b"\n") / run.cpu_s), run.peak_mb

    print_table(["Format", "Events a CPU second>", "Peak MB>"], map(measure_row, FORMATS))


def benchmark_large_logs(context: BenchmarkContext) -> None:
    """Print the peak memory for growing logs. It should be constant for a streamed format."""

    def measure_rows(format_name: str) -> Iterator[tuple[object, ...]]:
        file_name, serialize = FORMATS[format_name]
        path, lines = context.create_directory() / file_name, iter(serialize(generate_messages()))
        for size_mb in map(context.scale_size, _LARGE_LOG_SIZES_MB):
            with path.open("a", encoding="utf-8") as file:
                while file.tell() < size_mb * 1e6:
                    file.writelines(islice(lines, 10_000))
            run = measure_command("convert", path, capture_stdout=False)
            yield format_name, size_mb, run.peak_mb
        path.unlink()

    rows = (row for format_name in _LARGE_LOG_FORMATS for row in measure_rows(format_name))
    print_table(["Format", "Log MB>", "Peak MB>"], rows)
