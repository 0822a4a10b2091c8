"""The options of every command that reads logs, and the reporting of unreadable lines."""

import codecs
import datetime
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo

import typer

from streams.app.log_input import LogInput
from streams.cli.hints import append_advice
from streams.cli.options import CommandFunction, add_option_group
from streams.cli.terminal import sanitize_text, stderr
from streams.core.errors import UserError
from streams.core.rejected import RejectedLine
from streams.readers.options import DateOrder, ReadOptions
from streams.readers.registry import FormatName

_MAX_REJECTED_LINES_SHOWN = 20


def _make_option(name: str, metavar: str | None, help_text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help_text)


def _build_read_options(
    format_name: Annotated[
        FormatName | None, _make_option("--format", None, "Without it, the content decides.")
    ] = None,
    timezone: Annotated[
        str, _make_option("--timezone", "ZONE", "For times without one: Europe/Berlin or +01:00.")
    ] = "UTC",
    date: Annotated[
        str | None, _make_option("--date", "YYYY-MM-DD", "The first day, where the log names none.")
    ] = None,
    date_order: Annotated[
        DateOrder | None, _make_option("--date-order", None, "How to read a date like 3/4/2026.")
    ] = None,
    room: Annotated[
        str | None, _make_option("--room", "NAME", "The room, in place of the file's name.")
    ] = None,
    community: Annotated[
        str | None, _make_option("--community", "NAME", "The community that the logs belong to.")
    ] = None,
    column_mappings: Annotated[
        list[str] | None,
        _make_option(
            "--column", "FIELD=COLUMN", "Where a table keeps a field, as in user=Speaker."
        ),
    ] = None,
    relays: Annotated[
        list[str] | None,
        _make_option("--relay", "NICK", "A bot that posts `<name> text` for others."),
    ] = None,
    encoding: Annotated[
        str | None,
        _make_option("--encoding", "NAME", "For logs that are not Unicode, as in cp1252."),
    ] = None,
) -> ReadOptions:
    return ReadOptions(
        format=format_name,
        encoding=encoding and _parse_encoding(encoding),
        timezone=_parse_timezone(timezone),
        date=_parse_date(date) if date else None,
        date_order=date_order,
        room=room,
        community=community,
        columns=dict(map(_parse_column_mapping, column_mappings or ())),
        relays=frozenset(name.lower() for name in relays or ()),
    )


def add_read_options(command: CommandFunction) -> CommandFunction:
    """Add the read options to `command`, whose first parameter receives the `ReadOptions`."""
    return add_option_group(_build_read_options, command)


@add_read_options
def _build_log_input(
    read_options: ReadOptions,
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH…", help="Logs, exports or directories. `-` is standard input."
        ),
    ],
) -> LogInput:
    return LogInput(paths, read_options)


def add_log_input_options(command: CommandFunction) -> CommandFunction:
    """Add paths and the read options to `command`, whose first parameter receives a `LogInput`."""
    return add_option_group(_build_log_input, command)


def _parse_timezone(name: str) -> datetime.tzinfo:
    """Parse `name` as a UTC offset such as `+01:00`, or as an IANA time zone."""
    try:
        if name.startswith(("+", "-")):
            return datetime.datetime.strptime(name, "%z").tzinfo or datetime.UTC
        return datetime.UTC if name.upper() == "UTC" else ZoneInfo(name)
    except KeyError, ValueError, OSError:
        raise UserError(
            f"--timezone {name} is unknown. Give a name like Europe/Berlin, or +01:00."
        ) from None


def _parse_date(text: str) -> datetime.date:
    try:
        return datetime.date.fromisoformat(text)
    except ValueError:
        raise UserError(f"--date {text} is not a date of the form YYYY-MM-DD.") from None


def _parse_encoding(name: str) -> str:
    """Return the canonical form of `name`, which must be a text encoding."""
    try:
        "a".encode(name)
    except LookupError:
        raise UserError(f"--encoding {name} is unknown. Give a name like cp1252.") from None
    return codecs.lookup(name).name


def _parse_column_mapping(mapping: str) -> tuple[str, str]:
    """Split `mapping`, of the form `FIELD=COLUMN`, into the lower-cased field and the column."""
    field, _, column = mapping.partition("=")
    if not column:
        raise UserError(f"--column {mapping} is not of the form FIELD=COLUMN, as in user=Speaker.")
    return field.strip().lower(), column


class RejectedLinePrinter:
    """Counts rejected lines, and prints the first `_MAX_REJECTED_LINES_SHOWN` to standard error."""

    def __init__(self) -> None:
        self.line_count = 0

    def print_line(self, line: RejectedLine) -> None:
        self.line_count += 1
        if self.line_count <= _MAX_REJECTED_LINES_SHOWN:
            stderr.print(sanitize_text(append_advice(str(line), line.hint), "yellow"))
        elif self.line_count == _MAX_REJECTED_LINES_SHOWN + 1:
            stderr.print("Further lines that cannot be read are not shown.")
