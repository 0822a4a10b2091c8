"""Formats and normalizes names, for the terminal, notifications and queries."""

from collections.abc import Sequence


def format_name_list(names: Sequence[str], count: int) -> str:
    """Join the first `count` of `names` and count the rest, as in `wren, moss and 12 more`."""
    omitted_count = len(names) - count
    return ", ".join(names[:count]) + (f" and {omitted_count:,} more" if omitted_count > 0 else "")


def normalize_name(name: str) -> str:
    """Return `name` in the form used for matching: case-folded, without a channel's `#`."""
    return name.lstrip("#").casefold()
