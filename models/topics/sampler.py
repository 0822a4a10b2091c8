"""Collapsed Gibbs sampling for the tag-topic model (Tsai 2011, after Rosen-Zvi et al. 2004).

Each token of a post draws one of the post's tags uniformly, a topic from that tag, and a word from
that topic. With the distributions integrated out, a token of word w is assigned tag x and topic k
with probability proportional to

    (n_xk + α_k) / (n_x + Σα)  ·  (n_wk + β) / (n_k + Vβ)

where each n counts the other tokens' assignments and V is the vocabulary size. A batch fit and the
online model differ only in which posts they resample, and when.

`Corpus` and `CountTables` document their arrays. In every kernel here, `alphas` is float32
(topics,), where the number of topics is a multiple of `LANES`.
"""

import numpy as np

from models.core.arrays import Floats, Ints
from models.kernels.decorators import kernel, subkernel
from models.kernels.intrinsics import LANES, prefetch_element, search_prefix_sums
from models.kernels.simd import load_lanes, store_lanes, sum_lanes, zero_lane
from models.topics.corpus import UNASSIGNED, Corpus, CountTables
from models.topics.tags import MAX_TAGS_PER_POST

BETA = np.float32(0.01)

_ONE = np.float32(1)
LCG_MULTIPLIER = np.uint64(6364136223846793005)
_LCG_INCREMENT = np.uint64(1442695040888963407)
_FRACTION_BITS = 24
_PREFETCH_DISTANCE_TOKENS = 16

# Float32 buffers: scales (topics,), weights (MAX_TAGS_PER_POST, topics) and masses
# (MAX_TAGS_PER_POST,).
type Scratch = tuple[Floats, Floats, Floats]


def resample_posts(
    corpus: Corpus,
    counts: CountTables,
    alphas: Floats,
    vocabulary_size: int,
    posts: Ints,
    seed: int,
) -> None:
    """Sample a new tag and topic for each token of `posts`, an int64 array of post indices.

    Updates `corpus.word_tags`, `corpus.word_topics` and `counts` in place. A topic whose entry in
    `alphas` is 0 stays empty. `seed` determines the random numbers.
    """
    scratch = make_scratch(len(alphas))
    _resample_kernel(corpus, counts, alphas, vocabulary_size, posts, seed, scratch)


def make_scratch(topic_count: int) -> Scratch:
    """Allocate uninitialised `Scratch` buffers for `topic_count` topics."""
    weights = np.empty((MAX_TAGS_PER_POST, topic_count), np.float32)
    return np.empty(topic_count, np.float32), weights, np.empty(MAX_TAGS_PER_POST, np.float32)


def _resample(
    corpus: Corpus,
    counts: CountTables,
    alphas: Floats,
    vocabulary_size: int,
    posts: Ints,
    seed: int,
    scratch: Scratch,
) -> None:
    """Run `resample_posts`, overwriting the `scratch` buffers."""
    beta_sum, alpha_sum = np.float32(vocabulary_size) * BETA, sum_float32(alphas)
    scales = scratch[0]
    for topic in range(len(alphas)):
        scales[topic] = _ONE / (counts.topic_totals[topic] + beta_sum)
    rng_state = np.uint64(seed) * _LCG_INCREMENT
    for post in posts:
        tags = corpus.tags[corpus.tag_offsets[post] : corpus.tag_offsets[post + 1]]
        for token in range(corpus.word_offsets[post], corpus.word_offsets[post + 1]):
            rng_state = rng_state * LCG_MULTIPLIER + _LCG_INCREMENT
            word = corpus.words[token]
            old_tag, old_topic = corpus.word_tags[token], corpus.word_topics[token]
            tag, topic = _sample_assignment(
                counts,
                alphas,
                (alpha_sum, beta_sum),
                word,
                (old_tag, old_topic),
                tags,
                _to_unit_interval(rng_state),
                scratch,
            )
            if topic == old_topic and tag == old_tag:
                continue
            if old_topic == UNASSIGNED:
                counts.word_totals[word] += _ONE
            else:
                add_assignment(counts, word, old_tag, old_topic, -_ONE)
                scales[old_topic] = _ONE / (counts.topic_totals[old_topic] + beta_sum)
            add_assignment(counts, word, tag, topic, _ONE)
            scales[topic] = _ONE / (counts.topic_totals[topic] + beta_sum)
            corpus.word_tags[token], corpus.word_topics[token] = tag, topic


_resample_kernel, resample_with_scratch = kernel(_resample), subkernel(_resample)


