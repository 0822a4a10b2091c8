"""Extracts the content words of a text, using the Stopwords ISO lists.

A stop word in one language can be a content word in another ("die", "war", "bin"), so a language's
list applies only while enough of the recent tokens are on it. The English list always applies,
because English occurs in chat of every language.
"""

from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np
import stopwordsiso

from models.core.arrays import Bools, Ints, counts_to_offsets, offsets_to_segment_ids
from models.kernels.decorators import kernel, subkernel
from models.kernels.intrinsics import count_bits
from models.text.characters import HAN, TABLE_SIZE
from models.text.tokens import GRAM, HASHTAG, WORD, TokenisedTexts, tokenise
from models.text.vocabulary import UNKNOWN_ID, Vocabulary, find_token_id, prefetch_slot

MAX_WORDS_PER_TEXT = 128

# Language `i` is bit `i` of an int64 mask.
_LANGUAGES = ("en", *sorted(stopwordsiso.langs() - {"en"}))[:63]
_ENGLISH_BIT = 1

_MAX_WORD_LENGTH = 32
# A word of at least this length may contain a tripled letter, as "Schifffahrt" does.
_MIN_COMPOUND_LENGTH = 8
# Two-letter content words are rare below this code point and common above it, as in Korean.
_FIRST_SYLLABIC_CODE_POINT = 0x900
# A list applies while at least one token in this many is on it and not on the English list.
_TOKENS_PER_STOP_WORD = 25
# All language counts are halved when the total token count reaches this value.
_MAX_TOKEN_COUNT = 65_536
# The index of the total in the language counts. It is the index of English, which needs no count.
_TOTAL_INDEX = 0
_WORD_KIND_MASK = 1 << WORD | 1 << GRAM | 1 << HASHTAG

# The kernel writes the arrays of a `ContentWords` to these rows of one buffer.
_COLUMN_COUNT = 5
_ROWS, _OFFSETS, _HASHES, _STARTS, _ENDS = range(_COLUMN_COUNT)


class ContentWords(NamedTuple):
    """The distinct words of each text that has any. The arrays are int64.

    Text `rows[i]` has the words `offsets[i]:offsets[i + 1]`. Word `w` has the hash `hashes[w]`, and
    is `joined[starts[w]:ends[w]]`.
    """

    joined: str
    rows: Ints
    offsets: Ints
    hashes: Ints
    starts: Ints
    ends: Ints

    def get_word_rows(self) -> Ints:
        """Return the row of each word."""
        return self.rows[offsets_to_segment_ids(self.offsets)]

    def get_spellings(self, indices: Ints) -> list[str]:
        """Return the words at `indices`, in lower case."""
        spans = zip(self.starts[indices].tolist(), self.ends[indices].tolist(), strict=True)
        joined = self.joined
        return [joined[start:end].lower() for start, end in spans]


class _StopWordTables(NamedTuple):
    """The stop words of all of `_LANGUAGES`. `slots` and `hashes` are a `HashTable`."""

    slots: Ints
    hashes: Ints
    language_masks: Ints  # int64[token ids]: the languages that list the token
    is_particle: Bools  # bool[TABLE_SIZE]: the characters that are Chinese stop words by themselves


def create_language_counts() -> Ints:
    """Return zeroed int64 counters of recent stop words, one per language."""
    return np.zeros(len(_LANGUAGES), np.int64)


def extract_content_words(
    text: TokenisedTexts, rows: Ints, is_name: Bools, language_counts: Ints
) -> ContentWords:
    """Return the content words of `text` at `rows`, skipping the tokens where `is_name` is true.

    Adds the tokens to `language_counts` in place.
    """
    columns = np.empty((_COLUMN_COUNT, len(text.hashes) + 1), np.int64)
    row_count, word_count = _extract_word_columns(
        text.chars, text.classes, text.token_offsets, text.starts, text.ends, text.kinds,
        text.hashes, rows, is_name, *_load_stop_words(), language_counts, columns,
    )  # fmt: skip
    return ContentWords(
        text.joined,
        columns[_ROWS, :row_count],
        columns[_OFFSETS, : row_count + 1],
        columns[_HASHES, :word_count],
        columns[_STARTS, :word_count],
        columns[_ENDS, :word_count],
    )


def merge_words(first: ContentWords, second: ContentWords) -> ContentWords:
    """Return the words of `first` and `second`, stably sorted by row."""
    char_offset = len(first.joined)
    word_rows = np.concatenate((first.get_word_rows(), second.get_word_rows()))
    order = np.argsort(word_rows, kind="stable")
    word_counts = np.bincount(word_rows)
    rows = np.flatnonzero(word_counts)
    return ContentWords(
        first.joined + second.joined,
        rows,
        counts_to_offsets(word_counts[rows]),
        np.concatenate((first.hashes, second.hashes))[order],
        np.concatenate((first.starts, second.starts + char_offset))[order],
        np.concatenate((first.ends, second.ends + char_offset))[order],
    )


