"""Subgroup discovery over the rows of a CSV file."""

import logging
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from unicodedata import normalize

from models.subgroups.config import SearchConfig
from streams.analyses.subgroups import SubgroupReport, describe_rows
from streams.analyses.type_inference import parse_column
from streams.core.errors import Hint, UserError
from streams.readers.tables import open_table

log = logging.getLogger(__name__)

_MAX_LISTED_NAMES = 20


def describe_table(
    path: Path, target: str, config: SearchConfig, *, ignored: Collection[str] = ()
) -> SubgroupReport:
    """Find the patterns that distinguish the rows of `path` that match `target`, `COLUMN=VALUE`.

    The columns in `ignored` are excluded, as are rows with an empty target cell unless VALUE is
    empty.
    """
    columns = _read_columns(path)
    column, value = _split_target(normalize("NFC", target), list(columns))
    labels = columns.pop(column)
    for name in {_resolve_column(name, list(columns)) for name in ignored}:
        del columns[name]
    labelled_rows = [row_index for row_index, label in enumerate(labels) if label or not value]
    if len(labelled_rows) < len(labels):
        log.warning("Rows skipped for having no %s: %s.", column, len(labels) - len(labelled_rows))
    is_target = [labels[row_index].casefold() == value.casefold() for row_index in labelled_rows]
    if not any(is_target):
        distinct_labels = [label for label, _ in Counter(labels).most_common()]
        raise UserError(
            f"No row has {column} = {value}. The column holds {_format_names(distinct_labels)}."
        )
    if all(is_target):
        raise UserError(f"Every row has {column} = {value}: none is left to compare.")
    table = {
        name: parse_column(name, [cells[row_index] for row_index in labelled_rows])
        for name, cells in columns.items()
    }
    return describe_rows(table, f"{column} = {value}", is_target, config)


def _read_columns(path: Path) -> dict[str, list[str]]:
    """Return the cells of each column by name. A non-empty unnamed column is `column N`."""
    file = open_table(path, on_reject=lambda rejected: log.warning("%s", rejected))
    rows = [row.cells for row in file]
    if not rows:
        raise UserError(f"{path} has no rows under its header.")
    columns: dict[str, list[str]] = {}
    for column_number, (name, *cells) in enumerate(zip(file.header, *rows, strict=True), 1):
        name = normalize("NFC", name)
        if name in columns:
            raise UserError(f"{path} has two columns called {name}. Rename one.")
        if name or any(map(str.strip, cells)):
            columns[name or f"column {column_number}"] = [
                normalize("NFC", cell.strip()) for cell in cells
            ]
    return columns


def _split_target(target: str, columns: Sequence[str]) -> tuple[str, str]:
    """Split `target` into a column and a value. Both may contain `=`, as in `income=>=50K`."""
    parts = target.split("=")
    if len(parts) == 1:
        raise UserError(
            f"The target needs a column and a value. The columns are {_format_names(columns)}.",
            Hint.TARGET,
        )
    split_index = next((end for end in range(1, len(parts)) if "=".join(parts[:end]) in columns), 1)
    column, value = "=".join(parts[:split_index]), "=".join(parts[split_index:])
    return _resolve_column(column.strip(), columns), value.strip()


def _resolve_column(requested: str, columns: Sequence[str]) -> str:
    """Return the one of `columns` that equals `requested`, or else matches it ignoring case."""
    matches = [name for name in columns if name.casefold() == requested.casefold()]
    if requested in columns or len(matches) == 1:
        return requested if requested in columns else matches[0]
    raise UserError(f"There is no column {requested}. The columns are {_format_names(columns)}.")


def _format_names(names: Sequence[str]) -> str:
    listed = ", ".join(f"{name:.40}" for name in names[:_MAX_LISTED_NAMES])
    return listed + (" and more" if len(names) > _MAX_LISTED_NAMES else "")
