"""Incremental Gibbs updates of the online model, one post at a time.

`Corpus` and `CountTables` document their arrays. In every kernel here, `alphas` is float32
(SLOT_COUNT,) and `slot_ids` is int32 (SLOT_COUNT,): the α and the topic id of each slot.
"""

import numpy as np

from models.core.arrays import Floats, Ints
from models.kernels.decorators import kernel, subkernel
from models.kernels.intrinsics import LANES, prefetch_element
from models.topics.corpus import Corpus, CountTables
from models.topics.lifecycle import SeedScratch, argmax_topic, make_seed_scratch, try_seed_topic
from models.topics.sampler import (
    LCG_MULTIPLIER,
    Scratch,
    count_tokens,
    make_scratch,
    resample_with_scratch,
    sum_float32,
)
from models.topics.slot_table import (
    ALPHA,
    BACKGROUND_ALPHA,
    BACKGROUND_SLOT,
    DISABLED_ALPHA,
    SLOT_COUNT,
)

SEED_INTERVAL_POSTS = 32

# With fewer topics than this the background is disabled, or it would absorb a whole subject.
_MIN_TOPICS_FOR_BACKGROUND = 6
# After each new post, the posts at these lags are resampled, plus one pseudo-random post of the
# window (the rejuvenation of Canini, Shi and Griffiths 2009).
_REJUVENATION_LAGS = (0, 4, 32, 512)
# A post can create a topic if it has at least this many unseen words, and no more known words than
# unseen ones.
_MIN_NOVEL_WORDS = 3
# With this many active topics, only a bursty word creates another.
_NOVELTY_TOPIC_LIMIT = 43
# The weight of a post's tags in predicting its topic, in tokens.
_TAG_PRIOR_WEIGHT = np.float32(0.3)


def ingest_posts(
    corpus: Corpus,
    counts: CountTables,
    alphas: Floats,
    slot_ids: Ints,
    vocabulary_size: int,
    first_post: int,
    topic_ids: Ints,
    sequence_number: int,
    scratch_counts: Ints,
) -> None:
    """Ingest the posts `first_post:len(topic_ids)`, and write their topic ids to `topic_ids`.

    `sequence_number` counts all earlier posts, including evicted ones. `topic_ids` is int32
    (posts,). `scratch_counts` is int32 (words,), and is all zeros on entry and on return. Also
    updates the assignments in `corpus`, `counts` and `alphas` in place.
    """
    _ingest_with_scratch(
        corpus,
        counts,
        alphas,
        slot_ids,
        vocabulary_size,
        first_post,
        topic_ids,
        sequence_number,
        scratch_counts,
        make_scratch(SLOT_COUNT),
        make_seed_scratch(corpus.word_offsets, first_post, len(topic_ids)),
        np.empty(len(_REJUVENATION_LAGS) + 1, np.int64),
    )


@kernel
def _ingest_with_scratch(
    corpus: Corpus,
    counts: CountTables,
    alphas: Floats,
    slot_ids: Ints,
    vocabulary_size: int,
    first_post: int,
    topic_ids: Ints,
    sequence_number: int,
    scratch_counts: Ints,
    scratch: Scratch,
    seed_scratch: SeedScratch,
    schedule: Ints,
) -> None:
    """Run `ingest_posts`, overwriting `scratch`, `seed_scratch` and `schedule`."""
    for post in range(first_post, len(topic_ids)):
        _fill_schedule(schedule, post, sequence_number)
        for cold_post in (schedule[-2], schedule[-1], min(post + 1, len(topic_ids) - 1)):
            _prefetch_rows(corpus, counts, cold_post)
        topic_ids[post] = slot_ids[
            _assign_initial_topic(corpus, counts, alphas, slot_ids, post, scratch)
        ]
        resample_with_scratch(
            corpus, counts, alphas, vocabulary_size, schedule, sequence_number, scratch
        )
        sequence_number += 1
        if sequence_number % SEED_INTERVAL_POSTS == 0:
            slot = _find_free_slot(alphas, slot_ids)
            if slot != BACKGROUND_SLOT and try_seed_topic(
                corpus, counts, post + 1, slot, scratch_counts, seed_scratch
            ):
                alphas[slot] = ALPHA


@subkernel
def _fill_schedule(schedule: Ints, post: int, sequence_number: int) -> None:
    """Overwrite `schedule` with the indices of the posts to resample when `post` arrives.

    `schedule` is int64, with one entry for each lag and a last one derived from `sequence_number`.
    """
    for index in range(len(_REJUVENATION_LAGS)):
        lag = _REJUVENATION_LAGS[index]
        schedule[index] = post - (lag if lag <= post else lag % (post + 1))
    schedule[-1] = (np.uint64(sequence_number) * LCG_MULTIPLIER >> np.uint64(32)) % np.uint64(
        post + 1
    )


