"""Infers whether a column of a file is numeric or text, and parses its cells."""

import logging
import math
import re
from collections.abc import Sequence
from unicodedata import normalize

from models.subgroups.conditions import FeatureValue

log = logging.getLogger(__name__)

# A text column keeps these values, since "NA" and "none" may be categories.
_MISSING_NUMBER_PATTERN = re.compile(r"|-|\?|#?n/?a|nan|none|null|\\n|#[a-z/0]+[!?]", re.IGNORECASE)
_UNIT_CHARACTERS = "$€£¥% "
_MOSTLY_NUMERIC_FRACTION = 0.9
# A column with more distinct values is free text, where near-duplicates are normal.
_MAX_CATEGORIES_COMPARED = 100


def _compile_number_pattern(decimal_mark: str, group_mark: str) -> re.Pattern[str]:
    """Return a pattern with groups for the sign, integer part, fraction and exponent.

    It rejects a leading zero, which marks a code such as a postcode.
    """
    integer_part = rf"0|[1-9][0-9]*|[1-9][0-9]{{0,2}}(?:[{group_mark}'\s][0-9]{{3}})+"
    return re.compile(
        rf"([-+−]?)(?=[{decimal_mark}]?[0-9])({integer_part}|)(?:[{decimal_mark}]([0-9]*))?([eE][-+]?[0-9]+)?"
    )


_DECIMAL_POINT_PATTERN, _DECIMAL_COMMA_PATTERN = (
    _compile_number_pattern(".", ","),
    _compile_number_pattern(",", "."),
)


def parse_column(name: str, cells: Sequence[str]) -> list[FeatureValue]:
    """Return `cells` as numbers if all of them are numeric, or else as text.

    An empty cell becomes None. A column with only two distinct numbers, such as 0 and 1, is a flag
    and stays text. `name` identifies the column in warnings.
    """
    distinct_cells = [
        cell for cell in dict.fromkeys(cells) if not _MISSING_NUMBER_PATTERN.fullmatch(cell)
    ]
    point_numbers, comma_numbers = (
        {
            cell: number
            for cell in distinct_cells
            if (number := _parse_number(cell, pattern)) is not None
        }
        for pattern in (_DECIMAL_POINT_PATTERN, _DECIMAL_COMMA_PATTERN)
    )
    numbers = max(point_numbers, comma_numbers, key=len)
    if len(numbers) == len(distinct_cells) > 2:
        if len(comma_numbers) == len(point_numbers) and comma_numbers != point_numbers:
            cell = next(
                cell for cell in distinct_cells if comma_numbers[cell] != point_numbers[cell]
            )
            log.warning("Column %s is ambiguous: %s is read as %g.", name, cell, numbers[cell])
        return [numbers.get(cell) for cell in cells]
    if _MOSTLY_NUMERIC_FRACTION * len(distinct_cells) <= len(numbers) < len(distinct_cells):
        cell = next(cell for cell in distinct_cells if cell not in numbers)
        log.warning("Column %s is read as text, because %.40r is not a number.", name, cell)
    _warn_of_near_duplicates(name, distinct_cells)
    return [cell or None for cell in cells]


def _warn_of_near_duplicates(name: str, distinct_cells: Sequence[str]) -> None:
    """Warn if two of `distinct_cells` differ only in case, Unicode form or trailing periods.

    They are not merged, because `Paris` and `paris.` may be different categories.
    """
    if len(distinct_cells) > _MAX_CATEGORIES_COMPARED:
        return
    first_spellings: dict[str, str] = {}
    for cell in distinct_cells:
        first_spelling = first_spellings.setdefault(
            normalize("NFKC", cell).casefold().rstrip("."), cell
        )
        if first_spelling != cell:
            log.warning(
                "Column %s: %.40r and %.40r count as two values.", name, first_spelling, cell
            )
            return


def _parse_number(cell: str, pattern: re.Pattern[str]) -> float | None:
    """Return the number in `cell`, or None if it does not match `pattern` or is too large."""
    match = pattern.fullmatch(normalize("NFKC", cell).strip(_UNIT_CHARACTERS))
    if not match:
        return None
    sign, integer_part, fraction, exponent = match.groups("")
    number = float(f"0{''.join(filter(str.isdigit, integer_part))}.{fraction}{exponent}")
    # From 2**53 on a float loses digits, and such an integer is an id.
    if not math.isfinite(number) or (number >= 2**53 and not exponent):
        return None
    return -number if sign in ("-", "−") else number
