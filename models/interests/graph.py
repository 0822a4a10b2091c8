"""The interest graph, which has an edge wherever the scaled correlation reaches a threshold."""

from typing import NamedTuple

import networkx as nx
import numpy as np
from scipy.sparse.csgraph import connected_components

from models.core.arrays import Floats, Ints
from models.interests.correlation import Correlations, compute_correlations, select_members
from models.interests.pairs import WeightedPairs
from models.interests.settings import Grouping, InterestSettings, parse_window
from models.timelines.history import CommunityHistory

# The default threshold leaves at least this fraction of the correlated members with an edge.
_MIN_CONNECTED_FRACTION = 0.9
# The density of pairs at a histogram valley is at most this fraction of that at either class mean.
_MAX_VALLEY_DENSITY_RATIO = 0.5
# A giant component holds more than this fraction of the members who have an edge.
_GIANT_COMPONENT_FRACTION = 2 / 3
# Each step of splitting a giant component keeps this fraction of the edges.
_EDGE_RETENTION_FRACTION = 0.98

# The Louvain method in networkx takes about a second for this many edges. A denser graph is reduced
# to a uniform sample, which preserves its block structure, plus each member's strongest edges,
# which keep every member connected.
_MAX_LOUVAIN_EDGES = 50_000
_LOUVAIN_TOP_K = 3


class InterestGraph(NamedTuple):
    """Members and their edges, with weights divided by `strongest_correlation`."""

    members: Ints  # user ids in the history; `edges` holds indices into this array
    edges: WeightedPairs
    threshold: float
    strongest_correlation: float
    approximate: bool

    def find_groups(self, grouping: Grouping) -> list[Ints]:
        """Return the groups of two or more that `grouping` finds, as indices into `members`.

        Groups are in descending order of size, and their members of weighted degree.
        """
        member_count = len(self.members)
        if grouping == "components":
            _, labels = connected_components(self.edges.to_matrix(member_count), directed=False)
            partition = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels)))
        else:
            partition = [
                np.array(sorted(group))
                for group in _find_louvain_communities(self.edges, member_count)
            ]
        weighted_degrees = self.edges.to_matrix(member_count).sum(axis=1)
        groups = [
            group[np.argsort(-weighted_degrees[group], kind="stable")]
            for group in partition
            if len(group) > 1
        ]
        return sorted(groups, key=lambda group: (-len(group), group.min()))


def build_interest_graph(history: CommunityHistory, settings: InterestSettings) -> InterestGraph:
    """Build the graph of the users in `history` who have at least `settings.min_posts` posts."""
    members = select_members(history, settings.min_posts)
    return threshold_correlations(
        members, compute_correlations(history, members, parse_window(settings.window)), settings
    )


def threshold_correlations(
    members: Ints, correlations: Correlations, settings: InterestSettings
) -> InterestGraph:
    """Build the graph of `members` from the scaled `correlations` that reach the threshold.

    If `settings.threshold` is None, choose the threshold from the data.
    """
    pairs, approximate = correlations
    max_correlation = float(pairs.weights.max(initial=0))
    scaled_pairs = pairs._replace(weights=pairs.weights / (max_correlation or 1))
    threshold = settings.threshold
    if threshold is None:
        threshold = choose_threshold(scaled_pairs, len(members), settings.grouping)
    return InterestGraph(
        members, scaled_pairs.filter_by_weight(threshold), threshold, max_correlation, approximate
    )


def choose_threshold(pairs: WeightedPairs, member_count: int, grouping: Grouping) -> float:
    """Choose an edge threshold from the distribution of the weights of `pairs`.

    If a community has distinct groups, the distribution is multimodal, and the threshold is the
    valley below the highest mode. Most real communities have no valley. The threshold is then the
    highest at which `_MIN_CONNECTED_FRACTION` of the members keep a neighbour. If `grouping` is
    "components", it is raised further to split a giant component.
    """
    if not len(pairs.weights):
        return 0.0
    max_weights = pairs.to_matrix(member_count).max(axis=1).data
    max_threshold = float(np.quantile(max_weights, 1 - _MIN_CONNECTED_FRACTION, method="lower"))
    threshold, weights = max_threshold, np.sort(pairs.weights)
    if not _has_giant_component(pairs, member_count):
        # The groups are already disconnected, so the valley lies below every listed pair.
        threshold = float(weights[0])
    while (valley := _find_histogram_valley(weights)) is not None and valley <= max_threshold:
        threshold, weights = valley, weights[weights >= valley]
    return (
        _split_giant_component(pairs, member_count, threshold)
        if grouping == "components"
        else threshold
    )


def _find_histogram_valley(weights: Floats) -> float | None:
    """Return Otsu's (1979) split of the sorted `weights`, or None if it is not in a valley."""
    if weights[0] == weights[-1]:
        return None
    lower_counts = np.arange(1, len(weights))
    sums = np.cumsum(weights)
    lower_means, upper_means = sums[:-1] / lower_counts, (sums[-1] - sums[:-1]) / lower_counts[::-1]
    best_index = np.argmax(lower_counts * lower_counts[::-1] * (upper_means - lower_means) ** 2)
    lower_mean, upper_mean = lower_means[best_index], upper_means[best_index]
    split, radius = (lower_mean + upper_mean) / 2, (upper_mean - lower_mean) / 6
    lower_density, split_density, upper_density = (
        np.count_nonzero(abs(weights - centre) <= radius)
        for centre in (lower_mean, split, upper_mean)
    )
    return (
        float(split)
        if split_density <= _MAX_VALLEY_DENSITY_RATIO * min(lower_density, upper_density)
        else None
    )


def _split_giant_component(pairs: WeightedPairs, member_count: int, threshold: float) -> float:
    """Raise `threshold` until `pairs` has no giant component. Return it unchanged if none works.

    One spurious edge joins two components, so they may need a higher threshold than communities do.
    """
    edges = pairs.filter_by_weight(threshold)
    while _has_giant_component(edges, member_count):
        edges = edges.take(edges.weights > np.quantile(edges.weights, 1 - _EDGE_RETENTION_FRACTION))
        if not len(edges.weights):
            return threshold
    return float(edges.weights.min())


def _has_giant_component(edges: WeightedPairs, member_count: int) -> bool:
    """Return whether one component of `edges` exceeds `_GIANT_COMPONENT_FRACTION`."""
    _, labels = connected_components(edges.to_matrix(member_count), directed=False)
    sizes = np.bincount(labels)
    return bool(sizes.max() > _GIANT_COMPONENT_FRACTION * sizes[sizes > 1].sum())


def _find_louvain_communities(edges: WeightedPairs, member_count: int) -> list[set[int]]:
    """Return the Louvain communities of `edges`, sampling the edges if there are too many."""
    edge_sets = [edges]
    if len(edges.weights) > _MAX_LOUVAIN_EDGES:
        sample = np.random.default_rng(0).choice(
            len(edges.weights), _MAX_LOUVAIN_EDGES, replace=False
        )
        edge_sets = [edges.keep_top_k(member_count, _LOUVAIN_TOP_K), edges.take(sample)]
    graph = nx.Graph()
    for edge_set in edge_sets:
        graph.add_weighted_edges_from(zip(*(column.tolist() for column in edge_set), strict=True))
    return list(nx.community.louvain_communities(graph, seed=0))