@subkernel
def _sample_assignment(
    counts: CountTables,
    alphas: Floats,
    prior_sums: tuple[np.float32, np.float32],
    word: int,
    old_assignment: tuple[int, int],
    tags: Ints,
    quantile: np.float32,
    scratch: Scratch,
) -> tuple[int, int]:
    """Return the (tag, topic) at `quantile` of the conditional distribution of a token of `word`.

    `tags` is int32 (n,), the post's tags. `prior_sums` is (Σα, Vβ), and `old_assignment` is the
    token's current (tag, topic). Overwrites the weights and masses in `scratch`.

    Most tokens keep their topic. That topic is therefore tested first, which avoids the search, and
    the token's own count is subtracted here, which avoids updating the tables twice.
    """
    (alpha_sum, beta_sum), (scales, weights, masses) = prior_sums, scratch
    self_count, current_topic = (
        np.float32(old_assignment[1] != UNASSIGNED),
        max(old_assignment[1], 0),
    )
    word_probability = counts.word_topic[word, current_topic] - self_count + BETA
    word_probability /= counts.topic_totals[current_topic] - self_count + beta_sum

    total = np.float32(0)
    for index in range(len(tags)):
        tag, tag_self_count = tags[index], self_count * (tags[index] == old_assignment[0])
        mass = (
            counts.tag_topic[tag, current_topic] - tag_self_count + alphas[current_topic]
        ) * word_probability
        mass += _compute_topic_weights(
            counts, alphas, scales, word, tag, current_topic, weights[index]
        )
        masses[index] = mass / (counts.tag_totals[tag] - tag_self_count + alpha_sum)
        total += masses[index]

    index, threshold = _select_interval(masses, len(tags), total * quantile)
    tag, tag_self_count = tags[index], self_count * (tags[index] == old_assignment[0])
    threshold *= counts.tag_totals[tag] - tag_self_count + alpha_sum
    threshold -= (
        counts.tag_topic[tag, current_topic] - tag_self_count + alphas[current_topic]
    ) * word_probability
    if threshold < 0:
        return tag, current_topic
    topic = search_prefix_sums(weights[index], threshold)
    # Rounding can put the threshold beyond the last topic, or in a topic whose α is 0.
    return tag, topic if topic < len(alphas) and alphas[topic] else current_topic


@subkernel
def sum_float32(values: Floats) -> np.float32:
    """Return the sum of `values`, a float32 (n,) array."""
    total = np.float32(0)
    for index in range(len(values)):
        total += values[index]
    return total


@subkernel
def add_assignment(counts: CountTables, word: int, tag: int, topic: int, delta: np.float32) -> None:
    """Add `delta`, 1 or -1, to the entries of `counts` for one (`word`, `tag`, `topic`).

    `counts.word_totals` is not changed.
    """
    counts.word_topic[word, topic] += delta
    counts.tag_topic[tag, topic] += delta
    counts.tag_totals[tag] += delta
    counts.topic_totals[topic] += delta


@subkernel
def _compute_topic_weights(
    counts: CountTables,
    alphas: Floats,
    scales: Floats,
    word: int,
    tag: int,
    excluded_topic: int,
    weights: Floats,
) -> np.float32:
    """Overwrite `weights` with each topic's weight for `word` and `tag`, and return their sum.

    `excluded_topic` gets weight 0. `weights` and `scales` are float32 (topics,), and `scales` holds
    1 / (n_k + Vβ).
    """
    topic_count, total = len(alphas), load_lanes(alphas, 0) * 0
    for start in range(0, topic_count, LANES):
        tag_terms = load_lanes(counts.tag_topic, tag * topic_count + start) + load_lanes(
            alphas, start
        )
        word_terms = load_lanes(counts.word_topic, word * topic_count + start) + BETA
        lane_weights = zero_lane(
            tag_terms * word_terms * load_lanes(scales, start), excluded_topic - start
        )
        store_lanes(weights, start, lane_weights)
        total += lane_weights
    return sum_lanes(total)


@subkernel
def _to_unit_interval(rng_state: np.uint64) -> np.float32:
    """Return a float in [0, 1) from the high bits of `rng_state`, an LCG's most random bits."""
    return np.float32(rng_state >> np.uint64(64 - _FRACTION_BITS)) * np.float32(0.5**_FRACTION_BITS)


@subkernel
def _select_interval(masses: Floats, size: int, position: np.float32) -> tuple[int, np.float32]:
    """Return the index of the interval that contains `position`, and the offset within it.

    The intervals are consecutive, with the float32 lengths `masses[:size]`.
    """
    index = 0
    while index < size - 1 and position >= masses[index]:
        position -= masses[index]
        index += 1
    return index, position


@kernel
def count_tokens(corpus: Corpus, counts: CountTables, start: int, end: int) -> None:
    """Add the assignments of tokens `start:end` of `corpus` to `counts`, in place."""
    _, words, _, _, word_tags, word_topics = corpus
    topic_count = len(counts.topic_totals)
    for token in range(start, end):
        later = min(token + _PREFETCH_DISTANCE_TOKENS, end - 1)
        prefetch_element(counts.word_topic, words[later] * topic_count + word_topics[later])
        prefetch_element(counts.tag_topic, word_tags[later] * topic_count + word_topics[later])
        add_assignment(counts, words[token], word_tags[token], word_topics[token], _ONE)
        counts.word_totals[words[token]] += _ONE
