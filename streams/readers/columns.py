"""Translates table rows and flattened JSON objects to events."""

import logging
import re
from collections.abc import Sequence
from typing import Any, get_args

from models.core.events import Event, InvalidEventError, Kind, validate_event
from streams.core.errors import Hint
from streams.readers.context import ReadContext
from streams.readers.dates import DateParser
from streams.readers.errors import UnreadableFileError
from streams.readers.headers import find_columns

log = logging.getLogger(__name__)

_LIST_FIELDS = ("tags", "mentions", "links")
_ALLOWED_KINDS = {kind: kind for kind in get_args(Kind) if kind != "forget"}
_ATTRS_PREFIX = "attrs."
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d")
_ZERO_FRACTION = re.compile(r"(?<=\d)\.0$")


def require_columns(context: ReadContext, header: Sequence[str]) -> None:
    """Raise `UnreadableFileError` if `header` lacks `ts`, `user` or an explicitly mapped column.

    Log a warning if it has unmatched columns and none for `text`.
    """
    column_indexes = find_columns(header, context.options.columns)
    for field in (*context.options.columns, "ts", "user"):
        if field not in column_indexes:
            raise UnreadableFileError(
                f"{context.file.name} has no column for `{field}` among {', '.join(header)[:300]}.",
                Hint.COLUMN,
            )
    if "text" not in column_indexes and len(column_indexes) < len(header):
        warning = f"{context.file.name} has no column for `text`, so its posts have no text."
        context.compute_once(
            warning, lambda: log.warning("%s", warning, extra={"hint": Hint.COLUMN})
        )


class RowTranslator:
    """Translates rows that share one `header` to events."""

    def __init__(self, context: ReadContext, header: Sequence[str]) -> None:
        column_indexes = find_columns(header, context.options.columns)
        self._ts_index = column_indexes.pop("ts", None)
        self._time_of_day_index = column_indexes.pop("time_of_day", None)
        self._user_index = column_indexes.pop("user", None)
        self._text_index = column_indexes.pop("text", None)
        self._other_columns = list(column_indexes.items())
        self._attr_columns = [
            (name.removeprefix(_ATTRS_PREFIX), index)
            for index, name in enumerate(header)
            if name.startswith(_ATTRS_PREFIX)
        ]
        self._room, self._community = context.get_default_room(), context.resolve_community()

    def get_timestamp_text(self, cells: Sequence[Any]) -> str:
        """Return the timestamp in `cells`, joining separate date and time-of-day columns."""
        timestamp_text = "" if self._ts_index is None else _cell_to_text(cells[self._ts_index])
        if (
            timestamp_text
            and self._time_of_day_index is not None
            and not _TIME_OF_DAY.search(timestamp_text)
        ):
            time_of_day = _cell_to_text(cells[self._time_of_day_index])
            return (
                f"{timestamp_text} {time_of_day}"
                if _TIME_OF_DAY.search(time_of_day)
                else time_of_day or timestamp_text
            )
        return timestamp_text

    def translate_row(self, cells: Sequence[Any], date_parser: DateParser) -> Event:
        """Return the validated event for the row `cells`, or raise `InvalidEventError`."""
        timestamp_text = self.get_timestamp_text(cells)
        user = "" if self._user_index is None else _cell_to_text(cells[self._user_index])
        if not (timestamp_text and user):
            raise InvalidEventError(f"the {'author' if timestamp_text else 'time'} is missing")
        event = Event(
            ts=date_parser.parse_timestamp(timestamp_text),
            community=self._community,
            room=self._room,
            user=user,
        )
        if self._text_index is not None and (text := cells[self._text_index]) is not None:
            event.text = text if type(text) is str else _cell_to_text(text)
        for field, index in self._other_columns:
            if (cell := cells[index]) is not None and cell != "":
                _set_field(event, field, cell)
        if self._attr_columns:
            event.attrs = {
                name: cells[index]
                for name, index in self._attr_columns
                if not isinstance(cells[index], list | dict)
            }
        if event.name == user:
            event.name = None
        return validate_event(event)


def _set_field(event: Event, field: str, cell: Any) -> None:
    """Convert `cell` to the type of `field`, and assign it to `event`."""
    if field in _LIST_FIELDS:
        items = cell if isinstance(cell, list) else _cell_to_text(cell).split(",")
        texts = (_cell_to_text(item) for item in items if not isinstance(item, dict | list))
        setattr(event, field, tuple(filter(None, texts)))
    elif field == "action":
        event.action = _cell_to_text(cell).lower() in ("true", "1", "yes")
    elif field == "kind":
        if (kind := _cell_to_text(cell).lower()) not in _ALLOWED_KINDS:
            raise InvalidEventError(f"`{cell}` is not an event kind that is allowed in a log")
        event.kind = _ALLOWED_KINDS[kind]
    elif value := _cell_to_text(cell):
        # Data frames convert an integer column to floats if it has a missing value.
        setattr(event, field, _ZERO_FRACTION.sub("", value) if field == "reply_to" else value)


def _cell_to_text(cell: Any) -> str:
    if type(cell) is str:
        return cell.strip()
    if isinstance(cell, dict | list):
        raise InvalidEventError("a cell is a list or an object, expected a string or a number")
    return "" if cell is None else str(cell)
