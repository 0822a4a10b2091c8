"""Extracts a post's words, excluding names, and the features of its characters and punctuation."""

import numpy as np

from models.conversations.dtypes import (
    LOG_COUNTS,
    MAX_WORDS,
    TOKEN_MATCH_DTYPE,
    Post,
    PostFeatures,
    TokenMatch,
    Workspace,
)
from models.conversations.weights import VocabularyEntry
from models.core.arrays import Bools, Ints
from models.core.records import RecordArray
from models.kernels.decorators import kernel, subkernel
from models.kernels.intrinsics import prefetch_element
from models.text.characters import CODE_PUNCTUATION, DIGIT, LETTER, SPACE, SYMBOL
from models.text.tokens import LINK, TextArrays

# Words that share a prefix count as forms of one word, which roughly holds in most languages.
_STEM_LENGTH = 5
_PREFETCH_DISTANCE = 16
_QUESTION_MARKS = tuple(map(ord, "?¿؟"))
_PERIODS = tuple(map(ord, ".。।"))
_CONTINUATION_MARKS = tuple(map(ord, ",:;-…、"))
_QUOTES = tuple(map(ord, '"`“«„「'))
_EMOTICON_EYES = tuple(map(ord, ":;="))
_EMOTICON_MOUTHS = tuple(map(ord, ")(pd/"))
_EXCLAMATION_MARK, _DOT = map(ord, "!.")


@kernel
def look_up_all_tokens(
    hashes: Ints, vocabulary: RecordArray[VocabularyEntry]
) -> RecordArray[TokenMatch]:
    """Return a match with `vocabulary_slot` and `rarity` for each of `hashes`, (tokens,) int64."""
    matches: RecordArray[TokenMatch] = np.zeros(len(hashes), TOKEN_MATCH_DTYPE)  # type: ignore[assignment]
    look_up_tokens(hashes, 0, len(hashes), vocabulary, matches)
    return matches


@subkernel
def look_up_tokens(
    hashes: Ints,
    start: int,
    stop: int,
    vocabulary: RecordArray[VocabularyEntry],
    matches: RecordArray[TokenMatch],
) -> None:
    """Write `vocabulary_slot` and `rarity` of `matches[start:stop]`.

    `hashes` is int64, with the length of `matches`. The length of `vocabulary` is a power of two.
    """
    mask = len(vocabulary) - 1
    for token in range(start, stop):
        prefetch_element(
            vocabulary, hashes[min(token + _PREFETCH_DISTANCE, len(hashes) - 1)] & mask
        )
        slot: int = hashes[token] & mask
        while vocabulary[slot].hash != 0 and vocabulary[slot].hash != hashes[token]:
            slot = (slot + 1) & mask
        matches[token].vocabulary_slot, matches[token].rarity = slot, vocabulary[slot].rarity


@subkernel
def compute_text_features(
    text: TextArrays,
    row: int,
    matches: RecordArray[TokenMatch],
    is_name: Bools,
    vocabulary: RecordArray[VocabularyEntry],
    post: Post,
    workspace: Workspace,
) -> None:
    """Write the words and text features of text `row` into `post` and `workspace`.

    A leading address is skipped. `matches` and `is_name` have one element per token of the batch.
    """
    chars, classes, bounds, first_tokens, _, ends = text[:6]
    start, end, features = bounds[row], bounds[row + 1], workspace.post_features
    features.has_no_text = start == end
    token, stop = first_tokens[row], first_tokens[row + 1]
    if token < stop and is_name[token]:
        while token < stop and is_name[token]:
            token += 1
        start = _skip_address_marker(classes, ends[token - 1], end)
    _extract_words(text, token, stop, matches, is_name, vocabulary, post, workspace)
    while start < end and classes[end - 1] == SPACE:
        end -= 1
    if start < end:
        _write_character_features(chars, classes, start, end, features)
        _write_boundary_features(chars, classes, start, end, features)
    post.char_count = end - start
    post.is_question, post.is_command = features.is_question, features.is_command


@subkernel
def _skip_address_marker(classes: Ints, offset: int, end: int) -> int:
    """Return `offset` advanced past punctuation and then past spaces, up to `end`."""
    while offset < end and SPACE < classes[offset] < SYMBOL:
        offset += 1
    while offset < end and classes[offset] == SPACE:
        offset += 1
    return offset


