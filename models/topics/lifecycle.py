"""Creation, merging and removal of online topics.

Gibbs sampling alone would assign a new subject to the nearest existing topic, and would never merge
two topics on one subject. So a bursty word seeds a topic with its posts, and similar topics merge.
Both steps compare distributions by their Bhattacharyya affinity, Σ√(pq), which is 1 for equal
distributions and 0 for disjoint ones.

`Corpus` and `CountTables` document their arrays. Here the tables have `SLOT_COUNT` columns.
"""

from operator import itemgetter

import numpy as np

from models.core.arrays import Bools, Floats, Ints, Records
from models.kernels.bitset import clear_lowest_bit, find_lowest_bit, mask_greater
from models.kernels.decorators import kernel, subkernel
from models.kernels.intrinsics import LANES
from models.kernels.simd import load_lanes, store_lanes
from models.topics.corpus import Corpus, CountTables
from models.topics.sampler import add_assignment
from models.topics.slot_table import BACKGROUND_SLOT, SLOT_COUNT

_RECENT_POST_COUNT = 128
_MIN_SEED_OCCURRENCES = 4
# The log-likelihood ratio at which a word counts as bursty.
_MIN_BURST_SCORE = 12.0
# An unseen word has a prior rate of one occurrence in this many tokens.
_PRIOR_TOKEN_COUNT = 2000.0
_MAX_SEED_CANDIDATES = 4
_MIN_MEMBERSHIP_AFFINITY = 0.3
# A topic with at least this many earlier tokens is drifting if their words cover less than this
# fraction of the candidate tokens.
_MIN_ESTABLISHED_TOKENS, _MIN_KNOWN_FRACTION = 20, 0.15
_MERGE_WORD_AFFINITY = 0.5
_MERGE_TAG_AFFINITY = 0.6
# With at least this many topics, a merge by tags may produce at most this fraction of all tokens. A
# large topic occurs in every long conversation, and would otherwise absorb all the others.
_SIZE_LIMIT_MIN_TOPICS, _MAX_TAG_MERGE_FRACTION = 16, 0.12
# Added to each topic's token count, because small topics can coincide by chance.
_AFFINITY_PSEUDOCOUNT = 20.0
# Less frequent words contribute little to an affinity, but most of its cost.
_MIN_WORD_FREQUENCY = 1 / 4_000
_MIN_CONVERSATION_TOKENS = 10.0
# Few tokens are reassigned, and a SIMD scan can skip a block of this many at once.
_SCAN_BLOCK_TOKENS = 64
_ROW_DTYPE = np.dtype([("values", "f4", SLOT_COUNT)])

# Int64 buffers for the tokens of the recent posts and for the candidate words, and a float64 buffer
# for the candidates' scores.
type SeedScratch = tuple[Ints, Ints, Floats]


def make_seed_scratch(word_offsets: Ints, first_post: int, post_count: int) -> SeedScratch:
    """Allocate the buffers to seed topics while posts `first_post:post_count` are ingested."""
    first_token = word_offsets.item(max(0, first_post - _RECENT_POST_COUNT))
    token_count = word_offsets.item(post_count) - first_token
    size = _MAX_SEED_CANDIDATES + 1
    return np.empty(token_count, np.int64), np.empty(size, np.int64), np.empty(size)