@subkernel
def _prefetch_rows(corpus: Corpus, counts: CountTables, post: int) -> None:
    """Prefetch the rows of `counts` that `post` uses. The tables far exceed the CPU cache."""
    for lane in range(0, SLOT_COUNT, LANES):
        prefetch_element(
            counts.tag_topic, corpus.tags[corpus.tag_offsets[post]] * SLOT_COUNT + lane
        )
    for token in range(corpus.word_offsets[post], corpus.word_offsets[post + 1]):
        for lane in range(0, SLOT_COUNT, 2 * LANES):
            prefetch_element(counts.word_topic, corpus.words[token] * SLOT_COUNT + lane)


@subkernel
def _assign_initial_topic(
    corpus: Corpus, counts: CountTables, alphas: Floats, slot_ids: Ints, post: int, scratch: Scratch
) -> int:
    """Return the slot of the new `post`'s topic, creating a topic if the post is novel.

    Overwrites the background's entry in `alphas`. For a new topic, also sets its α, assigns the
    post's tokens in `corpus` and adds them to `counts`. Overwrites `scratch`.
    """
    active_count = -1
    for slot in range(SLOT_COUNT):
        active_count += alphas[slot] != 0
    alphas[BACKGROUND_SLOT] = (
        BACKGROUND_ALPHA if active_count >= _MIN_TOPICS_FOR_BACKGROUND else DISABLED_ALPHA
    )
    if active_count and not (
        active_count < _NOVELTY_TOPIC_LIMIT and _is_novel(corpus, counts, post)
    ):
        return _predict_topic(corpus, counts, alphas, post, scratch)
    slot = _find_free_slot(alphas, slot_ids)
    alphas[slot] = ALPHA
    start, end = corpus.word_offsets[post], corpus.word_offsets[post + 1]
    for token in range(start, end):
        corpus.word_tags[token], corpus.word_topics[token] = (
            corpus.tags[corpus.tag_offsets[post]],
            slot,
        )
    count_tokens(corpus, counts, start, end)
    return slot


@subkernel
def _is_novel(corpus: Corpus, counts: CountTables, post: int) -> bool:
    """Return whether `post` starts a conversation and consists mostly of unseen words."""
    start, end = corpus.word_offsets[post], corpus.word_offsets[post + 1]
    unseen_count = 0
    for token in range(start, end):
        unseen_count += counts.word_totals[corpus.words[token]] == 0
    starts_conversation = counts.tag_totals[corpus.tags[corpus.tag_offsets[post]]] == 0
    return bool(
        starts_conversation and unseen_count >= max(_MIN_NOVEL_WORDS, end - start - unseen_count)
    )


@subkernel
def _find_free_slot(alphas: Floats, slot_ids: Ints) -> int:
    """Return the free slot with the lowest reserved id, or `BACKGROUND_SLOT` if none is free."""
    best_slot = BACKGROUND_SLOT
    for slot in range(SLOT_COUNT):
        if alphas[slot] == 0 and (
            best_slot == BACKGROUND_SLOT or slot_ids[slot] < slot_ids[best_slot]
        ):
            best_slot = slot
    return best_slot


@subkernel
def _predict_topic(
    corpus: Corpus, counts: CountTables, alphas: Floats, post: int, scratch: Scratch
) -> int:
    """Return the non-background slot with the highest expected count of `post`'s tokens.

    Overwrites `scratch`.
    """
    word_offsets, words, tag_offsets, tags, _, _ = corpus
    word_topic, tag_topic, _, tag_totals, topic_totals = counts
    scales, expected_counts = scratch[0], scratch[1][0]
    one, alpha_sum = np.float32(1), sum_float32(alphas)
    for topic in range(SLOT_COUNT):
        expected_counts[topic] = 0
    for index in range(tag_offsets[post], tag_offsets[post + 1]):
        tag = tags[index]
        scale = one / (tag_totals[tag] + alpha_sum)
        for topic in range(SLOT_COUNT):
            expected_counts[topic] += (tag_topic[tag, topic] + alphas[topic]) * scale
    for topic in range(SLOT_COUNT):
        scales[topic] = expected_counts[topic] / (topic_totals[topic] + np.float32(100))
        expected_counts[topic] *= _TAG_PRIOR_WEIGHT
    for index in range(word_offsets[post], word_offsets[post + 1]):
        word, total = words[index], np.float32(1e-12)
        for topic in range(SLOT_COUNT):
            total += word_topic[word, topic] * scales[topic]
        scale = one / total
        for topic in range(SLOT_COUNT):
            expected_counts[topic] += word_topic[word, topic] * scales[topic] * scale
    return argmax_topic(expected_counts)
