"""Writes many rows with few statements.

`executemany` runs one statement for each row. Each of those reopens every index, and then waits
for the GIL while the monitor's thread holds it.
"""

import math
import sqlite3
from collections.abc import Collection, Iterable, Sequence
from functools import cache

# SQLite stores it as NULL, and Python binds it five times as fast as None.
NULL = math.nan
_MAX_STATEMENT_ROWS = 512


def replace_nones(values: Iterable[object]) -> list[object]:
    """Return `values` with `NULL` for each None."""
    return [NULL if value is None else value for value in values]


def write_rows(db: sqlite3.Connection, template: str, rows: Iterable[Sequence[object]]) -> int:
    """Call `write_columns` with the columns of `rows`."""
    return write_columns(db, template, list(zip(*rows, strict=True)))


def write_columns(
    db: sqlite3.Connection, template: str, columns: Sequence[Collection[object]]
) -> int:
    """Run the SQL `template` on the rows of `columns`, in order, and return the changed row count.

    `{values}` in `template` stands for a `VALUES` clause.
    """
    width, row_count = len(columns), len(columns[0]) if columns else 0
    parameters: list[object] = [None] * (width * row_count)
    for index, column in enumerate(columns):
        parameters[index::width] = column
    start = changed_count = 0
    while start < row_count:
        # Powers of two keep the distinct statements few, so that they stay prepared.
        count = min(1 << ((row_count - start).bit_length() - 1), _MAX_STATEMENT_ROWS)
        statement = _format_statement(template, width, count)
        cursor = db.execute(statement, parameters[start * width : (start + count) * width])
        changed_count += cursor.rowcount
        start += count
    return changed_count


@cache
def _format_statement(template: str, width: int, row_count: int) -> str:
    row = f"({','.join('?' * width)})"
    return template.format(values=f"VALUES {','.join([row] * row_count)}")