@subkernel
def try_seed_topic(
    corpus: Corpus,
    counts: CountTables,
    post_count: int,
    slot: int,
    scratch_counts: Ints,
    scratch: SeedScratch,
) -> bool:
    """Move the recent posts about a new subject into the empty `slot`. Return whether any moved.

    Only the first `post_count` posts are read. Updates `corpus.word_topics` and `counts` in place,
    and overwrites `scratch`. `scratch_counts` is int32 (words,), and is all zeros on entry and on
    return.
    """
    first_post = max(0, post_count - _RECENT_POST_COUNT)
    start, end = corpus.word_offsets[first_post], corpus.word_offsets[post_count]
    token_buffer, candidates, scores = scratch
    recent_words, recent_topics = corpus.words[start:end], corpus.word_topics[start:end]
    for rank in range(
        _find_bursty_words(
            recent_words, start, counts.word_totals, scratch_counts, candidates, scores
        )
    ):
        word = candidates[rank]
        token_count = _collect_cooccurring_tokens(
            corpus.word_offsets[first_post : post_count + 1], corpus.words, word, token_buffer
        )
        tokens = token_buffer[:token_count]
        topic = argmax_topic(counts.word_topic[word])
        topic_counts, topic_size = counts.word_topic[:, topic], counts.topic_totals[topic]
        affinity = _compute_affinity(corpus.words, tokens, topic_counts, topic_size, scratch_counts)
        if affinity < _MIN_MEMBERSHIP_AFFINITY or _is_topic_drifting(
            corpus.words,
            tokens,
            topic,
            topic_counts,
            topic_size,
            recent_words,
            recent_topics,
            scratch_counts,
        ):
            for token in tokens:
                _move_token(corpus, counts, token, slot)
            return True
    return False


@subkernel
def argmax_topic(weights: Floats) -> int:
    """Return the first slot with the maximum of `weights`, excluding the background slot.

    `weights` is float32 or uint16 (SLOT_COUNT,), and must be non-negative.
    """
    max_key = 0
    for slot in range(BACKGROUND_SLOT + 1, SLOT_COUNT):
        # Non-negative floats sort like their bit patterns, and an integer maximum is faster.
        bits: int = np.float32(weights[slot]).view(np.int32)  # type: ignore[assignment]
        max_key = max(max_key, bits * SLOT_COUNT + SLOT_COUNT - 1 - slot)
    return SLOT_COUNT - 1 - max_key % SLOT_COUNT


@subkernel
def _find_bursty_words(
    recent_words: Ints,
    earlier_token_count: int,
    word_totals: Floats,
    scratch_counts: Ints,
    words: Ints,
    scores: Floats,
) -> int:
    """Write the burstiest of `recent_words` to `words`, best first, and return their number.

    The score is the Poisson log-likelihood ratio of a word's recent count against its earlier rate.
    `recent_words` is int32 (n,), and `words` and `scores` are buffers of `SeedScratch`.
    `scratch_counts` is int32 (words,), and is all zeros on entry and on return.
    """
    for word in recent_words:
        scratch_counts[word] += 1
    candidate_count = 0
    for word in recent_words:
        observed, scratch_counts[word] = scratch_counts[word], 0
        if observed < _MIN_SEED_OCCURRENCES:
            continue
        rate = (word_totals[word] - observed + 1) / (earlier_token_count + _PRIOR_TOKEN_COUNT)
        expected = rate * len(recent_words)
        score = observed * np.log(observed / expected) - observed + expected
        if observed > expected and score >= _MIN_BURST_SCORE:
            rank = candidate_count
            while rank and scores[rank - 1] < score:
                words[rank], scores[rank] = words[rank - 1], scores[rank - 1]
                rank -= 1
            words[rank], scores[rank] = word, score
            candidate_count = min(candidate_count + 1, _MAX_SEED_CANDIDATES)
    return candidate_count


@subkernel
def _collect_cooccurring_tokens(word_offsets: Ints, words: Ints, word: int, tokens: Ints) -> int:
    """Collect the tokens of the posts that contain `word`, among those of `word_offsets`.

    Overwrites a prefix of the int64 buffer `tokens` with their indices, and returns its length.
    """
    token_count = post = 0
    token = word_offsets[0]
    while token < word_offsets[-1]:
        if words[token] != word:
            token += 1
            continue
        while word_offsets[post + 1] <= token:
            post += 1
        for index in range(word_offsets[post], word_offsets[post + 1]):
            tokens[token_count] = index
            token_count += 1
        token = word_offsets[post + 1]
    return token_count


