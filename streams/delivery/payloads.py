"""The description of a notifier, and the text formatting that the notifiers' payloads share.

The names of rooms, communities and users are untrusted input, like the text of posts. A notifier
must put the result of `format_alert_lines` where its service parses no markup.
"""

from collections.abc import Callable, Iterable, Mapping
from enum import IntEnum
from importlib.metadata import version
from typing import NamedTuple

from models.core.results import Alert
from streams.core.formatting import format_name_list

HUBBUB_VERSION = version("hubbub")

_MAX_LISTED_NAMES = 10
_MAX_NAME_CHARS = 40
_MAX_LINE_CHARS = 400
_JOINERS = "\N{ZERO WIDTH NON-JOINER}\N{ZERO WIDTH JOINER}"


class DetailLevel(IntEnum):
    """How much of an alert a payload contains. A refused one is resent at the next level."""

    FULL = 0
    NO_SAMPLES = 1
    # No name or text that a chat user chose.
    ID_ONLY = 2


class Notifier(NamedTuple):
    """How to build requests for one service, and how to interpret its responses."""

    # Takes an alert, whether it updates an earlier message, and the level. Returns the JSON body.
    build_payload: Callable[[Alert, bool, DetailLevel], object]
    min_request_interval_s: float = 0.0
    query_parameters: Mapping[str, str] = {}
    # The HTTP statuses which mean that the URL is permanently invalid.
    gone_statuses: tuple[int, ...] = ()
    user_agent: str = f"hubbub/{HUBBUB_VERSION}"
    # Returns the service's error code from a response body, if it has one.
    parse_error_code: Callable[[bytes], str | None] = lambda _body: None
    # The error codes that a payload's content can cause. Any other is a destination failure.
    content_error_codes: tuple[str, ...] = ()
    # Whether `build_payload` depends on the `DetailLevel`.
    has_detail_levels: bool = False


def format_alert_title(alert: Alert, is_update: bool) -> str:
    """Return the title for `alert`, which contains no untrusted text."""
    return f"{alert.severity.capitalize()}: {alert.kind}" + (" (update)" if is_update else "")


def format_alert_lines(alert: Alert, detail_level: DetailLevel) -> list[str]:
    """Return the body lines for `alert` by descending importance, since the last may not fit."""
    time_range = f"{alert.opened:%Y-%m-%d %H:%M:%S} to {alert.updated:%Y-%m-%d %H:%M:%S} UTC"
    omission_note = f"The full message was refused. Run: hubbub alerts {alert.id}"
    if detail_level is DetailLevel.ID_ONLY:
        return [f"Alert {alert.id}, {time_range}", omission_note]
    lines = [
        _sanitize_line(alert.summary, _MAX_LINE_CHARS),
        f"Alert {alert.id} in {_sanitize_line(alert.community, _MAX_NAME_CHARS)}, {time_range}",
    ]
    for label, names in (("Accounts", alert.users), ("Rooms", alert.rooms)):
        if names:
            sanitized_names = [_sanitize_line(name, _MAX_NAME_CHARS) for name in names]
            lines.append(f"{label}: {format_name_list(sanitized_names, _MAX_LISTED_NAMES)}")
    if detail_level is DetailLevel.NO_SAMPLES:
        return [*lines, omission_note]
    for sample in alert.evidence.get("samples", ()):
        user = _sanitize_line(sample["user"], _MAX_NAME_CHARS)
        lines.append(f"| {user}: {_sanitize_line(sample['text'], _MAX_LINE_CHARS)}")
    return lines


def join_lines_within_limit(lines: Iterable[str], max_length: int) -> str:
    """Join `lines`, skipping each one that would make the result exceed `max_length`.

    Length is counted in UTF-16 code units, the strictest interpretation of a service's limit.
    """
    included_lines = []
    remaining_length = max_length
    for line in lines:
        length = len(f"{line}\n".encode("utf-16-le")) // 2
        if length <= remaining_length:
            included_lines.append(line)
            remaining_length -= length
    return "\n".join(included_lines)


def _sanitize_line(text: str, max_chars: int) -> str:
    """Return `text` as one printable line of at most `max_chars` characters.

    Without line breaks and direction overrides, quoted text cannot imitate the alert's own.
    """
    line = "".join(
        char for char in " ".join(text.split()) if char.isprintable() or char in _JOINERS
    )
    return line if len(line) <= max_chars else line[: max_chars - 1] + "…"
