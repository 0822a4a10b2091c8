"""Finds the grouping that maximizes the likelihood of the observed collisions.

A collision is two speakers' posts within w seconds of each other. If the two post independently,
collisions are a Poisson process whose mean e is proportional to the product of their post counts.
If they are in one conversation, the mean is only a small fraction ρ of that. Given c collisions,
the log-likelihood ratio for "same group" is

    (1 − ρ) e + c ln ρ

The best grouping maximizes the sum of this over its within-group pairs, which is correlation
clustering. Unlike a minimum gap, it accounts for how many collisions were expected, so it needs far
fewer posts. The window w with the highest score is used.

Greedy single-speaker moves stop in local optima long before the evidence is exhausted, so the moves
are annealed. Since e is a product of two speakers' masses, a speaker's affinity for a group is
computed from running totals. A prior on the group sizes resolves near-ties in favour of the larger
group.
"""

import math
from functools import cache

import numpy as np

from models.core.arrays import Floats, Ints
from models.kernels.decorators import kernel
from models.timing.pair_statistics import CONTROL_BIN, MAX_SPEAKERS, sum_pair_products
from models.timing.pair_table import PairRows

# ρ. It is positive, so that other evidence can outweigh a single collision.
_COLLISION_RATIO = 0.02
_COLLISION_COST = np.float32(-math.log(_COLLISION_RATIO))
# A group's prior is (1 + size) to this power. An ambiguous speaker has few posts, which is itself
# evidence of a large group, so the exponent is higher than a Dirichlet prior's 1.
_SIZE_PRIOR_EXPONENT = 2
_LOG_PRIOR_BY_SIZE = np.array(
    [_SIZE_PRIOR_EXPONENT * math.log(1 + size) for size in range(MAX_SPEAKERS + 1)]
)

# At a temperature of 1, a sweep over the speakers samples from the posterior.
_START_TEMPERATURE, _END_TEMPERATURE = 2.0, 0.8
_MAX_ANNEALED_SWEEPS = 60
_MAX_ANNEALED_MOVES = 3000
_GREEDY_SWEEPS = 3
# The argmax of affinities plus Gumbel noise is a sample from their softmax. Reusing one noise table
# is several times faster than sampling the noise, and makes the result deterministic.
_GUMBEL_NOISE = np.random.default_rng(0).gumbel(size=10_007)
_MIN_NORMALIZER = np.finfo(float).eps


def group_by_likelihood(gap_counts: PairRows, post_counts: Ints) -> Ints:
    """Return a group label per speaker, given `gap_counts` and each speaker's `post_counts`.

    If no grouping has a positive score, every speaker is a singleton.
    """
    speaker_count = len(post_counts)
    best_score = 0.0
    best_labels: Ints = np.arange(speaker_count)
    if not len(gap_counts.values):
        return best_labels
    temperatures = _build_temperature_schedule(
        min(_MAX_ANNEALED_SWEEPS, _MAX_ANNEALED_MOVES // speaker_count)
    )
    shares = post_counts / max(int(post_counts.sum()), 1)
    normalizer = max(sum_pair_products(shares), _MIN_NORMALIZER)
    first, second, _, gap_bins, counts = gap_counts
    pair_costs, collision_count = np.zeros((speaker_count, speaker_count)), 0.0
    for gap_bin, bin_count in enumerate(np.bincount(gap_bins, counts).tolist()[:CONTROL_BIN]):
        if not bin_count:
            continue
        collision_count += bin_count
        _add_pair_costs(first, second, gap_bins, counts, gap_bin, pair_costs)
        # The product of two speakers' masses is (1 − ρ) e.
        masses = shares * math.sqrt((1 - _COLLISION_RATIO) * collision_count / normalizer)
        labels = np.empty(speaker_count, np.int64)
        score = _anneal_labels(
            masses,
            pair_costs,
            temperatures,
            _GUMBEL_NOISE,
            np.zeros((speaker_count + 1, speaker_count)),
            np.zeros(speaker_count + 1),
            np.zeros(speaker_count + 1, np.int64),
            labels,
        )
        if score > best_score:
            best_score, best_labels = score, labels
    return best_labels


@cache
def _build_temperature_schedule(annealed_sweep_count: int) -> Floats:
    """Return one temperature per sweep. The result is shared and must not be modified.

    Greedy sweeps, at temperature 0, create the groups at the start and converge at the end.
    """
    greedy = np.zeros(_GREEDY_SWEEPS)
    annealed = np.linspace(_START_TEMPERATURE, _END_TEMPERATURE, annealed_sweep_count)
    return np.concatenate([greedy, annealed, greedy])


@kernel
def _add_pair_costs(
    first: Ints, second: Ints, gap_bins: Ints, counts: Floats, gap_bin: int, pair_costs: Floats
) -> None:
    """Add −c ln ρ for the rows in `gap_bin` to the symmetric float64[speakers, speakers] matrix.

    `first`, `second`, `gap_bins` and `counts` are the columns of a `PairRows`.
    """
    for row in range(len(counts)):
        if gap_bins[row] == gap_bin:
            cost = counts[row] * _COLLISION_COST
            pair_costs[first[row], second[row]] += cost
            pair_costs[second[row], first[row]] += cost


@kernel
def _anneal_labels(
    masses: Floats,
    pair_costs: Floats,
    temperatures: Floats,
    noise: Floats,
    group_costs: Floats,
    group_masses: Floats,
    group_sizes: Ints,
    labels: Ints,
) -> float:
    """Overwrite `labels`, int64[speakers], by simulated annealing. Return their score.

    Each sweep moves every speaker to the group with the highest affinity plus noise. `masses` is
    float64[speakers], `pair_costs` float64[speakers, speakers], `temperatures` float64[sweeps], and
    `noise` a longer float64 table. The running totals must be zero on entry: `group_costs` is
    float64[speakers + 1, speakers], and `group_masses` and `group_sizes` have `speakers + 1`
    float64 and int64 entries.
    """
    speaker_count = len(masses)
    # All speakers start in a sentinel group with the last label, which is never a candidate.
    for speaker in range(speaker_count):
        labels[speaker] = speaker_count
    group_count = step = 0
    for temperature in temperatures:
        for speaker in range(speaker_count):
            old_group, mass = labels[speaker], masses[speaker]
            group_sizes[old_group] -= 1
            group_masses[old_group] -= mass
            # Only a greedy sweep may create a group, because noise would create them without limit.
            candidate_count = min(group_count + (temperature == 0), speaker_count)
            noise_offset = np.uint32(step * candidate_count) % np.uint32(
                len(noise) - candidate_count
            )
            best_group, best_affinity = 0, -np.inf
            for group in range(candidate_count):
                affinity = mass * group_masses[group] - group_costs[group, speaker]
                affinity += (
                    _LOG_PRIOR_BY_SIZE[group_sizes[group]]
                    + temperature * noise[np.int64(noise_offset) + group]
                )
                if affinity > best_affinity:
                    best_group, best_affinity = group, affinity
            labels[speaker] = best_group
            group_count = max(group_count, best_group + 1)
            group_sizes[best_group] += 1
            group_masses[best_group] += mass
            if best_group != old_group:
                for other in range(speaker_count):
                    group_costs[old_group, other] -= pair_costs[speaker, other]
                    group_costs[best_group, other] += pair_costs[speaker, other]
            step += 1
    score = 0.0
    for speaker in range(speaker_count):
        for other in range(speaker):
            if labels[other] == labels[speaker]:
                score += masses[speaker] * masses[other] - pair_costs[speaker, other]
    return score
