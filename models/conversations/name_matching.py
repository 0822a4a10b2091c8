"""Finds the occurrences of participants' names in a post.

Names are looked up by a hash of their characters, so they can be in any script and contain spaces
and punctuation, and the cost does not depend on the number of participants. Decoration at either
end (`_wren_`, `[wren]`) is stripped. `addressing` decides whether a match is used as a name.
"""

import numpy as np

from models.conversations.dtypes import NO_PARTICIPANT, Participant, PostRing, TokenMatch
from models.core.arrays import Ints
from models.core.records import Record, RecordArray, field
from models.kernels.decorators import kernel, subkernel
from models.kernels.intrinsics import count_bits
from models.text.characters import HAN, LETTER, SYMBOL
from models.text.tokens import TextArrays

# One for the whole name, and one for its first word.
SLOTS_PER_NAME = 2
MAX_NAME_CHARS = 64

# Fuzzy matching considers the authors of this many recent posts.
_FUZZY_SEARCH_POST_COUNT = 48
_MIN_SIMILARITY = 0.55
_PREFIX_LETTER_COUNT = 7
_UNDERSCORE = ord("_")

# The names' `chars`, `classes` and `char_offsets`, as in `TokenisedTexts`, and each name's
# participant index, (name count,) int64.
type NameArrays = tuple[Ints, Ints, Ints, Ints]


class NameSlot(Record):
    """A slot of the name hash table, which uses linear probing. An empty slot has `key` 0."""

    key = field(np.int64)
    participant = field(np.int32, stored_name="person")
    # The length of the longest name that starts with this word.
    max_name_length = field(np.int32, stored_name="reach")


@kernel
def insert_all_names(
    name_table: RecordArray[NameSlot],
    participants: RecordArray[Participant],
    names: NameArrays,
) -> None:
    """Insert all `names` into `name_table`, whose length is a power of two.

    Overwrites the name hash and sketch of their owners in `participants`.
    """
    insert_names(name_table, participants, names, 0, len(names[-1]))


@subkernel
def insert_names(
    name_table: RecordArray[NameSlot],
    participants: RecordArray[Participant],
    names: NameArrays,
    start_index: int,
    stop_index: int,
) -> None:
    """Insert the `names` in `start_index:stop_index`, as `insert_all_names` does for all."""
    chars, classes, bounds, owners = names
    for name_index in range(start_index, stop_index):
        start, end = _strip_decoration(chars, classes, bounds[name_index], bounds[name_index + 1])
        owner: int = owners[name_index]
        participant = participants[owner]
        participant.name_hash = _insert_name(name_table, chars, classes, start, end, owner)
        participant.name_prefix, participant.name_bigrams = _sketch_name(chars, classes, start, end)


@subkernel
def _insert_name(
    name_table: RecordArray[NameSlot], chars: Ints, classes: Ints, start: int, end: int, owner: int
) -> int:
    """Insert the name `chars[start:end]` and its first word into `name_table`. Return its key."""
    key = 0
    in_first_word = True
    for offset in range(start, end):
        key = _extend_hash(key, chars[offset])
        if offset + 1 == end or (in_first_word and _is_word_end(chars, classes, offset + 1, end)):
            slot = name_table[_find_slot(name_table, key)]
            if slot.key == 0:
                slot.key, slot.participant = key, NO_PARTICIPANT
            slot.max_name_length = max(slot.max_name_length, end - start)
            in_first_word = False
            if offset + 1 == end:
                slot.participant = owner
    return key


@subkernel
def _strip_decoration(
    chars: Ints, classes: Ints, name_start: int, name_end: int
) -> tuple[int, int]:
    """Return `name_start` and `name_end` without the non-word characters at either end.

    A name that has no word character is left whole.
    """
    start, end = name_start, name_end
    while start < end and not _is_word_char(chars[start], classes[start]):
        start += 1
    while start < end and not _is_word_char(chars[end - 1], classes[end - 1]):
        end -= 1
    return (start, end) if start < end else (name_start, name_end)


@subkernel
def _is_word_char(char: int, char_class: int) -> bool:
    return char_class >= LETTER and char != _UNDERSCORE


@subkernel
def _is_word_end(chars: Ints, classes: Ints, offset: int, text_end: int) -> bool:
    """Return whether a word can end before `offset`. In scripts without spaces it always can."""
    if (
        offset == text_end
        or classes[offset - 1] >= HAN
        or classes[offset] >= HAN
        or classes[offset - 1] == SYMBOL
    ):
        return True
    return not _is_word_char(chars[offset], classes[offset])


@subkernel
def _extend_hash(key: int, char: int) -> int:
    """Return the non-zero hash of the string with hash `key` followed by `char`."""
    return (key + char) * 0x2545F4914F6CDD1D | 1 << 62