@subkernel
def _is_topic_drifting(
    words: Ints,
    tokens: Ints,
    topic: int,
    topic_counts: Ints,
    topic_size: float,
    recent_words: Ints,
    recent_topics: Ints,
    scratch_counts: Ints,
) -> bool:
    """Return whether `tokens` match `topic` only through the recent tokens assigned to it.

    `tokens` is int64 (n,) and indexes `words`. `topic_counts` is the topic's column of
    `word_topic`, and `topic_size` its sum. `scratch_counts` is int32 (words,), and is all zeros on
    entry and on return.
    """
    recent_count = known_count = 0
    for index in range(len(recent_words)):
        is_in_topic = recent_topics[index] == topic
        scratch_counts[recent_words[index]] += is_in_topic
        recent_count += is_in_topic
    for token in tokens:
        known_count += topic_counts[words[token]] > scratch_counts[words[token]]
    for word in recent_words:
        scratch_counts[word] = 0
    is_established = topic_size - recent_count >= _MIN_ESTABLISHED_TOKENS
    return is_established and known_count < _MIN_KNOWN_FRACTION * len(tokens)


@subkernel
def _compute_affinity(
    words: Ints, tokens: Ints, topic_counts: Ints, topic_size: float, scratch_counts: Ints
) -> float:
    """Return the Bhattacharyya affinity between the words of `tokens` and those of a topic.

    The arguments are those of `_is_topic_drifting`.
    """
    for token in tokens:
        scratch_counts[words[token]] += 1
    affinity = 0.0
    for token in tokens:
        word = words[token]
        affinity += np.sqrt(scratch_counts[word] * topic_counts[word])
        scratch_counts[word] = 0
    return float(affinity / np.sqrt(len(tokens) * (topic_size + 1)))


@subkernel
def _move_token(corpus: Corpus, counts: CountTables, token: int, topic: int) -> None:
    """Assign `token` to `topic`, updating `corpus.word_topics` and `counts` in place."""
    word, tag, old_topic = corpus.words[token], corpus.word_tags[token], corpus.word_topics[token]
    add_assignment(counts, word, tag, old_topic, np.float32(-1))
    add_assignment(counts, word, tag, topic, np.float32(1))
    corpus.word_topics[token] = topic


@kernel
def reassign_topics(
    corpus: Corpus, counts: CountTables, token_count: int, target_slots: Ints
) -> None:
    """Move each of the first `token_count` tokens from its slot `s` to `target_slots[s]`.

    `target_slots` is int64 (SLOT_COUNT,), and maps most slots to themselves. Updates
    `corpus.word_topics` and `counts` in place.
    """
    moved_slot_mask, word_topics = 0, corpus.word_topics
    for slot in range(SLOT_COUNT):
        moved_slot_mask |= (target_slots[slot] != slot) << slot
    for start in range(0, token_count if moved_slot_mask else 0, _SCAN_BLOCK_TOKENS):
        block = word_topics[start : min(start + _SCAN_BLOCK_TOKENS, token_count)]
        block_slot_mask = 0
        for index in range(len(block)):
            block_slot_mask |= 1 << block[index]
        for index in range(len(block) if block_slot_mask & moved_slot_mask else 0):
            if target_slots[block[index]] != block[index]:
                _move_token(corpus, counts, start + index, target_slots[block[index]])


