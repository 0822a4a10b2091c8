"""`hubbub forget`: erases a user."""

from typing import Annotated

import typer

from streams.app.moderation import ErasureReport, erase_user, format_unknown_user
from streams.app.settings import load_settings
from streams.cli import options
from streams.cli.terminal import format_count, print_text
from streams.core.errors import UserError


def forget_user(
    user: Annotated[
        str, typer.Argument(help="Exactly as in the events. An IRC nick matches in any case.")
    ],
    community: options.CommunityName = None,
    data_directory: options.DataDirectory = options.DEFAULT_DATA_DIRECTORY,
    settings_path: options.SettingsPath = None,
) -> None:
    """Erase a person's posts, and all that the models hold about them. It cannot be undone."""
    settings = load_settings(settings_path)
    if not user:
        raise UserError("USER is empty.")
    report = erase_user(data_directory, settings, community, user)
    if report.traces.is_empty:
        print_text(f"Finished an earlier erasure. {format_unknown_user(report.community, user)}")
    else:
        _print_erasure_report(report, user)


def _print_erasure_report(report: ErasureReport, user: str) -> None:
    traces = report.traces
    counts = [format_count(traces.event_count, "event")]
    if traces.reference_count:
        counts.append(format_count(traces.reference_count, "reference"))
    if traces.rejected_line_count:
        counts.append(format_count(traces.rejected_line_count, "rejected line"))
    print_text(f"Erased {' and '.join(traces.names)}, with {', '.join(counts)}.")
    if traces.similar_names:
        names = ", ".join(traces.similar_names)
        print_text(f"Not erased: {names}. An id in another case may be another person.")
    if report.linked_names:
        print_text(f"Renames linked {user} with {', '.join(report.linked_names)}, not erased.")
