"""Run the Kafka fault injection harness at full size, and print its report.

python -m benchmarks.kafka_faults [--events 1000000] [--faults 50] [--seed 0]
"""

import sys
import tempfile
from pathlib import Path

import typer

from benchmarks.tables import print_table
from tests.support.kafka_faults import run_with_faults


def main(events: int = 1_000_000, faults: int = 50, seed: int = 0) -> None:
    """Inject faults, and exit with 1 if the results differ from those of a fault-free run."""
    with tempfile.TemporaryDirectory() as directory:
        report = run_with_faults(Path(directory), events, faults, seed)
    print_table(["Fault", "Times>"], sorted(report.fault_counts.items()))
    rows = ((name, *comparison) for name, comparison in report.comparisons.items())
    print_table(["Compared", "Count>", "Wrong>"], rows)
    print(f"Duplicates in the alerts topic, each with its original id: {report.duplicate_alerts}")
    print(f"Longest takeover: {report.max_takeover_s} s")
    print(f"A new worker taking over every partition at the end: {report.full_takeover_s} s")
    sys.exit(any(comparison.mismatch_count for comparison in report.comparisons.values()))


if __name__ == "__main__":
    typer.run(main)