def find_similar_topics(counts: CountTables, is_conversation_tag: Bools) -> list[tuple[int, int]]:
    """Return the pairs of slots that share their words or conversations, most similar first.

    `is_conversation_tag` marks the rows of `counts.tag_topic` that are compared.
    """
    word_topic, tag_topic, word_totals, tag_totals, sizes = counts
    overlaps = np.zeros((2, SLOT_COUNT, SLOT_COUNT), np.float32)
    similarities = np.empty((SLOT_COUNT * SLOT_COUNT // 2, 3))
    pair_count = _score_similar_pairs(
        word_topic,
        tag_topic,
        word_totals,
        tag_totals * is_conversation_tag,
        sizes,
        overlaps,
        np.empty(1, _ROW_DTYPE),
        similarities,
    )
    ranked = sorted(similarities[:pair_count].tolist(), key=itemgetter(0), reverse=True)
    return [(int(first), int(second)) for _, first, second in ranked]


@kernel
def _score_similar_pairs(
    word_topic: Ints,
    tag_topic: Floats,
    word_totals: Floats,
    conversation_totals: Floats,
    sizes: Floats,
    overlaps: Floats,
    row_buffer: Records,
    similarities: Floats,
) -> int:
    """Write a (similarity, slot, later slot) row to `similarities` for each pair that should merge.

    Return the number of rows. The first five arguments are the fields of `CountTables`, where only
    conversations have a nonzero total. `overlaps` is float32 (2, SLOT_COUNT, SLOT_COUNT) and zero
    on entry. `row_buffer` is one record of `_ROW_DTYPE`, and `similarities` is float64 (pairs, 3).
    """
    token_count, topic_count = 0.0, 0
    for slot in range(SLOT_COUNT):
        token_count += sizes[slot]
        topic_count += sizes[slot] > 0
    word_overlaps, tag_overlaps, values = overlaps[0], overlaps[1], row_buffer[0]["values"]
    min_word_total = max(2.0, token_count * _MIN_WORD_FREQUENCY)
    _add_overlaps(word_topic, word_totals, min_word_total, values, word_overlaps)
    _add_overlaps(tag_topic, conversation_totals, _MIN_CONVERSATION_TOKENS, values, tag_overlaps)
    pair_count = 0
    for first in range(BACKGROUND_SLOT + 1, SLOT_COUNT):
        for second in range(first + 1, SLOT_COUNT if sizes[first] else 0):
            similarity = _normalise_overlap(word_overlaps, first, second) / _MERGE_WORD_AFFINITY
            if (
                topic_count < _SIZE_LIMIT_MIN_TOPICS
                or sizes[first] + sizes[second] <= _MAX_TAG_MERGE_FRACTION * token_count
            ):
                tag_affinity = _normalise_overlap(tag_overlaps, first, second)
                similarity = max(similarity, tag_affinity / _MERGE_TAG_AFFINITY)
            if similarity >= 1:
                similarities[pair_count, 0] = similarity
                similarities[pair_count, 1], similarities[pair_count, 2] = first, second
                pair_count += 1
    return pair_count


@subkernel
def _add_overlaps(
    table: Floats | Ints, row_totals: Floats, min_total: float, values: Floats, overlaps: Floats
) -> None:
    """Add Σ√(ab) of each two columns of `table` to the upper triangle of `overlaps`, in place.

    The diagonal gets each column's sum. `table` is uint16 or float32 (rows, SLOT_COUNT). Rows whose
    entry in `row_totals`, float32 (rows,), is below `min_total` are skipped. Overwrites `values`, a
    fixed-size float32 (SLOT_COUNT,) array.
    """
    for row in range(len(row_totals)):
        if row_totals[row] < min_total:
            continue
        for start in range(0, SLOT_COUNT, LANES):
            store_lanes(values, start, load_lanes(table, row * SLOT_COUNT + start))
        # Most rows have few nonzero entries.
        slots = mask_greater(values, 0)
        while len(slots):
            first, slots = find_lowest_bit(slots), clear_lowest_bit(slots)
            overlaps[first, first] += values[first]
            root, later_slots = np.sqrt(values[first]), slots
            while len(later_slots):
                second, later_slots = find_lowest_bit(later_slots), clear_lowest_bit(later_slots)
                overlaps[first, second] += root * np.sqrt(values[second])


@subkernel
def _normalise_overlap(overlaps: Floats, first: int, second: int) -> float:
    """Return the affinity of the slots `first < second`, given the sums of `_add_overlaps`."""
    first_total = overlaps[first, first] + _AFFINITY_PSEUDOCOUNT
    second_total = overlaps[second, second] + _AFFINITY_PSEUDOCOUNT
    return float(overlaps[first, second] / np.sqrt(first_total * second_total))