@subkernel
def _extract_words(
    text: TextArrays,
    start: int,
    stop: int,
    matches: RecordArray[TokenMatch],
    is_name: Bools,
    vocabulary: RecordArray[VocabularyEntry],
    post: Post,
    workspace: Workspace,
) -> None:
    """Write the tokens in `start:stop` that are not names into `post.stems` and `workspace`.

    Beyond `MAX_WORDS`, the first and last words are kept and rarer words evict more common ones.
    """
    chars, starts, ends, kinds = text[0], text[4], text[5], text[6]
    features, word_count, unknown_count = workspace.post_features, 0, 0
    for token in range(start, stop):
        if is_name[token]:
            continue
        entry, kind = vocabulary[matches[token].vocabulary_slot], kinds[token]
        word = min(word_count, MAX_WORDS - 1)
        if word_count >= MAX_WORDS:
            _evict_most_common_word(post, workspace)
        post.stems[word] = _hash_stem(chars, starts[token], ends[token], kind)
        workspace.embedding_rows[word] = entry.embedding_row or kind
        workspace.vocabulary_slots[word] = matches[token].vocabulary_slot
        workspace.rarities[word] = entry.rarity
        unknown_count += entry.hash == 0
        features.has_url = features.has_url or kind == LINK
        word_count += 1
    post.word_count = workspace.word_count = min(word_count, MAX_WORDS)
    features.word_count, features.has_no_words = LOG_COUNTS[min(word_count, 80)], word_count == 0
    features.unknown_word_ratio = unknown_count / (word_count + 1)


@subkernel
def _evict_most_common_word(post: Post, workspace: Workspace) -> None:
    """Free the last word slot of `post` and `workspace`.

    The last word replaces the most common word other than the first, if it is rarer than that.
    """
    last_word = evicted_word = MAX_WORDS - 1
    for word in range(1, last_word):
        if workspace.rarities[word] < workspace.rarities[evicted_word]:
            evicted_word = word
    post.stems[evicted_word] = post.stems[last_word]
    workspace.vocabulary_slots[evicted_word] = workspace.vocabulary_slots[last_word]
    workspace.embedding_rows[evicted_word] = workspace.embedding_rows[last_word]
    workspace.rarities[evicted_word] = workspace.rarities[last_word]


@subkernel
def _hash_stem(chars: Ints, start: int, end: int, kind: int) -> int:
    """Return a 31-bit hash of the prefix of `chars[start:end]`, or of all of it for a URL."""
    stem_hash = 0
    for offset in range(start, end if kind == LINK else min(end, start + _STEM_LENGTH)):
        stem_hash = (stem_hash + chars[offset]) * 0x2545F4914F6CDD1D
    return stem_hash >> 33


@subkernel
def _write_character_features(
    chars: Ints, classes: Ints, start: int, end: int, features: PostFeatures
) -> None:
    """Write the `features` that count or detect characters anywhere in `chars[start:end]`."""
    technical_count = digit_count = 0
    for offset in range(start, end):
        if classes[offset] == LETTER or classes[offset] == SPACE:
            continue
        char = chars[offset]
        technical_count += classes[offset] == CODE_PUNCTUATION
        digit_count += classes[offset] == DIGIT
        if char in _QUESTION_MARKS and (offset + 1 == end or classes[offset + 1] != LETTER):
            features.is_question = 1
        elif char in _QUOTES:
            features.has_quotes = 1
        elif classes[offset] == SYMBOL or (
            char in _EMOTICON_EYES and _is_emoticon(chars, classes, offset, end)
        ):
            features.has_emoticon = 1
    features.char_count = np.log(np.float32(1 + min(end - start, 450))) / 4
    features.technical_char_count = min(technical_count, 6) / 6
    features.digit_count = min(digit_count, 6) / 6


@subkernel
def _is_emoticon(chars: Ints, classes: Ints, start: int, end: int) -> bool:
    """Return whether the characters after `start` complete an emoticon such as `:)` or `;-p`."""
    mouth_offset = start + 2 if start + 2 < end and chars[start + 1] == ord("-") else start + 1
    return (
        mouth_offset < end
        and chars[mouth_offset] in _EMOTICON_MOUTHS
        and (mouth_offset + 1 == end or classes[mouth_offset + 1] == SPACE)
    )


@subkernel
def _write_boundary_features(
    chars: Ints, classes: Ints, start: int, end: int, features: PostFeatures
) -> None:
    """Write the `features` of the first and last characters of `chars[start:end]`."""
    last_char = chars[end - 1]
    has_ellipsis = end - start > 1 and last_char == _DOT and chars[end - 2] == _DOT
    features.ends_with_question_mark = last_char in _QUESTION_MARKS
    features.ends_with_exclamation_mark = last_char == _EXCLAMATION_MARK
    features.ends_with_period = last_char in _PERIODS and not has_ellipsis
    features.ends_with_continuation = last_char in _CONTINUATION_MARKS or has_ellipsis
    features.is_command = (
        chars[start] == _EXCLAMATION_MARK and start + 1 < end and classes[start + 1] >= LETTER
    )
    features.starts_with_symbol = classes[start] < LETTER
    features.is_correction = chars[start] == ord("*") or last_char == ord("*")
