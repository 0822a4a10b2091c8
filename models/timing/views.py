"""Builds a room's timing views: its interarrival clusters and each method's groups."""

from collections.abc import Iterator
from functools import cached_property
from itertools import count

from models.core.arrays import Ints
from models.core.results import GroupMethod, GroupsView, TimingView, View
from models.timing.interarrivals import (
    GapClusters,
    Pair,
    cluster_gaps,
    group_by_color_merge,
    group_by_connect,
)
from models.timing.likelihood import group_by_likelihood
from models.timing.pair_statistics import PairStatistics
from models.timing.pair_table import PairRows
from models.timing.validation import has_enough_collisions, passes_fit_test, passes_prediction_test

GROUP_METHODS: tuple[GroupMethod, ...] = ("connect", "color-merge", "likelihood")


class _GroupEstimator:
    """Runs the grouping methods on all of a room's gaps, or on its training gaps only."""

    def __init__(self, statistics: PairStatistics, *, include_held_out: bool) -> None:
        self._statistics = statistics
        self._include_held_out = include_held_out

    @cached_property
    def clusters(self) -> GapClusters:
        """Return the red and blue pairs, which Connect and Color & Merge share."""
        min_gaps = self._statistics.get_min_gaps(include_held_out=self._include_held_out)
        return cluster_gaps(min_gaps, len(self._statistics.speakers))

    @cached_property
    def gap_counts(self) -> PairRows:
        """Return the collision and control counts."""
        rows = self._statistics.gap_counts.unpack_rows()
        return rows if self._include_held_out else rows.select_rows(rows.held_out == 0)

    def fit_labels(self, method: GroupMethod) -> Ints:
        """Return each speaker's group label according to `method`."""
        if method == "connect":
            return group_by_connect(self.clusters)
        if method == "color-merge":
            return group_by_color_merge(self.clusters)
        training_counts, held_out_counts = self._statistics.speaker_post_counts.T
        post_counts = (
            training_counts + held_out_counts if self._include_held_out else training_counts
        )
        return group_by_likelihood(self.gap_counts, post_counts)


def build_views(community: str, room: str, statistics: PairStatistics) -> Iterator[View]:
    """Yield the `TimingView` of `room`, then one `GroupsView` per method.

    Groups are fitted on all of `statistics`. They are supported if they fit the held-out gaps, and
    if the same method predicts those gaps from the training gaps alone. Most rooms fail the first
    test, which saves the second fit.
    """
    full_estimator = _GroupEstimator(statistics, include_held_out=True)
    training_estimator = _GroupEstimator(statistics, include_held_out=False)
    clusters, speakers = full_estimator.clusters, statistics.speakers
    yield TimingView(
        community,
        room,
        [round(centre_s, 3) for centre_s in clusters.centres_s],
        clusters.threshold_s and round(clusters.threshold_s, 3),
        _pairs_to_names(clusters.red, speakers),
        _pairs_to_names(clusters.blue, speakers),
    )
    gap_counts, held_out_counts = full_estimator.gap_counts, None
    if has_enough_collisions(gap_counts):
        held_out_counts = gap_counts.select_rows(gap_counts.held_out == 1)
    ids_by_name = sorted(zip(speakers, count()))
    for method in GROUP_METHODS:
        labels = full_estimator.fit_labels(method)
        is_supported = (
            held_out_counts is not None
            and passes_fit_test(held_out_counts, labels)
            and passes_prediction_test(held_out_counts, training_estimator.fit_labels(method))
        )
        groups = _labels_to_groups(labels.tolist(), ids_by_name)
        yield GroupsView(community, room, method, is_supported, groups)


def _pairs_to_names(pairs: list[Pair], speakers: list[str]) -> list[tuple[str, str]]:
    """Return `pairs` with each speaker id replaced by its name in `speakers`."""
    return [(speakers[first], speakers[second]) for first, second in pairs]


def _labels_to_groups(labels: list[int], ids_by_name: list[tuple[str, int]]) -> list[list[str]]:
    """Return the names of the sorted `ids_by_name` grouped by `labels`, largest group first."""
    groups: dict[int, list[str]] = {}
    for name, speaker in ids_by_name:
        groups.setdefault(labels[speaker], []).append(name)
    return sorted(groups.values(), key=len, reverse=True)
