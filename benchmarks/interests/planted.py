"""The two accuracies of Li, Zhang and Zhou (2008), on forums with three planted groups."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import typer
from matplotlib.figure import Figure
from scipy.sparse.csgraph import connected_components

from benchmarks.tables import print_table
from models.core.arrays import Ints
from models.interests.graph import build_interest_graph
from models.interests.pairs import WeightedPairs
from models.interests.settings import InterestSettings
from models.timelines.history import CommunityHistory
from tests.support.forum_histories import make_history, simulate_forum_posts

_SEEDS = range(5)
_THRESHOLDS = np.linspace(0, 1, 51)
# Overrides of `ForumParameters`, by row label.
_FORUM_PARAMETERS: dict[str, Mapping[str, float]] = {
    "42 users, 3,000 posts": {"users": 42, "posts": 3_000},
    "60 users, 10,000 posts": {},
    "300 users, 10,000 posts": {"users": 300},
    "60 users, 10,000 posts, one board": {"rooms": 1},
    "60 users, 4,000 posts, 20% of replies from anyone": {"posts": 4_000, "loyalty": 0.8},
    "60 users, 1,200 posts": {"posts": 1_200},
}


class _PairAccuracies(NamedTuple):
    """The fractions of user pairs on which a graph agrees with the true groups."""

    neighbourhood: float  # if an edge means the same group
    component: float  # if the same connected component means the same group


def main(plot_path: Annotated[Path | None, typer.Option("--plot")] = None) -> None:
    """Print the accuracies at the default threshold. --plot saves them at every threshold."""
    rows = []
    for label, parameters in _FORUM_PARAMETERS.items():
        accuracies = []
        for seed in _SEEDS:
            history, true_groups = _simulate_forum(seed, parameters)
            graph = build_interest_graph(history, InterestSettings())
            accuracies.append(_compute_accuracies(graph.edges, true_groups[graph.members]))
        neighbourhood, component = np.array(accuracies).T
        statistics = neighbourhood.mean(), neighbourhood.min(), component.mean()
        rows.append((label, *(f"{value:.3f}" for value in statistics)))
    print_table(["Forum", "Neighbourhood, mean>", "Worst>", "Component, mean>"], rows)
    if plot_path:
        _plot_accuracies(plot_path)


def _simulate_forum(seed: int, parameters: Mapping[str, float]) -> tuple[CommunityHistory, Ints]:
    """Return the history of a forum simulated with `parameters`, and each user id's true group."""
    posts, groups_by_user = simulate_forum_posts(seed=seed, **parameters)
    history = make_history(posts)
    return history, np.array([groups_by_user[user] for user in history.names.users])


def _compute_accuracies(edges: WeightedPairs, true_groups: Ints) -> _PairAccuracies:
    """Score `edges` against `true_groups`, which has one element per member of the graph."""
    adjacency = edges.to_matrix(len(true_groups))
    _, components = connected_components(adjacency, directed=False)
    pair_indices = np.triu_indices(len(true_groups), 1)
    same_group = (true_groups[:, None] == true_groups)[pair_indices]
    same_component = (components[:, None] == components)[pair_indices]
    is_adjacent = adjacency.toarray()[pair_indices] > 0
    return _PairAccuracies(
        np.mean(is_adjacent == same_group), np.mean(same_component == same_group)
    )


def _plot_accuracies(path: Path) -> None:
    """Save to `path` a plot of the first forum's accuracies against the edge threshold."""
    label, parameters = next(iter(_FORUM_PARAMETERS.items()))
    history, true_groups = _simulate_forum(0, parameters)
    graph = build_interest_graph(history, InterestSettings(threshold=0))
    accuracies = [
        _compute_accuracies(graph.edges.filter_by_weight(threshold), true_groups[graph.members])
        for threshold in _THRESHOLDS
    ]
    default_threshold = build_interest_graph(history, InterestSettings()).threshold
    figure = Figure(figsize=(6, 3.4), layout="constrained")
    axes = figure.subplots()
    axes.plot(_THRESHOLDS, accuracies, label=["Neighbourhood accuracy", "Component accuracy"])
    axes.axvline(default_threshold, color="grey", ls=":", label="Default threshold")
    axes.set(xlabel="Threshold", ylabel="Accuracy", title=f"Three planted groups: {label}")
    axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    typer.run(main)
