"""Error rates of the paper's predictors by threshold θ, and the default predictor's calibration.

Both are measured on the last fifth of a forum that `hubbub replay` has stored.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import typer

from benchmarks.tables import print_table
from models.core.durations import DAY_S
from models.interests.settings import InterestSettings
from models.prediction.backtest import (
    Trial,
    compute_error_rate,
    get_default_test_start,
    run_logistic_trials,
    run_paper_trials,
)
from models.prediction.results import METHODS
from models.prediction.time_splits import TimeSplitter
from models.timelines.history import ASPECTS, Aspect
from models.timelines.view import date_to_epoch_day
from streams.analyses.history import load_history
from streams.queries.name_resolution import resolve_community
from streams.store.database import open_store

_THRESHOLDS = [step / 20 for step in range(12)]
_PROBABILITY_BIN_EDGES = [0.05, 0.2, 0.4, 0.6, 0.8]


def main(data_directory: Path) -> None:
    """Print the error rates and the calibration for the forum in DATA_DIRECTORY."""
    with open_store(data_directory) as db:
        history = load_history(db, resolve_community(db, None))
    splitter = TimeSplitter(history, date_to_epoch_day(get_default_test_start(history)) * DAY_S)
    _print_error_rates(splitter)
    _print_calibration(splitter)


def _print_error_rates(splitter: TimeSplitter) -> None:
    """Print each paper method's room error rate on `splitter`, at each of `_THRESHOLDS`."""
    trials_by_threshold = [
        list(run_paper_trials(splitter, InterestSettings(threshold=threshold)))
        for threshold in _THRESHOLDS
    ]
    rows = []
    for method in METHODS[:-1]:
        error_rates = np.array(
            [
                compute_error_rate([trial for trial in trials if trial.method == method], "rooms")
                for trials in trials_by_threshold
            ]
        )
        rows.append((method, *(f"{rate:.3f}" for rate in (*error_rates, error_rates.mean()))))
    print_table(["θ", *map(str, _THRESHOLDS), "Mean"], rows)


def _print_calibration(splitter: TimeSplitter) -> None:
    """Print the default predictor's calibration on `splitter`, with one column per aspect."""
    trials = list(run_logistic_trials(splitter, use_slot_posts=False))
    bin_labels = (f"from {lower_edge:.0%}" for lower_edge in (0, *_PROBABILITY_BIN_EDGES))
    columns = (_format_calibration_bins(trials, aspect) for aspect in ASPECTS)
    print_table(
        ["Probability", *ASPECTS],
        zip(bin_labels, *columns, strict=True),
        "Forecasts by probability bin: mean probability / observed frequency (count)",
    )


def _format_calibration_bins(trials: Sequence[Trial], aspect: Aspect) -> Iterator[str]:
    """Yield one table cell per probability bin, for the forecasts of `aspect` in `trials`."""
    probabilities = np.concatenate([trial.scores[aspect].values for trial in trials])
    outcomes = np.concatenate(
        [np.isin(trial.scores[aspect].actions, trial.posts.get_actions(aspect)) for trial in trials]
    )
    bins = np.digitize(probabilities, _PROBABILITY_BIN_EDGES)
    for bin_index in range(len(_PROBABILITY_BIN_EDGES) + 1):
        if (mask := bins == bin_index).any():
            yield f"{probabilities[mask].mean():.1%} / {outcomes[mask].mean():.1%} ({mask.sum():,})"
        else:
            yield ""


if __name__ == "__main__":
    typer.run(main)
