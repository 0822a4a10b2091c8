"""`hubbub convert`: converts logs of any supported format to events."""

import threading
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from streams.app.log_input import LogInput
from streams.app.settings import load_settings
from streams.cli import options
from streams.cli.input_options import RejectedLinePrinter, add_log_input_options
from streams.cli.terminal import format_count, print_events, stderr
from streams.core.batching import iter_batches
from streams.core.rejected import RejectedLine
lazy from streams.readers.ids import DuplicateEventFilter


@add_log_input_options
def convert_logs(
    log_input: LogInput,
    rejected_path: Annotated[
        Path | None,
        typer.Option("--rejected", metavar="FILE", help="Add the lines that cannot be read to it."),
    ] = None,
    settings_path: options.SettingsPath = None,
) -> None:
    """Write logs as events on standard output, merged by time and without duplicates."""
    settings = load_settings(settings_path)
    printer, duplicate_filter = RejectedLinePrinter(), DuplicateEventFilter()
    with rejected_path.open("ab") if rejected_path else nullcontext() as rejected_file:

        def record_rejected_line(line: RejectedLine) -> None:
            printer.print_line(line)
            if rejected_file:
                rejected_file.write(msgspec.json.encode(line) + b"\n")

        logs = log_input.open_logs(settings, record_rejected_line)
        # No signal handler sets `stop`: incomplete output must end with a non-zero exit code.
        for batch in iter_batches(
            duplicate_filter.filter_events(logs), speed=None, stop=threading.Event()
        ):
            print_events(batch)
    if duplicate_filter.duplicate_count:
        stderr.print(f"Left out {format_count(duplicate_filter.duplicate_count, 'duplicate')}.")
    if printer.line_count:
        advice = "" if rejected_path else " --rejected FILE keeps such lines."
        stderr.print(f"Could not read {format_count(printer.line_count, 'line')}.{advice}")
