"""Tokenises a batch of texts in one compiled pass.

A token is a span of the text with a stable 64-bit hash of its lower-case form, so models compare
and count words without allocating a string for each. Scripts without word spacing are split into
overlapping n-grams of about a word's length, which needs no dictionary.

In the kernels, `chars` is uint32[characters] and `classes` is uint8[characters], as in
`TokenisedTexts`. The current text is `chars[text_start:text_end]`.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from models.core.arrays import Ints
from models.kernels.decorators import kernel, subkernel
from models.text.characters import (
    CODE_PUNCTUATION,
    DIGIT,
    HAN,
    KATAKANA,
    LETTER,
    MARK,
    SPACE,
    SYMBOL,
    TABLE_SIZE,
    THAI,
    get_character_tables,
)

# Token kinds. A GRAM is a character n-gram. A FRAGMENT is a number, or part of a path, code or
# markup. The span of a HASHTAG or MENTION excludes the leading "#" or "@".
WORD, GRAM, FRAGMENT, LINK, HASHTAG, MENTION, EMOJI = range(7)

_FNV_OFFSET = np.uint64(0xCBF29CE484222325)
_FNV_PRIME = np.uint64(0x100000001B3)
_APOSTROPHE, _AT_SIGN, _COLON, _DOT, _HASH_SIGN, _LEFT_PAREN, _SLASH, _W = map(ord, "'@:.#(/w")
_LINK_DELIMITERS = tuple(map(ord, '<>"[]'))
_TRAILING_PUNCTUATION = tuple(map(ord, ".,;:!?)'"))

# The array fields of `TokenisedTexts`, in order.
type TextArrays = tuple[Ints, Ints, Ints, Ints, Ints, Ints, Ints, Ints]


class TokenisedTexts(NamedTuple):
    """The concatenated texts of a batch, and their tokens.

    Text `i` is `joined[char_offsets[i]:char_offsets[i + 1]]`, and its tokens are
    `range(token_offsets[i], token_offsets[i + 1])`. Token `t` is `joined[starts[t]:ends[t]]`.
    """

    joined: str
    chars: Ints  # uint32[characters]: the case-folded code points of `joined`
    classes: Ints  # uint8[characters]: character classes
    char_offsets: Ints  # int64[texts + 1]
    token_offsets: Ints  # int64[texts + 1]
    starts: Ints  # int64[tokens]
    ends: Ints  # int64[tokens]
    kinds: Ints  # uint8[tokens]
    hashes: Ints  # int64[tokens], never 0

    @property
    def arrays(self) -> TextArrays:
        """Return all fields except `joined`, because kernels take no strings."""
        return self[1:]

    def get_spelling(self, token: int) -> str:
        """Return the text of the token at index `token`, in its original case."""
        return self.joined[self.starts[token] : self.ends[token]]


def tokenise(texts: Sequence[str]) -> TokenisedTexts:
    """Split each of `texts` into tokens. No token spans two texts."""
    joined = "".join(texts)
    code_points = np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), np.uint32)
    capacity, offset_count = len(code_points), len(texts) + 1
    char_offsets = np.fromiter(accumulate(map(len, texts), initial=0), np.int64, offset_count)
    token_offsets = np.empty(offset_count, np.int64)
    chars, classes = np.empty(capacity, np.uint32), np.empty(capacity, np.uint8)
    starts, ends = np.empty(capacity, np.int64), np.empty(capacity, np.int64)
    kinds, hashes = np.empty(capacity, np.uint8), np.empty(capacity, np.int64)
    count = _scan_texts(
        code_points, *get_character_tables(), chars, classes, char_offsets, token_offsets,
        starts, ends, kinds, hashes,
    )  # fmt: skip
    return TokenisedTexts(
        joined, chars, classes, char_offsets, token_offsets,
        starts[:count], ends[:count], kinds[:count], hashes[:count],
    )  # fmt: skip


@kernel
def _scan_texts(
    code_points: Ints,
    class_table: Ints,
    fold_table: Ints,
    chars: Ints,
    classes: Ints,
    char_offsets: Ints,
    token_offsets: Ints,
    starts: Ints,
    ends: Ints,
    kinds: Ints,
    hashes: Ints,
) -> int:
    """Overwrite the arrays of a `TokenisedTexts` except `char_offsets`, and return the token count.

    `code_points` is uint32[characters], and the token arrays have room for one token per character.
    `class_table` and `fold_table` are the fields of `CharacterTables`.
    """
    _classify_characters(code_points, class_table, fold_table, chars, classes)
    token_offsets[0] = count = 0
    for row in range(len(char_offsets) - 1):
        text_start = index = char_offsets[row]
        text_end = char_offsets[row + 1]
        while index < text_end:
            if classes[index] < SYMBOL or classes[index] == MARK:
                index += 1
                continue
            starts[count] = index
            kinds[count], ends[count], index, hash_state = _scan_token(
                chars, classes, index, text_start, text_end
            )
            # The high half is XORed into the low half, so that the low bits can index a hash table.
            hashes[count] = np.int64(hash_state ^ (hash_state >> np.uint64(32))) or 1
            count += 1
        token_offsets[row + 1] = count
    return count


@subkernel
def _classify_characters(
    code_points: Ints, class_table: Ints, fold_table: Ints, chars: Ints, classes: Ints
) -> None:
    """Overwrite `chars` and `classes` with the folded form and class of each of `code_points`."""
    for index in range(len(code_points)):
        code_point = code_points[index]
        if code_point < TABLE_SIZE:
            chars[index] = fold_table[code_point]
            classes[index] = class_table[chars[index]]
        else:
            # Planes 2 and 3 contain rare ideographs, and later planes only invisible characters.
            chars[index] = code_point
            classes[index] = HAN if code_point < 2 * TABLE_SIZE else SPACE


@subkernel
def _scan_token(
    chars: Ints, classes: Ints, start: int, text_start: int, text_end: int
) -> tuple[int, int, int, np.uint64]:
    """Return the kind and end of the token at `start`, the index at which to resume, and a hash.

    The hash is the token's FNV-1a.
    """
    script = classes[start]
    hashed_end, hash_state = start, _FNV_OFFSET
    if LETTER <= script <= DIGIT:
        hashed_end, is_alphabetic, hash_state = _scan_word(chars, classes, start, text_end)
        if not _is_link_prefix(chars, start, hashed_end, text_end):
            end = hashed_end
            kind = _classify_word(chars, classes, start, end, text_start, text_end, is_alphabetic)
            return kind, end, end, hash_state
        kind = LINK
        end = next_start = _find_link_end(chars, classes, hashed_end, text_end)
    elif script == SYMBOL:
        kind, end, next_start = EMOJI, start + 1, start + 1
    elif script in (HAN, THAI):
        kind = GRAM
        end, next_start = _scan_ngram(classes, start, text_end, 2 if script == HAN else 4)
    else:
        # Katakana spells loanwords, and hiragana mostly function words and inflections.
        kind, end = (WORD if script == KATAKANA else FRAGMENT), start + 1
        while end < text_end and (classes[end] == script or classes[end] == MARK):
            end += 1
        next_start = end
    for index in range(hashed_end, end):
        hash_state = _update_hash(hash_state, chars[index])
    return kind, end, next_start, hash_state


@subkernel
def _scan_ngram(classes: Ints, start: int, text_end: int, letter_count: int) -> tuple[int, int]:
    """Return the end of the `letter_count`-gram at `start`, and the index at which to resume.

    That index is the n-gram's second letter, or its end if no letter of the same script follows.
    """
    script = classes[start]
    end = second_letter = start
    for letter in range(letter_count):
        if end < text_end and classes[end] == script:
            end += 1
            while end < text_end and classes[end] == MARK:
                end += 1
        if letter == 0:
            second_letter = end
    return end, second_letter if end < text_end and classes[end] == script else end


@subkernel
def _scan_word(
    chars: Ints, classes: Ints, index: int, text_end: int
) -> tuple[int, bool, np.uint64]:
    """Return the end of the word at `index`, whether it has no digit or "_", and its FNV-1a."""
    is_alphabetic, hash_state = True, _FNV_OFFSET
    while index < text_end:
        if classes[index] == DIGIT:
            is_alphabetic = False
        elif classes[index] != LETTER and classes[index] != MARK:
            is_inner_apostrophe = chars[index] == _APOSTROPHE and index + 1 < text_end
            if not (is_inner_apostrophe and classes[index + 1] == LETTER):
                break
        hash_state = _update_hash(hash_state, chars[index])
        index += 1
    return index, is_alphabetic, hash_state


@subkernel
def _is_link_prefix(chars: Ints, start: int, end: int, text_end: int) -> bool:
    """Return whether `chars[start:end]` is a scheme before "://", or "www" before a dot."""
    if end + 3 >= text_end:
        return False
    if chars[end] == _COLON:
        return bool(chars[end + 1] == _SLASH and chars[end + 2] == _SLASH)
    if chars[end] != _DOT or end - start != 3:
        return False
    return bool(chars[start] == _W and chars[start + 1] == _W and chars[start + 2] == _W)


@subkernel
def _find_link_end(chars: Ints, classes: Ints, index: int, text_end: int) -> int:
    """Return the end of the link that contains `index`, excluding trailing punctuation."""
    while index < text_end and classes[index] != SPACE and chars[index] not in _LINK_DELIMITERS:
        index += 1
    while chars[index - 1] in _TRAILING_PUNCTUATION:
        index -= 1
    return index


@subkernel
def _classify_word(
    chars: Ints,
    classes: Ints,
    start: int,
    end: int,
    text_start: int,
    text_end: int,
    is_alphabetic: bool,
) -> int:
    """Return the token kind of `chars[start:end]`, based on the characters on either side."""
    if start > text_start:
        previous_char = chars[start - 1]
        follows_word = start - 1 > text_start and LETTER <= classes[start - 2] <= DIGIT
        if previous_char == _AT_SIGN:
            return FRAGMENT if follows_word else MENTION
        if previous_char == _HASH_SIGN and not follows_word and classes[start] == LETTER:
            return HASHTAG
        if (
            classes[start - 1] == CODE_PUNCTUATION
            or previous_char == _COLON
            or (previous_char == _DOT and follows_word)
        ):
            return FRAGMENT
    if end < text_end:
        next_char = chars[end]
        precedes_word = end + 1 < text_end and LETTER <= classes[end + 1] <= DIGIT
        if (
            classes[end] == CODE_PUNCTUATION
            or next_char == _LEFT_PAREN
            or (precedes_word and next_char in (_DOT, _AT_SIGN))
        ):
            return FRAGMENT
    return WORD if is_alphabetic else FRAGMENT


@subkernel
def _update_hash(hash_state: np.uint64, char: int) -> np.uint64:
    """Return the FNV-1a `hash_state` with the code point `char` appended."""
    return (hash_state ^ np.uint64(char)) * _FNV_PRIME