@subkernel
def _find_slot(name_table: RecordArray[NameSlot], key: int) -> int:
    """Return the index of `key` in `name_table`, or of the empty slot where it would go."""
    mask = len(name_table) - 1
    slot_index = (key >> 32) & mask
    while name_table[slot_index].key != 0 and name_table[slot_index].key != key:
        slot_index = (slot_index + 1) & mask
    return slot_index


@subkernel
def match_names(
    text: TextArrays,
    row: int,
    name_table: RecordArray[NameSlot],
    author: Participant,
    posts: PostRing,
    index: int,
    matches: RecordArray[TokenMatch],
) -> None:
    """Write the name fields of `matches` for the tokens of text `row`, which is `posts[index]`.

    `matches` has one element per token of the batch, with `rarity` already set. Also copies the
    name sketch of `author` to the post, and points their slot of `name_table` at them.
    """
    chars, classes, bounds, first_tokens, starts, ends = text[:6]
    post = posts[index]
    post.name_prefix, post.name_bigrams = author.name_prefix, author.name_bigrams
    # A name that two participants share resolves to the one who posted last.
    name_table[_find_slot(name_table, author.name_hash)].participant = post.author
    first_token, last_token = first_tokens[row], first_tokens[row + 1] - 1
    for token in range(first_token, last_token + 1):
        match = matches[token]
        _match_exact_name(chars, classes, starts[token], bounds[row + 1], name_table, match)
        is_at_edge = token == first_token or (token == last_token and match.rarity == 1)
        if is_at_edge and match.participant == NO_PARTICIPANT and match.rarity > 0.5:
            prefix, bigrams = _sketch_name(chars, classes, starts[token], ends[token])
            match.name_end = ends[token]
            _match_fuzzy_name(prefix, bigrams, posts, index, match)


@subkernel
def _match_exact_name(
    chars: Ints,
    classes: Ints,
    start: int,
    text_end: int,
    name_table: RecordArray[NameSlot],
    match: TokenMatch,
) -> None:
    """Write into `match` the longest name in `name_table` that begins at `chars[start]`."""
    while start + 1 < text_end and chars[start] == _UNDERSCORE:
        start += 1
    match.participant, match.similarity = NO_PARTICIPANT, 0
    key, offset, max_length = 0, start, 0
    while offset < text_end and (max_length == 0 or offset < start + max_length):
        key = _extend_hash(key, chars[offset])
        offset += 1
        if _is_word_end(chars, classes, offset, text_end):
            slot = name_table[_find_slot(name_table, key)]
            if slot.key != 0 and slot.participant != NO_PARTICIPANT:
                match.participant, match.name_end, match.similarity = slot.participant, offset, 1
            max_length = max_length or max(slot.max_name_length, 1)


@subkernel
def _sketch_name(chars: Ints, classes: Ints, start: int, end: int) -> tuple[int, int]:
    """Return the prefix and the bigram set of `chars[start:end]`, each packed into 64 bits.

    The prefix has a byte for each of the first letters. Each pair of adjacent letters sets one bit.
    """
    prefix = bigrams = letter_count = previous_char = 0
    for offset in range(start, end):
        if classes[offset] == LETTER or classes[offset] >= HAN:
            if letter_count < _PREFIX_LETTER_COUNT:
                prefix |= (chars[offset] % 255 + 1) << 8 * letter_count
            bigrams |= 1 << (_extend_hash(previous_char << 21, chars[offset]) >> 40 & 63)
            previous_char = chars[offset]
            letter_count += 1
    return prefix, bigrams


@subkernel
def _match_fuzzy_name(
    prefix: int, bigrams: int, posts: PostRing, index: int, match: TokenMatch
) -> None:
    """Write into `match` the recent author whose name is most similar to `prefix` and `bigrams`.

    This finds abbreviated and mistyped names. The author of `posts[index]` is excluded.
    """
    bigram_count = count_bits(bigrams)
    if bigram_count < 3:
        return
    prefix_mask = (1 << 8 * min(bigram_count, _PREFIX_LETTER_COUNT)) - 1
    match.similarity = _MIN_SIMILARITY
    for distance in range(1, min(posts[index].sequence_number, _FUZZY_SEARCH_POST_COUNT) + 1):
        earlier = posts[index - distance]
        shared_count = count_bits(bigrams & earlier.name_bigrams)
        similarity = 2 * shared_count / (bigram_count + count_bits(earlier.name_bigrams))
        if (prefix ^ earlier.name_prefix) & prefix_mask == 0 or (
            bigram_count >= 5 and shared_count >= bigram_count - 1
        ):
            similarity = max(similarity, 0.8)
        elif (prefix ^ earlier.name_prefix) & 0xFFFF == 0:
            similarity += 0.15
        capped_similarity = np.float32(min(similarity, 0.9))
        if capped_similarity > match.similarity and earlier.author != posts[index].author:
            match.participant, match.similarity = earlier.author, capped_similarity
