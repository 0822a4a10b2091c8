from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.timing.interarrivals import (
    GapClusters,
    cluster_gaps,
    fit_two_means,
    group_by_color_merge,
    group_by_connect,
)
from models.timing.pair_table import PairRows


def make_rows(pairs, gaps_s):
    first, second = np.array(pairs, int).reshape(-1, 2).T
    values = np.array(gaps_s, np.float32)
    return PairRows(first, second, 0 * first, 0 * first, values)


def find_groups(method, speaker_count, red, blue):
    labels = method(GapClusters(speaker_count, [0, 9], 4.5, red, blue))
    return sorted(np.flatnonzero(labels == label).tolist() for label in set(labels))


@settings(derandomize=True)
@given(st.lists(st.integers(0, 40), min_size=2, max_size=8, unique=True), st.integers(0, 2))
def test_fit_two_means_minimizes_error_over_all_partitions(distinct_values, repeat_count):
    values = np.array(distinct_values + distinct_values[:1] * repeat_count, float)
    min_error = min(
        values[list(subset)].var() * size + np.delete(values, subset).var() * (len(values) - size)
        for size in range(1, len(values))
        for subset in combinations(range(len(values)), size)
    )
    errors = np.square(values[:, None] - fit_two_means(np.sort(values).astype(np.float32))).min(
        axis=1
    )
    assert errors.sum() == pytest.approx(min_error)


@pytest.mark.parametrize(("gaps_s", "centres_s"), [([], []), ([5, 5], [5])])
def test_cluster_gaps_has_no_threshold_without_two_distinct_gaps(gaps_s, centres_s):
    clusters = cluster_gaps(make_rows([(0, 1), (1, 2)][: len(gaps_s)], gaps_s), 3)
    assert (clusters.centres_s, clusters.threshold_s) == (centres_s, None)
    assert len(set(group_by_connect(clusters))) == len(set(group_by_color_merge(clusters))) == 3


def test_cluster_gaps_threshold_is_robust_to_long_outliers():
    gaps_s = [0] * 700 + [1] * 100 + [3] * 100 + [5] * 70 + [8] * 20 + [20] * 10
    assert sum(fit_two_means(np.array(gaps_s, np.float32))) / 2 > 3
    clusters = cluster_gaps(make_rows([(0, index + 1) for index in range(1000)], gaps_s), 1001)
    assert 1 < clusters.threshold_s < 3


def test_connect_follows_blue_and_color_merge_follows_red_on_conflict():
    red, blue = [(1, 2)], [(0, 1), (0, 2)]
    assert find_groups(group_by_connect, 3, red, blue) == [[0, 1, 2]]
    assert not any(
        {1, 2} <= set(group) for group in find_groups(group_by_color_merge, 3, red, blue)
    )


@pytest.mark.parametrize(("blue_edge_count", "expected_class_count"), [(6, 2), (7, 1)])
def test_color_merge_joins_classes_at_min_merge_density(blue_edge_count, expected_class_count):
    # Red edges make two classes, of two speakers and of five.
    red = [(0, 2), (1, 3), (0, 4), (1, 5), (0, 6), (1, 2)]
    blue = [(first, second) for second in range(2, 7) for first in (0, 1)][:blue_edge_count]
    assert len(find_groups(group_by_color_merge, 7, red, blue)) == expected_class_count


@settings(derandomize=True)
@given(st.lists(st.sampled_from(list(combinations(range(12), 2))), max_size=14, unique=True))
def test_connect_matches_networkx_connected_components(blue):
    graph = nx.empty_graph(12)
    graph.add_edges_from(blue)
    expected_groups = sorted(map(sorted, nx.connected_components(graph)))
    assert find_groups(group_by_connect, 12, [], blue) == expected_groups
