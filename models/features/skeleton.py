"""Text skeletons: text without case, accents, homoglyphs or invisible characters.

The homoglyphs are Unicode's confusables (UTS #39). ASCII maps to itself, although that list equates
`l` with `I` and `m` with `rn`: the watched term "fail" must not match "fall".
"""

import unicodedata
from functools import cache
from typing import Any

import numpy as np

from models.core.arrays import Ints
from models.kernels.codegen import define_constant_array
from models.kernels.decorators import kernel
from models.text.characters import SPACE, TABLE_SIZE, get_character_tables

INVISIBLE = 0

_SMALL_CAPITAL = "LATIN LETTER SMALL CAPITAL "
# Combining accents, variation selectors, and letters and symbols that render as blank. The vowel
# signs of Indic scripts also combine, but are retained because they are part of the spelling.
_INVISIBLE_RANGES = (
    (0x0300, 0x036F), (0x115F, 0x1160), (0x17B4, 0x17B5), (0x180B, 0x180F), (0x1AB0, 0x1AFF),
    (0x1DC0, 0x1DFF), (0x200B, 0x200F), (0x20D0, 0x20FF), (0x2800, 0x2800), (0x3164, 0x3164),
    (0xFE00, 0xFE0F), (0xFE20, 0xFE2F), (0xFFA0, 0xFFA0),
)  # fmt: skip


@cache
def get_skeleton_table() -> Ints:
    """Return the map from a lower-case code point to its skeleton, a space or `INVISIBLE`."""
    return _copy_cached_table()


@kernel
def _copy_cached_table() -> Ints:
    """Return a copy of the `uint32[TABLE_SIZE]` table that is cached with this compiled kernel."""
    return _TABLE().copy()  # type: ignore[no-any-return]


def _build_table() -> Ints:
    """Build the `uint32[TABLE_SIZE]` skeleton table from the Unicode data."""
    from confusable_homoglyphs.confusables import confusables_data

    table = np.arange(TABLE_SIZE, dtype=np.uint32)
    is_blank = get_character_tables().classes == SPACE
    for character in map(chr, np.flatnonzero(~is_blank).tolist()):
        may_have_equivalent = character in confusables_data or unicodedata.decomposition(character)
        if may_have_equivalent and not character.isascii():
            table[ord(character)] = ord(_find_ascii_equivalent(character, confusables_data))
    for letter in "ABCDEFGHIJKLMNOPQRSTUVWYZ":  # Unicode has no small capital X
        table[ord(unicodedata.lookup(_SMALL_CAPITAL + letter))] = ord(letter.lower())
    table[is_blank] = INVISIBLE
    table[[code_point for code_point in range(0x3001) if chr(code_point).isspace()]] = ord(" ")
    for first, last in _INVISIBLE_RANGES:
        table[first : last + 1] = INVISIBLE
    return table


_TABLE = define_constant_array(_build_table)


def to_skeleton(text: str) -> str:
    """Return the skeleton of `text`."""
    if text.isascii() and text.isprintable():
        return text.lower()
    code_points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
    mapped = get_skeleton_table()[get_character_tables().folded[code_points % TABLE_SIZE]]
    # Above the table are two planes of rare ideographs, then only invisible characters.
    skeleton = np.where(
        code_points < TABLE_SIZE, mapped, code_points * (code_points < 2 * TABLE_SIZE)
    )
    return str(skeleton[skeleton != INVISIBLE].tobytes(), "utf-32-le")


def _find_ascii_equivalent(character: str, confusables: Any) -> str:
    """Return the ASCII letter or digit that `character` resembles, or else `character`.

    Text is case-folded first, so the upper-case form is looked up in `confusables` too: Cyrillic
    `в` maps to `b` because of its capital.
    """
    base, *marks = list(unicodedata.normalize("NFKD", character))
    if not all(map(unicodedata.combining, marks)):
        return character
    for form in (base, base.upper()):
        for glyph in (form, *(entry["c"] for entry in confusables.get(form, ()))):
            if len(glyph) == 1 and glyph.isascii() and glyph.isalnum():
                return glyph.lower()
    return character