@cache
def _load_stop_words() -> _StopWordTables:
    """Return tables of the stop words that are one token, and of all stop words' n-grams."""
    word_lists = [stopwordsiso.stopwords(language) for language in _LANGUAGES]
    text = tokenise(list(chain.from_iterable(word_lists)))
    word_masks = np.repeat(1 << np.arange(len(_LANGUAGES)), list(map(len, word_lists)))
    token_words = offsets_to_segment_ids(text.token_offsets)
    is_listed = (np.diff(text.token_offsets)[token_words] == 1) | (text.kinds == GRAM)
    vocabulary = Vocabulary(np.empty(0, np.int64))
    token_ids, _ = vocabulary.add(text.hashes[is_listed])
    language_masks = np.zeros(len(vocabulary), np.int64)
    np.bitwise_or.at(language_masks, token_ids, word_masks[token_words[is_listed]])
    is_particle = np.zeros(TABLE_SIZE, np.bool_)
    is_particle[[ord(word) for word in stopwordsiso.stopwords("zh") if len(word) == 1]] = True
    return _StopWordTables(*vocabulary.table, language_masks, is_particle)


@kernel
def _extract_word_columns(
    chars: Ints,
    classes: Ints,
    token_offsets: Ints,
    starts: Ints,
    ends: Ints,
    kinds: Ints,
    hashes: Ints,
    rows: Ints,
    is_name: Bools,
    stop_slots: Ints,
    stop_hashes: Ints,
    language_masks: Ints,
    is_particle: Bools,
    language_counts: Ints,
    columns: Ints,
) -> tuple[int, int]:
    """Write the arrays of a `ContentWords` to `columns`, and return its row count and word count.

    The arguments before `rows` are fields of `TokenisedTexts`, and the four after `is_name` are a
    `_StopWordTables`. `rows` is int64[n], `is_name` is bool[tokens], and `columns` is
    int64[_COLUMN_COUNT, tokens + 1]. Updates `language_counts`, int64[languages], in place.
    """
    columns[_OFFSETS, 0] = row_count = count = 0
    for row in rows:
        row_start = count
        for token in range(token_offsets[row], token_offsets[row + 1]):
            prefetch_slot(stop_slots, hashes, token)
            if not _WORD_KIND_MASK >> kinds[token] & 1 or is_name[token]:
                continue
            token_id = find_token_id((stop_slots, stop_hashes), hashes[token])
            language_mask = 0 if token_id == UNKNOWN_ID else language_masks[token_id]
            is_stop_word = _count_token(language_mask, language_counts)
            if is_stop_word or count - row_start == MAX_WORDS_PER_TEXT:
                continue
            start, end = starts[token], ends[token]
            if classes[start] == HAN:
                if _is_all_particles(chars, start, end, is_particle):
                    continue
            elif not _is_plausible_word(chars, start, end):
                continue
            is_repeat = False
            for index in range(row_start, count):
                is_repeat |= columns[_HASHES, index] == hashes[token]
            if not is_repeat:
                columns[_HASHES, count] = hashes[token]
                columns[_STARTS, count], columns[_ENDS, count] = start, end
                count += 1
        if count > row_start:
            columns[_ROWS, row_count], columns[_OFFSETS, row_count + 1] = row, count
            row_count += 1
    return row_count, count


@subkernel
def _count_token(language_mask: int, language_counts: Ints) -> bool:
    """Count a token for the languages in `language_mask`, and return whether any list applies.

    Updates `language_counts`, int64[languages], in place.
    """
    if language_counts[_TOTAL_INDEX] == _MAX_TOKEN_COUNT:
        for language in range(len(language_counts)):
            language_counts[language] //= 2
    language_counts[_TOTAL_INDEX] += 1
    if language_mask & _ENGLISH_BIT:
        return True
    is_stop_word = False
    while language_mask:
        language = count_bits((language_mask & -language_mask) - 1)
        language_mask = language_mask & (language_mask - 1)
        language_counts[language] += 1
        is_stop_word |= (
            language_counts[language] * _TOKENS_PER_STOP_WORD >= language_counts[_TOTAL_INDEX]
        )
    return is_stop_word


@subkernel
def _is_all_particles(chars: Ints, start: int, end: int, is_particle: Bools) -> bool:
    """Return whether `is_particle`, bool[TABLE_SIZE], is true for all of `chars[start:end]`."""
    particle_count = 0
    for index in range(start, end):
        particle_count += chars[index] < TABLE_SIZE and is_particle[chars[index]]
    return particle_count == end - start


@subkernel
def _is_plausible_word(chars: Ints, start: int, end: int) -> bool:
    """Return whether the uint32 `chars[start:end]` has a valid length and is not repetitive.

    "hahah" and "noooo" are repetitive.
    """
    min_length = 3 if chars[start] < _FIRST_SYLLABIC_CODE_POINT else 2
    if not min_length <= end - start <= _MAX_WORD_LENGTH:
        return False
    repeat_count, has_triple = 0, False
    second_last, last = chars[start], chars[start + 1]
    for index in range(start + 2, end):
        char = chars[index]
        repeat_count += char == second_last
        has_triple |= (char == second_last) & (char == last)
        second_last, last = last, char
    is_elongated = has_triple and (repeat_count > 1 or end - start < _MIN_COMPOUND_LENGTH)
    return not is_elongated and repeat_count < max(2, (end - start) * 2 // 3)
