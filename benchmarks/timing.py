"""Accuracy of timing groups in the paper's four settings, and `supported` rates on real logs.

python -m benchmarks.timing paper [--plot FILE]
python -m benchmarks.timing logs PATH...
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import typer
lazy from matplotlib.figure import Figure

from benchmarks.logs import group_by_community, read_events
from benchmarks.tables import print_table
from models.batch import Batch
from models.core.events import Event
from models.core.results import GroupsView, TimingView
from models.features.time_resolution import TimeResolutionModel
from models.timing.model import TimingModel
from models.timing.views import GROUP_METHODS
from simulator import paper

app = typer.Typer(help=__doc__, add_completion=False)

# (group count, user count)
_PAPER_SETTINGS = [(5, 50), (5, 75), (10, 50), (10, 75)]
# From 1,000 to 256,000, in steps of √2.
_POST_COUNTS = [round(1000 * 2 ** (step / 2)) for step in range(17)]
_BASELINE_METHOD = "k-means"
_COMPARED_METHODS = [_BASELINE_METHOD, *GROUP_METHODS]
_TARGET_ACCURACY = 0.99
_EVENTS_PER_VIEW = 500
_EVENTS_PER_BATCH = 4000


class _PairScores(NamedTuple):
    """The scores of one method in one run, over all pairs of users."""

    accuracy: float
    f1: float
    is_supported: bool  # always false for `_BASELINE_METHOD`, which has no validation


# One simulation's scores, by method.
type _RunScores = dict[str, _PairScores]
# One run per seed, by post count.
type _LearningCurve = dict[int, list[_RunScores]]


@app.command("paper")
def reproduce_paper(
    seed_count: Annotated[int, typer.Option("--seeds")] = 10,
    first_seed: int = 100,
    plot_path: Annotated[Path | None, typer.Option("--plot")] = None,
) -> None:
    """Measure pair accuracy against the post count. The methods were tuned on seeds below 100."""
    seeds = range(first_seed, first_seed + seed_count)
    curves = {setting: _measure_curve(*setting, seeds) for setting in _PAPER_SETTINGS}
    print_table(
        ["Groups × users", *(f"{method}>" for method in _COMPARED_METHODS)],
        [
            [
                f"{group_count} × {user_count}",
                *(_format_convergence(curve, method) for method in _COMPARED_METHODS),
            ]
            for (group_count, user_count), curve in curves.items()
        ],
        f"Posts for a mean pair accuracy of {_TARGET_ACCURACY:.0%}, "
        "and the runs supported at that length",
    )
    _print_support_rates(
        [run for curve in curves.values() for runs in curve.values() for run in runs]
    )
    if plot_path:
        _plot_curves(curves, plot_path)


def _measure_curve(group_count: int, user_count: int, seeds: Sequence[int]) -> _LearningCurve:
    """Score one run for each of `seeds` at each of `_POST_COUNTS`."""
    return {
        post_count: [_score_run(group_count, user_count, post_count, seed) for seed in seeds]
        for post_count in _POST_COUNTS
    }


def _score_run(group_count: int, user_count: int, post_count: int, seed: int) -> _RunScores:
    """Simulate `post_count` posts of the paper's room, and score each method's groups."""
    parameters = paper.PaperParameters(
        groups=group_count, users=user_count, posts=post_count, seed=seed
    )
    stream = list(paper.generate_events(parameters))
    true_groups = {event.user: truth.group for event, truth in stream}

    model = TimingModel(parameters.community)
    for batch in _iter_batches([event for event, _ in stream], _EVENTS_PER_BATCH):
        model.update(batch)
    scores: _RunScores = {}
    for view in model.get_room_views(paper.ROOM):
        if isinstance(view, TimingView):
            scores[_BASELINE_METHOD] = _score_pairs(view.blue, true_groups, is_supported=False)
        elif isinstance(view, GroupsView):
            scores[view.method] = _score_pairs(view.groups, true_groups, view.supported)
    return scores


def _score_pairs(
    cliques: Iterable[Sequence[str]], true_groups: Mapping[str, int | None], is_supported: bool
) -> _PairScores:
    """Score the pairs within each of `cliques` against `true_groups`, which is keyed by user."""
    user_indices = {user: index for index, user in enumerate(true_groups)}
    labels = np.array(list(true_groups.values()))
    same_group = np.equal.outer(labels, labels)
    same_clique = np.zeros_like(same_group)
    for clique in cliques:
        members = [user_indices[user] for user in clique]
        same_clique[np.ix_(members, members)] = True
    pair_indices = np.triu_indices(len(labels), 1)
    predicted, expected = same_clique[pair_indices], same_group[pair_indices]
    f1 = 2 * np.sum(predicted & expected) / (predicted.sum() + expected.sum())
    return _PairScores(np.mean(predicted == expected), f1, is_supported)


def _compute_mean_accuracy(runs: Iterable[_RunScores], method: str) -> float:
    """Return the mean pair accuracy of `method` over `runs`."""
    return float(np.mean([run[method].accuracy for run in runs]))


def _format_convergence(curve: _LearningCurve, method: str) -> str:
    """Format the post count in `curve` from which `method` stays at `_TARGET_ACCURACY` or above.

    Except for the baseline, append the number of supported runs at that post count.
    """
    failing_counts = [
        post_count
        for post_count, runs in curve.items()
        if _compute_mean_accuracy(runs, method) < _TARGET_ACCURACY
    ]
    max_failing_count = max(failing_counts, default=0)
    post_count = next((count for count in _POST_COUNTS if count > max_failing_count), None)
    if post_count is None:
        return f"over {_POST_COUNTS[-1]:,}"
    if method == _BASELINE_METHOD:
        return f"{post_count:,}"
    runs = curve[post_count]
    return f"{post_count:,} ({sum(run[method].is_supported for run in runs)}/{len(runs)})"


def _print_support_rates(runs: Sequence[_RunScores]) -> None:
    """Print how many of `runs` each method marks as supported, by the quality of its groups."""

    def format_rate(method: str, predicate: Callable[[_PairScores], bool]) -> str:
        is_supported = [run[method].is_supported for run in runs if predicate(run[method])]
        return f"{sum(is_supported)} of {len(is_supported)}"

    accuracy_header = f"Accuracy from {_TARGET_ACCURACY:.0%}>"
    print_table(
        ["Method", accuracy_header, "Pair F1 under 0.8>", "Pair F1 under 0.5>"],
        [
            [
                method,
                format_rate(method, lambda scores: scores.accuracy >= _TARGET_ACCURACY),
                format_rate(method, lambda scores: scores.f1 < 0.8),
                format_rate(method, lambda scores: scores.f1 < 0.5),
            ]
            for method in GROUP_METHODS
        ],
        "Supported runs, at all lengths",
    )


def _plot_curves(curves: Mapping[tuple[int, int], _LearningCurve], path: Path) -> None:
    """Save to `path` a figure with one panel for each (group count, user count) in `curves`."""
    figure = Figure(figsize=(10, 6.5), layout="constrained")
    panels = figure.subplots(2, 2, sharex=True, sharey=True)
    ticks = _POST_COUNTS[::4]
    for panel, ((group_count, user_count), curve) in zip(panels.flat, curves.items(), strict=True):
        for method, marker in zip(_COMPARED_METHODS, "^sDo", strict=True):
            accuracies = [100 * _compute_mean_accuracy(runs, method) for runs in curve.values()]
            panel.plot(_POST_COUNTS, accuracies, marker=marker, markersize=3.5, label=method)
        singleton_accuracy = 100 * (1 - 1 / group_count)
        panel.axhline(singleton_accuracy, color="grey", linestyle=":", label="everyone alone")
        panel.set(title=f"{group_count} groups, {user_count} users", xscale="log")
        panel.set_xticks(ticks, [f"{post_count:,}" for post_count in ticks])
        panel.minorticks_off()
        panel.grid(alpha=0.25)
    figure.supxlabel("Posts in the log")
    figure.supylabel("Pair accuracy, %")
    figure.legend(*panel.get_legend_handles_labels(), loc="outside upper center", ncols=5)
    figure.savefig(path, dpi=110)


@app.command("logs")
def count_supported_views(paths: list[Path]) -> None:
    """Count the supported group views in PATHS, with a view of each room every 500 events."""
    rows = []
    for path in paths:
        view_count, supported_counts = 0, Counter[str]()
        for community, events in group_by_community(read_events(path)).items():
            model = TimingModel(community)
            for batch in _iter_batches(events, _EVENTS_PER_VIEW):
                model.update(batch)
                for room in batch.rows_by_room:
                    views = [
                        view for view in model.get_room_views(room) if isinstance(view, GroupsView)
                    ]
                    view_count += bool(views)
                    supported_counts.update(view.method for view in views if view.supported)
        rows.append(
            [path.name, view_count, *(supported_counts[method] for method in GROUP_METHODS)]
        )
    print_table(
        ["Log", "Views>", *(f"{method}>" for method in GROUP_METHODS)], rows, "Supported views"
    )


def _iter_batches(events: Sequence[Event], batch_size: int) -> Iterator[Batch]:
    """Yield one community's `events` in batches of `batch_size`, with `resolutions_s` set."""
    resolution_model = TimeResolutionModel(events[0].community)
    for start in range(0, len(events), batch_size):
        batch = Batch(events[start : start + batch_size])
        resolution_model.update(batch)
        yield batch


if __name__ == "__main__":
    app()
