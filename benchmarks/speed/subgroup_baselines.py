"""Benchmark of subgroup discovery against pysubgroup, on a synthetic table of the paper's size."""

import csv
import json
import subprocess

import numpy as np

from benchmarks.speed.baselines import SCRIPT_DIRECTORY, get_venv_python
from benchmarks.speed.cli_runner import measure_median
from benchmarks.speed.context import BenchmarkContext
from benchmarks.tables import print_table
from benchmarks.usage import measure_cpu_s
from models.subgroups.columns import make_column
from models.subgroups.config import QualityFunction, SearchConfig
from models.subgroups.discovery import discover_subgroups

_PYSUBGROUP_REQUIREMENT = "pysubgroup==0.9.0"
# The size and class balance of the paper's table, and its approximate attribute cardinalities.
_ROW_COUNT, _POSITIVE_RATE = 31_034, 0.058
_CARDINALITIES = (2, 2, 2, 2, 3, 4, 5, 5, 6, 6, 6, 8, 8, 10, 12)
_RUN_COUNT = 5


def benchmark_subgroup_discovery(context: BenchmarkContext) -> None:
    """Print each search's minimum CPU time over `_RUN_COUNT` runs, and compare their patterns.

    The times exclude loading the table, and include building the bitsets.
    """
    table, target = _generate_table()
    columns = [make_column(name, values) for name, values in table.items()]
    config = SearchConfig(
        QualityFunction.WRACC, min_size=1, length_penalty=False, relevance_filter=False
    )
    hubbub_patterns = [
        sorted(map(str, pattern.conditions))
        for pattern in discover_subgroups(columns, target, config)
    ]
    hubbub_s = min(
        measure_cpu_s(discover_subgroups, columns, target, config) for _ in range(_RUN_COUNT)
    )

    directory = context.create_directory()
    table_path, results_path = directory / "table.csv", directory / "results.json"
    with table_path.open("w", newline="") as file:
        csv.writer(file).writerows([[*table, "target"], *zip(*table.values(), target, strict=True)])
    python = get_venv_python(_PYSUBGROUP_REQUIREMENT)
    subprocess.run(
        [
            python,
            SCRIPT_DIRECTORY / "pysubgroup_search.py",
            table_path,
            str(_RUN_COUNT),
            results_path,
        ],
        check=True,
        stdout=subprocess.DEVNULL,
    )

    rows = [("hubbub", f"{1000 * hubbub_s:.1f}", "")]
    for name, (baseline_s, patterns) in json.loads(results_path.read_text()).items():
        comparison = "The same" if list(map(sorted, patterns)) == hubbub_patterns else "DIFFERENT"
        rows.append((f"pysubgroup {name}", f"{1000 * baseline_s:.0f}", comparison))
    print_table(["Search", "CPU ms>", "Top 20, in order"], rows)
    run = measure_median(context.run_count, "describe", table_path, "--target", "target=True")
    print(f"`hubbub describe` on that table, with its defaults and cross-validation: {run}.\n")


def _generate_table() -> tuple[dict[str, list[str]], np.ndarray]:
    """Return categorical columns by name, and a boolean target of shape `(_ROW_COUNT,)`.

    Each attribute has a slightly different distribution in the positive rows.
    """
    rng = np.random.default_rng(0)
    target = rng.random(_ROW_COUNT) < _POSITIVE_RATE
    table = {}
    for index, cardinality in enumerate(_CARDINALITIES):
        baseline, perturbation = rng.dirichlet(np.full(cardinality, 2), 2)
        codes = np.where(
            target,
            rng.choice(cardinality, _ROW_COUNT, p=(baseline + perturbation) / 2),
            rng.choice(cardinality, _ROW_COUNT, p=baseline),
        )
        table[f"a{index}"] = [f"v{code}" for code in codes]
    return table, target
