"""Run the speed benchmarks: python -m benchmarks.speed LOG... [--only PART]...

Use an otherwise idle Linux machine with at least two cores: one for hubbub, and one for the load
generator.
"""

import multiprocessing
import sys
import tempfile
import time
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.speed.context import BenchmarkContext
from benchmarks.speed.parts import PARTS, run_part

PartName = StrEnum("PartName", {name: name for name in PARTS})  # type: ignore[misc]


def main(
    logs: Annotated[
        list[Path], typer.Argument(exists=True, resolve_path=True, help="Logs of real chat.")
    ],
    only: Annotated[list[PartName] | None, typer.Option(help="A part to run. Repeatable.")] = None,
    runs: Annotated[
        int, typer.Option(min=1, help="Runs per median, for replay, query commands and kafka.")
    ] = 3,
    scale: Annotated[float, typer.Option(min=0.001, help="Multiplier for synthetic sizes.")] = 1,
    release: Annotated[
        Path | None, typer.Option(exists=True, help="Another hubbub executable to compare with.")
    ] = None,
) -> None:
    """Time hubbub and print tables for docs/figures.md. Live workloads use the first of LOGS."""
    failed_parts = []
    with tempfile.TemporaryDirectory() as scratch_directory:
        context = BenchmarkContext(
            logs, Path(scratch_directory), runs, scale, release and release.absolute()
        )
        for name in map(str, only or PARTS):
            print(f"### {name}\n", flush=True)
            start_s = time.monotonic()
            # A new process isolates each part from the others' heap and garbage collections.
            process = multiprocessing.get_context("spawn").Process(
                target=run_part, args=(name, context)
            )
            process.start()
            process.join()
            print(f"{name} took {time.monotonic() - start_s:.0f} s", file=sys.stderr)
            if process.exitcode:
                failed_parts.append(name)
    if failed_parts:
        sys.exit(f"These parts failed: {', '.join(failed_parts)}")


if __name__ == "__main__":
    typer.run(main)
