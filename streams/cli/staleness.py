"""Renders the age of stored analyses, and whether they are stale."""

from collections.abc import Sequence
from datetime import UTC, datetime

from streams.cli.terminal import format_count, print_table, stdout
from streams.store.analyses import AnalysisAge

_UNIT_DURATIONS_S = (("day", 86_400), ("hour", 3_600), ("minute", 60), ("second", 1))


def format_age(age: AnalysisAge) -> str:
    """Return `age` as a phrase such as `computed 2 hours ago, out of date`."""
    return f"computed {_format_relative_time(age.computed)}, {_format_staleness([age])}"


def print_ages(ages: Sequence[AnalysisAge]) -> None:
    """Print one row for each analysis in `ages`, with its oldest result among the communities."""
    ages_by_analysis: dict[str, list[AnalysisAge]] = {}
    for age in ages:
        ages_by_analysis.setdefault(age.analysis, []).append(age)
    rows = [
        (
            name,
            _format_relative_time(min(age.computed for age in analysis_ages)),
            _format_staleness(analysis_ages),
        )
        for name, analysis_ages in sorted(ages_by_analysis.items())
    ]
    if rows:
        stdout.print()
        print_table(["Analysis", "Computed", "State"], rows)


def _format_staleness(ages: Sequence[AnalysisAge]) -> str:
    stale_count = sum(not age.current for age in ages)
    if stale_count and len(ages) > 1:
        return f"out of date in {stale_count:,} of {len(ages):,} communities"
    return "out of date" if stale_count else "current"


def _format_relative_time(timestamp: datetime) -> str:
    """Return the time since `timestamp` in its largest whole unit, as in `2 hours ago`."""
    elapsed_s = (datetime.now(UTC) - timestamp).total_seconds()
    for unit, duration_s in _UNIT_DURATIONS_S:
        if elapsed_s >= duration_s:
            return f"{format_count(int(elapsed_s // duration_s), unit)} ago"
    return "just now"
