"""Lookup tables of Unicode character classes and case folding, for kernels."""

import unicodedata
from functools import cache
from typing import NamedTuple

import numpy as np

from models.core.arrays import Ints
from models.kernels.codegen import define_constant_array
from models.kernels.decorators import kernel

# Character classes. LETTER and all later classes can be part of a word.
SPACE, PUNCTUATION, CODE_PUNCTUATION, SYMBOL = range(4)
LETTER, DIGIT, MARK, HAN, HIRAGANA, KATAKANA, THAI = range(4, 11)

# The first two Unicode planes contain every living script and all emoji.
TABLE_SIZE = 0x20000
# No earlier character belongs to a script that is tokenised into n-grams.
FIRST_NGRAM_CHARACTER = "\u0e00"

_CLASS_BY_CATEGORY = {"L": LETTER, "N": DIGIT, "M": MARK, "Z": SPACE, "C": SPACE, "S": SYMBOL}
# Inclusive ranges of the scripts without word spacing. Lao, Myanmar and Khmer are classed as Thai.
_UNSPACED_RANGES = (
    (0x0E00, 0x0EFF, THAI),
    (0x1000, 0x109F, THAI),
    (0x1780, 0x17FF, THAI),
    (0x3005, 0x3007, HAN),
    (0x3040, 0x309F, HIRAGANA),
    (0x30A0, 0x30FF, KATAKANA),
    (0x3400, 0x9FFF, HAN),
    (0xF900, 0xFAFF, HAN),
    (0xFF66, 0xFF9F, KATAKANA),
)


class CharacterTables(NamedTuple):
    """Two tables of `TABLE_SIZE` entries, indexed by code point."""

    classes: Ints  # uint8 character class
    folded: Ints  # uint32 code point of the lower-case, normal-width form


@cache
def get_character_tables() -> CharacterTables:
    """Return the character tables, which are built at compile time and cached on disk."""
    tables = CharacterTables(np.empty(TABLE_SIZE, np.uint8), np.empty(TABLE_SIZE, np.uint32))
    _unpack_tables(*tables)
    return tables


@kernel
def _unpack_tables(classes: Ints, folded: Ints) -> None:
    """Overwrite `classes`, uint8[TABLE_SIZE], and `folded`, uint32[TABLE_SIZE]."""
    packed = _get_packed_table()
    for code_point in range(TABLE_SIZE):
        classes[code_point], folded[code_point] = packed[code_point] & 0xFF, packed[code_point] >> 8


def _build_class_table() -> Ints:
    """Return the character class of each code point below `TABLE_SIZE`."""
    categories = map(unicodedata.category, map(chr, range(TABLE_SIZE)))
    classes = np.array([_CLASS_BY_CATEGORY.get(name[0], PUNCTUATION) for name in categories])
    for first, last, script in _UNSPACED_RANGES:
        block = classes[first : last + 1]
        block[block == LETTER] = script
    classes[[ord(character) for character in "/\\=<>{}[]|&$%^~+`"]] = CODE_PUNCTUATION
    classes[ord("_")] = DIGIT  # Like a digit, it marks a word as an identifier.
    classes[0x200C] = MARK  # Persian uses the zero-width non-joiner inside words.
    classes[0x1F300:0x1FB00] = SYMBOL  # This includes emoji that `unicodedata` does not list yet.
    return classes


def _build_fold_table() -> Ints:
    """Return the lower-case, normal-width form of each code point below `TABLE_SIZE`."""
    folded = np.array([ord(chr(code_point).lower()[0]) for code_point in range(TABLE_SIZE)])
    folded[0xFF01:0xFF5F] = folded[0x21:0x7F]
    folded[ord("’")] = ord("'")
    folded[ord("ς")] = ord("σ")
    return folded


_get_packed_table = define_constant_array(lambda: _build_fold_table() << 8 | _build_class_table())


def is_ngram_script(character: str) -> bool:
    """Return whether `character` belongs to a script that is tokenised into n-grams."""
    return character >= FIRST_NGRAM_CHARACTER and (
        ord(character) >= TABLE_SIZE
        or get_character_tables().classes[ord(character)] in (HAN, THAI)
    )
