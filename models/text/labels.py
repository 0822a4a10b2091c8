"""Selects the words that label a topic or a cluster."""

from collections.abc import Iterable, Sequence

import numpy as np

from models.core.arrays import Floats, Ints
from models.kernels.decorators import kernel
from models.text.characters import FIRST_NGRAM_CHARACTER, is_ngram_script

MAX_LABEL_WORDS = 10

# Words are ranked by count × recurrence rate × (the topic's share of the word's count) ** this.
_EXCLUSIVITY_EXPONENT = 0.5
_STEM_LENGTH = 4
_MAX_SUFFIX_LENGTH = 3
# The n-grams of one word have similar counts: the smaller is at least this share of the larger.
_MIN_NGRAM_COUNT_RATIO = 0.7
_MAX_CANDIDATES = 3 * MAX_LABEL_WORDS
# A word recurs if it occurs again within this many posts.
_RECURRENCE_WINDOW_POSTS = 12
# Recurrence rates are smoothed with this many pseudo-occurrences, which recur at this rate.
_PRIOR_COUNT, _PRIOR_RECURRENCE_RATE = 6.0, 0.05


def label_topics(
    word_topic: Floats, spellings: Sequence[str], recurrence_rates: Floats
) -> list[list[str]]:
    """Return the highest-ranked words of each column of the `word_topic` count matrix.

    `spellings` and `recurrence_rates` have one entry per row of `word_topic`.
    """
    topic_count = word_topic.shape[1]
    word_ids, topics = np.divmod((word_topic > 0).ravel().nonzero()[0], topic_count)
    counts = word_topic[word_ids, topics].astype(np.float64)
    exclusivities = counts / np.bincount(word_ids, counts)[word_ids]
    scores = counts * exclusivities**_EXCLUSIVITY_EXPONENT * recurrence_rates[word_ids]
    candidates = np.empty((topic_count, _MAX_CANDIDATES + 1), np.int64)
    sizes = np.zeros(topic_count, np.int64)
    _select_top_entries(topics, scores, candidates, sizes)
    labels: list[list[str]] = [[] for _ in range(topic_count)]
    for topic, size in enumerate(sizes.tolist()):
        if size:
            entries = candidates[topic, :size]
            words = map(spellings.__getitem__, word_ids[entries].tolist())
            labels[topic] = build_label(zip(words, counts[entries].tolist(), strict=True))
    return labels


@kernel
def _select_top_entries(topics: Ints, scores: Floats, candidates: Ints, sizes: Ints) -> None:
    """Write each topic's highest-scoring entries to `candidates[topic, :sizes[topic]]`, best first.

    `topics` is int64[entries] and `scores` is float64[entries]. `candidates` is
    int64[topics, _MAX_CANDIDATES + 1], and `sizes` is int64[topics] and zero on entry. Ties go to
    the earlier entry.
    """
    for entry in range(len(topics)):
        topic = topics[entry]
        rank = sizes[topic]
        sizes[topic] += rank < _MAX_CANDIDATES
        while rank and scores[candidates[topic, rank - 1]] < scores[entry]:
            candidates[topic, rank] = candidates[topic, rank - 1]
            rank -= 1
        candidates[topic, rank] = entry


def compute_recurrence_rates(word_offsets: Ints, word_ids: Ints, vocabulary_size: int) -> Floats:
    """Return each word's rate of recurrence above chance, as float64[vocabulary_size].

    The words of post `i` are `word_ids[word_offsets[i]:word_offsets[i + 1]]`; both are 1-D integer
    arrays. Topical words recur within a few posts, while fillers such as "yeah", "stuff" and
    "pretty" do not, so a low rate identifies unlisted stop words in any language.
    """
    counts, recurrences, window_ends = np.zeros((3, vocabulary_size))
    _count_recurrences(word_offsets, word_ids, counts, recurrences, window_ends)
    expected_isolated = counts * np.exp(counts * -_RECURRENCE_WINDOW_POSTS / len(word_offsets))
    excess = np.maximum(0.0, recurrences - (counts - expected_isolated))
    rates: Floats = (excess + _PRIOR_COUNT * _PRIOR_RECURRENCE_RATE) / (
        expected_isolated + _PRIOR_COUNT
    )
    return rates


@kernel
def _count_recurrences(
    word_offsets: Ints, word_ids: Ints, counts: Floats, recurrences: Floats, window_ends: Floats
) -> None:
    """Add each word's occurrences to `counts`, and those that are recurrences to `recurrences`.

    Both are float64[words]. So is the scratch array `window_ends`, which must be zero on entry.
    """
    for post in range(len(word_offsets) - 1):
        for index in range(word_offsets[post], word_offsets[post + 1]):
            word_id = word_ids[index]
            counts[word_id] += 1
            recurrences[word_id] += post < window_ends[word_id]
            window_ends[word_id] = post + _RECURRENCE_WINDOW_POSTS + 1


def build_label(ranked_words: Iterable[tuple[str, float]]) -> list[str]:
    """Return up to `MAX_LABEL_WORDS` of `ranked_words`, which are (word, count) pairs, best first.

    Inflections of an earlier word are dropped, and overlapping n-grams are merged.
    """
    label: list[str] = []
    counts: list[float] = []
    words_by_stem: dict[str, str] = {}
    for word, count in ranked_words:
        # Each first condition only avoids a function call.
        if word >= FIRST_NGRAM_CHARACTER and is_ngram_script(word[0]):
            if _merge_ngram(label, counts, word, count):
                continue
        else:
            earlier_word = words_by_stem.setdefault(word[:_STEM_LENGTH].rstrip("s"), word)
            if earlier_word is not word and _are_inflections(earlier_word, word):
                continue
        if len(label) == MAX_LABEL_WORDS:
            break
        label.append(word)
        counts.append(count)
    return label


def _are_inflections(first: str, second: str) -> bool:
    """Return whether one of `first` and `second` is the other plus a short suffix."""
    shorter, longer = (first, second) if len(first) < len(second) else (second, first)
    suffix_length = len(longer) - len(shorter)
    return 0 < suffix_length <= _MAX_SUFFIX_LENGTH and longer.startswith(shorter.rstrip("ey"))


def _merge_ngram(label: list[str], counts: list[float], ngram: str, count: float) -> bool:
    """Merge `ngram` into a word of `label` in place, and return whether that was possible.

    The word must contain `ngram`, or overlap it and have an entry in `counts` similar to `count`.
    """
    for index, word in enumerate(label):
        if ngram in word:
            return True
        if min(count, counts[index]) >= _MIN_NGRAM_COUNT_RATIO * max(count, counts[index]):
            merged = _join_overlapping(word, ngram) or _join_overlapping(ngram, word)
            if merged:
                label[index] = merged
                return True
    return False


def _join_overlapping(left: str, right: str) -> str | None:
    """Return `left` extended by `right` if they overlap by half of the shorter or more, or None."""
    min_length = min(len(left), len(right))
    for overlap in range(min_length - 1, (min_length - 1) // 2, -1):
        if left.endswith(right[:overlap]):
            return left + right[overlap:]
    return None
