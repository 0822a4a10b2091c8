"""Writes to the terminal. User-supplied text is never interpreted as escape codes or markup."""

import sys
from collections.abc import Iterable, Sequence
from datetime import datetime

import msgspec
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

lazy from models.core.events import Event, encode_events

stdout = Console(markup=False, highlight=False, emoji=False)
stderr = Console(markup=False, highlight=False, emoji=False, stderr=True, soft_wrap=True)

_CONTROL_CHARACTERS = [*range(0x20), *range(0x7F, 0xA0)]
# These reorder the text that follows them, also in other columns.
_BIDI_OVERRIDES = [*range(0x202A, 0x202F), *range(0x2066, 0x206A)]
_REPLACEMENTS = dict.fromkeys(
    _CONTROL_CHARACTERS + _BIDI_OVERRIDES, "\N{REPLACEMENT CHARACTER}"
) | {ord(whitespace): " " for whitespace in "\t\n\r"}


def sanitize_text(value: object, style: str = "") -> Text:
    """Format `value` as one line in `style`, with control characters replaced."""
    if isinstance(value, datetime):
        value = f"{value:%Y-%m-%d %H:%M:%S}"
    elif type(value) is int:
        value = f"{value:,}"
    return Text(str(value).translate(_REPLACEMENTS), style)


def format_count(count: int, noun: str) -> str:
    """Return `count` and the singular or plural of `noun`, as in `1,200 posts`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def print_text(text: str, style: str = "") -> None:
    """Sanitize `text`, and print it to standard output in `style`."""
    stdout.print(sanitize_text(text, style))


def print_table(
    headers: Iterable[str], rows: Iterable[Iterable[object]], title: str | None = None
) -> None:
    """Print `rows`, sanitizing each cell that is not a `Text`.

    A trailing `>` in one of `headers`, as in `Posts>`, right-aligns that column.
    """
    columns = [
        Column(
            header.rstrip(">"), justify="right" if header.endswith(">") else "left", overflow="fold"
        )
        for header in headers
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else sanitize_text(cell) for cell in row))
    if title:
        print_text(title, "bold")
    stdout.print(table)


def print_json(document: object) -> None:
    """Write `document` to standard output as indented JSON."""
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(document)) + b"\n")


def print_events(events: Sequence[Event]) -> None:
    """Write `events` to standard output as JSON lines, and flush it."""
    sys.stdout.buffer.write(encode_events(events))
    sys.stdout.buffer.flush()
