"""Interarrival clustering, Connect, and Color & Merge (Çamtepe et al. 2005).

Reading a post and replying takes time, so two speakers with a very short gap between their posts
are not talking to each other. 2-means splits the pairs into red (short gap: different groups) and
blue (long gap: same group). Connect relies on the blue edges, and Color & Merge on the red ones.

The paper clusters every gap, which puts most pairs in both clusters. Here a pair has one value,
its minimum gap. A grouping is an array with one label per speaker. A set of speakers is an integer
bit mask, and a graph is a dict from each speaker to the set of their neighbours.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, combinations
from math import ceil, inf
from typing import NamedTuple

import numpy as np

from models.core.arrays import Floats, Ints
from models.kernels.decorators import kernel
from models.timing.pair_table import PairRows

# The paper's threshold on the blue edge density between two colour classes.
MIN_MERGE_DENSITY = 0.7
# Gaps are clipped at this multiple of the upper centre, or at this quantile if that is higher.
_CLIP_CENTRE_FACTOR = 1.5
_MIN_CLIP_QUANTILE = 0.9
_CLIP_ITERATIONS = 5
_RECOLOUR_ITERATIONS = 2

# Two speaker ids, the lower first.
type Pair = tuple[int, int]


class GapClusters(NamedTuple):
    """The pairs of speakers, split at `threshold_s` by their minimum gap."""

    speaker_count: int
    centres_s: list[float]
    # None if there are fewer than two distinct gaps. `red` and `blue` are then empty.
    threshold_s: float | None
    red: list[Pair]
    blue: list[Pair]


def cluster_gaps(min_gaps: PairRows, speaker_count: int) -> GapClusters:
    """Split the pairs in `min_gaps` into red and blue with 2-means."""
    gaps_s = min_gaps.values
    sorted_gaps_s = np.sort(gaps_s)
    centres_s = fit_two_means(sorted_gaps_s)
    if len(centres_s) < 2:
        return GapClusters(speaker_count, centres_s, None, [], [])
    centres_s = _refit_clipped_centres(sorted_gaps_s, centres_s)
    threshold_s = sum(centres_s) / 2
    red: list[Pair] = []
    blue: list[Pair] = []
    pairs = zip(min_gaps.first.tolist(), min_gaps.second.tolist(), strict=True)
    for pair, is_red in zip(pairs, (gaps_s < threshold_s).tolist(), strict=True):
        (red if is_red else blue).append(pair)
    return GapClusters(speaker_count, centres_s, threshold_s, red, blue)


def _refit_clipped_centres(sorted_gaps_s: Floats, centres_s: list[float]) -> list[float]:
    """Return the centres refitted from `centres_s`, with the upper tail of the gaps clipped.

    A pair with one or two observations can have a long minimum gap, and a few such outliers raise
    the threshold above the reply time.
    """
    quantile_s = sorted_gaps_s.item(ceil(_MIN_CLIP_QUANTILE * (len(sorted_gaps_s) - 1)))
    for _ in range(_CLIP_ITERATIONS):
        max_gap_s = max(quantile_s, _CLIP_CENTRE_FACTOR * centres_s[1])
        centres_s = list(_find_optimal_centres(sorted_gaps_s, max_gap_s))
    return centres_s


def fit_two_means(sorted_values: Floats) -> list[float]:
    """Return the optimal 2-means centres, or the distinct `sorted_values` if fewer than two.

    In one dimension the clusters are a prefix and a suffix of the sorted values, so trying every
    split is exact and needs no random initialization.
    """
    if not len(sorted_values) or sorted_values[0] == sorted_values[-1]:
        return sorted_values[:1].tolist()  # type: ignore[no-any-return]
    return list(_find_optimal_centres(sorted_values, inf))


@kernel
def _find_optimal_centres(sorted_values: Floats, max_value: float) -> tuple[float, float]:
    """Return the two means of the split that maximizes the between-cluster variance.

    `sorted_values` is float32[n] in ascending order. Its values are clipped at `max_value`.
    """
    size, limit = len(sorted_values), np.float32(max_value)
    value_sum = prefix_sum = 0.0
    for index in range(size):
        value_sum += float(min(sorted_values[index], limit))
    best_score, centres = -1.0, (0.0, 0.0)
    for split in range(1, size):
        prefix_sum += sorted_values[split - 1]
        if sorted_values[split - 1] < min(sorted_values[split], limit):
            low, high = prefix_sum / split, (value_sum - prefix_sum) / (size - split)
            score = split * (size - split) * (high - low) ** 2
            if score > best_score:
                best_score, centres = score, (low, high)
    return centres


def group_by_connect(clusters: GapClusters) -> Ints:
    """Label each speaker with the lowest id of their connected component in the blue graph."""
    # A union-find forest in which no speaker's parent has a higher id than the speaker.
    parents = list(range(clusters.speaker_count))
    for first, second in clusters.blue:
        while (first_parent := parents[first]) != (second_parent := parents[second]):
            if first_parent < second_parent:
                parents[second], second = first_parent, second_parent
            else:
                parents[first], first = second_parent, first_parent
    for speaker, parent in enumerate(parents):
        parents[speaker] = parents[parent]
    return np.array(parents, np.int64)


def group_by_color_merge(clusters: GapClusters) -> Ints:
    """Label speakers by greedily colouring the red graph of `clusters`, then merging classes."""
    red_graph: dict[int, int] = defaultdict(int)
    for first, second in clusters.red:
        red_graph[first] |= 1 << second
        red_graph[second] |= 1 << first
    order = sorted(red_graph, key=lambda speaker: -red_graph[speaker].bit_count())
    order += sorted(set(chain.from_iterable(clusters.blue)).difference(order))
    classes = _colour_greedily(red_graph, order)
    # Recolouring class by class adds no colour, and may remove some (Culberson 1992).
    for _ in range(_RECOLOUR_ITERATIONS):
        classes = _colour_greedily(red_graph, chain.from_iterable(reversed(classes)))
    # A speaker who is in no pair gets a singleton group.
    labels = list(range(clusters.speaker_count, 2 * clusters.speaker_count))
    for colour, members in enumerate(classes):
        for speaker in members:
            labels[speaker] = colour
    _merge_classes(labels, classes, clusters.blue)
    return np.array(labels, np.int64)


def _colour_greedily(graph: dict[int, int], order: Iterable[int]) -> list[list[int]]:
    """Give each speaker in `order` the first colour that no neighbour has. Return the classes."""
    classes: list[list[int]] = []
    class_masks: list[int] = []
    for speaker in order:
        neighbours = graph.get(speaker, 0)
        for colour, class_mask in enumerate(class_masks):
            if not class_mask & neighbours:
                classes[colour].append(speaker)
                class_masks[colour] |= 1 << speaker
                break
        else:
            classes.append([speaker])
            class_masks.append(1 << speaker)
    return classes


def _merge_classes(labels: list[int], classes: list[list[int]], blue: list[Pair]) -> None:
    """Repeatedly merge the two `classes` with the highest density of `blue` edges, in place.

    Stop when that density is below `MIN_MERGE_DENSITY`. `labels` holds each speaker's class index.
    Ties go to the lowest indices.
    """
    edge_counts = [[0] * len(classes) for _ in classes]
    for first, second in blue:
        edge_counts[labels[first]][labels[second]] += 1
    remaining = list(range(len(classes)))
    while True:
        best_density, best_pair = 0.0, (0, 0)
        for first, second in combinations(remaining, 2):
            edge_count = edge_counts[first][second] + edge_counts[second][first]
            density = edge_count / (len(classes[first]) * len(classes[second]))
            if density > best_density:
                best_density, best_pair = density, (first, second)
        if best_density < MIN_MERGE_DENSITY:
            return
        target, source = best_pair
        remaining.remove(source)
        classes[target] += classes[source]
        for speaker in classes[source]:
            labels[speaker] = target
        for other in remaining:
            edge_counts[target][other] += edge_counts[source][other] + edge_counts[other][source]
