"""Input lines that could not be parsed. They are skipped, counted and stored."""

from collections.abc import Callable, Sequence

import msgspec

from models.core.events import Event, InvalidEventError, decode_event, decode_events
from streams.core.errors import Hint


class RejectedLine(msgspec.Struct, frozen=True, omit_defaults=True):
    source: str
    line_number: int
    cause: str
    line: str
    hint: Hint | None = None

    def __str__(self) -> str:
        return f"{self.source}:{self.line_number}: {self.cause}"


type RejectCallback = Callable[[RejectedLine], None]


def decode_external_event(line: bytes | str) -> Event:
    """Decode `line` from a log or a live source. Raise `InvalidEventError` for a `forget` event."""
    return _refuse_forgets([decode_event(line)])[0]


def decode_external_events(lines: Sequence[bytes] | Sequence[str]) -> list[Event]:
    """Decode all of `lines` as `decode_external_event` does, or raise the first error."""
    return _refuse_forgets(decode_events(lines))


def _refuse_forgets(events: list[Event]) -> list[Event]:
    if "forget" in [event.kind for event in events]:
        raise InvalidEventError("only the operator can issue a `forget`")
    return events
