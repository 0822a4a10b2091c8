"""Comparison of two sources of a forum's topics: thread titles, and the topic model.

The last fifth of the forum is excluded, because it is the test set for the predictors' error rates.
The last fifth of the remainder is the validation set.
"""

from pathlib import Path

import numpy as np
import typer

from benchmarks.tables import print_table
from models.core.durations import DAY_S
from models.interests.correlation import compute_correlations, select_members
from models.interests.pairs import keep_top_k_per_row
from models.interests.settings import InterestSettings, parse_window
from models.prediction.backtest import get_default_test_start, run_backtest
from models.prediction.results import Method
from models.timelines.history import CommunityHistory
from models.timelines.view import date_to_epoch_day
from streams.analyses.history import load_history
from streams.queries.name_resolution import resolve_community
from streams.store.database import open_store

_SETTINGS = InterestSettings()
_COMPARED_METHODS: tuple[Method, ...] = "comm", "bpuc", "default"
_NEIGHBOUR_COUNT = 5


def main(data_directory: Path) -> None:
    """Print the validation scores of each topic source for the forum in DATA_DIRECTORY."""
    with open_store(data_directory) as db:
        community = resolve_community(db, None)
        title_history = _drop_test_set(load_history(db, community, use_titles=True))
        model_history = _drop_test_set(load_history(db, community, use_titles=False))
    validation_start = get_default_test_start(title_history)
    validation_set = title_history.slice_between(
        date_to_epoch_day(validation_start) * DAY_S, np.inf
    )
    rows = []
    for source, history in ("Titles", title_history), ("Topic model", model_history):
        error_rates = run_backtest(history, validation_start, _SETTINGS).errors
        training_set = history.slice_before(validation_set.times_s[0])
        co_posting_rate = _compute_co_posting_rate(training_set, validation_set)
        error_cells = (f"{error_rates[method]:.3f}" for method in _COMPARED_METHODS)
        rows.append((source, f"{co_posting_rate:.1%}", *error_cells))
    print_table(["Topics", "Neighbours who meet", *_COMPARED_METHODS], rows)


def _drop_test_set(history: CommunityHistory) -> CommunityHistory:
    """Return `history` without the last fifth of its time span."""
    return history.slice_before(date_to_epoch_day(get_default_test_start(history)) * DAY_S)


def _compute_co_posting_rate(
    training_set: CommunityHistory, validation_set: CommunityHistory
) -> float:
    """Return the fraction of neighbours in `training_set` who share a title in `validation_set`.

    A user's neighbours are the `_NEIGHBOUR_COUNT` most correlated users who post in both sets.
    """
    members = np.intersect1d(
        select_members(training_set, _SETTINGS.min_posts), validation_set.users
    )
    pairs = compute_correlations(training_set, members, parse_window(_SETTINGS.window)).pairs
    sources, targets = keep_top_k_per_row(pairs.to_matrix(len(members)), _NEIGHBOUR_COUNT).nonzero()
    titles = [set(validation_set.topics[validation_set.users == user]) for user in members]
    shares_title = [
        bool(titles[source] & titles[target])
        for source, target in zip(sources, targets, strict=True)
    ]
    return float(np.mean(shares_title))


if __name__ == "__main__":
    typer.run(main)
