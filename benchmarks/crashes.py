"""Kill `replay` and `serve` at seeded times, and compare their results with a crash-free run's.

python -m benchmarks.crashes --kills 100
"""

import tempfile
from pathlib import Path

import typer

from tests.support.crash_harness import find_crash_mismatches

_KILLS_PER_STORE = 10


def main(kills: int = 100, posts: int = 40_000) -> None:
    """Print the exported files that differ after crashes, and exit with 1 if there are any."""
    has_failed = False
    for seed in range(kills // (2 * _KILLS_PER_STORE)):
        with tempfile.TemporaryDirectory() as directory:
            mismatches = find_crash_mismatches(Path(directory), seed, posts, _KILLS_PER_STORE)
        outcome = ", ".join(mismatches) or "identical"
        print(f"Seed {seed}, {_KILLS_PER_STORE} kills of each: {outcome}")
        has_failed |= bool(mismatches)
    raise typer.Exit(has_failed)


if __name__ == "__main__":
    typer.run(main)
