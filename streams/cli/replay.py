"""`hubbub replay`: runs logs through the monitor, and prints a summary."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
lazy from rich.progress import Progress

from streams.app.log_input import LogInput
from streams.app.replay import LogReplay, ProgressCallback, ReplaySummary
from streams.app.settings import load_settings
from streams.cli import options
from streams.cli.input_options import RejectedLinePrinter, add_log_input_options
from streams.cli.terminal import format_count, print_json, print_table, print_text, stderr, stdout
from streams.core.errors import UserError

_INTERRUPTED_EXIT_CODE = 130
# Latency does not matter in a replay, so garbage collections can be longer and far less frequent.
_GC_THRESHOLD = 1_000_000
_MAX_ROOMS_SHOWN = 8


@add_log_input_options
def replay_logs(
    log_input: LogInput,
    speed: options.Speed = None,
    output_directory: Annotated[
        Path | None, typer.Option("--out", metavar="DIR", help="Export the results at the end.")
    ] = None,
    notify: Annotated[
        bool, typer.Option("--notify", help="Send alerts to the destinations in the settings.")
    ] = False,
    kafka_address: options.KafkaAddress = None,
    data_directory: options.DataDirectory = options.DEFAULT_DATA_DIRECTORY,
    settings_path: options.SettingsPath = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Run logs through the monitor, merged by time."""
    gc.set_threshold(_GC_THRESHOLD)
    settings = load_settings(settings_path)
    if kafka_address and (output_directory or notify):
        raise UserError(
            "With --kafka, `hubbub serve --kafka` has the results. Omit --out and --notify."
        )
    if notify and not settings.notify:
        raise UserError("--notify needs a [notify.NAME] table in the settings. Give --config FILE.")
    replay = LogReplay(
        log_input,
        settings,
        speed=speed,
        on_reject=RejectedLinePrinter().print_line,
        open_progress=_open_progress_bar,
    )
    if kafka_address:
        summary = replay.publish_to_kafka(kafka_address, data_directory)
        if as_json:
            print_json({"events": summary.event_count})
        else:
            print_text(f"Sent {format_count(summary.event_count, 'event')} to {kafka_address}.")
        _exit_if_interrupted(summary)
        return
    with replay.process_embedded(data_directory, output_directory, notify=notify) as summary:
        if as_json:
            print_json(_build_document(summary))
        else:
            _print_summary(summary)
        # Inside the context, so that an interrupted replay does not wait for pending deliveries.
        _exit_if_interrupted(summary)


@contextmanager
def _open_progress_bar() -> Iterator[ProgressCallback]:
    """Show a progress bar if standard error is a terminal, and yield the callback that moves it."""
    with Progress(console=stderr, transient=True, disable=not stderr.is_terminal) as progress:
        task_id = progress.add_task("Reading", total=None)

        def update_progress(event_count: int, fraction_read: float | None) -> None:
            progress.update(
                task_id,
                description=format_count(event_count, "event"),
                total=None if fraction_read is None else 1,
                completed=fraction_read,
            )

        yield update_progress


def _exit_if_interrupted(summary: ReplaySummary) -> None:
    if not summary.is_complete:
        stderr.print("Stopped early. The same command carries on from here.")
        raise typer.Exit(_INTERRUPTED_EXIT_CODE)


def _build_document(summary: ReplaySummary) -> dict[str, object]:
    return {
        "events": summary.event_count,
        "duplicates": summary.duplicate_count,
        "rejected": summary.rejected_count,
        "posts": summary.post_counts.total(),
        "conversations": summary.conversation_counts.total(),
        "rooms": len(summary.post_counts),
        "alerts": summary.count_alerts_by_kind(),
        "elapsed_s": round(summary.elapsed_s, 3),
    }


def _print_summary(summary: ReplaySummary) -> None:
    events = format_count(summary.event_count, "event")
    print_text(f"Read {events} in {summary.elapsed_s:.1f} s.", "bold")
    if summary.duplicate_count:
        duplicates = format_count(summary.duplicate_count, "event")
        stdout.print(f"Skipped {duplicates} that the store already had.")
    if summary.rejected_count:
        rejected_lines = format_count(summary.rejected_count, "line")
        stdout.print(f"Could not read {rejected_lines}. The store keeps the latest.")
    post_counts, conversation_counts = summary.post_counts, summary.conversation_counts
    if not post_counts:
        return
    stdout.print(
        f"Found {format_count(post_counts.total(), 'post')} in "
        f"{format_count(conversation_counts.total(), 'conversation')} and "
        f"{format_count(len(post_counts), 'room')}.\n"
    )
    print_table(
        ["Community", "Room", "Posts>", "Conversations>"],
        (
            (*room_key, post_count, conversation_counts[room_key])
            for room_key, post_count in post_counts.most_common(_MAX_ROOMS_SHOWN)
        ),
    )
    if (omitted_count := len(post_counts) - _MAX_ROOMS_SHOWN) > 0:
        stdout.print(f"and {format_count(omitted_count, 'quieter room')}")
    alert_counts = summary.count_alerts_by_kind().most_common()
    alerts = ", ".join(f"{alert_count:,} {kind}" for kind, alert_count in alert_counts)
    stdout.print(f"\nAlerts: {alerts or 'none'}.")
    stdout.print("`hubbub room` shows the conversations.")
