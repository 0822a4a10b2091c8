"""The types that readers share with their callers."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import msgspec

from models.core.events import DEFAULT_COMMUNITY, Event, InvalidEventError
from streams.core.errors import UserError
from streams.core.rejected import RejectCallback, RejectedLine
from streams.readers.errors import MissingOptionError
from streams.readers.filenames import LogOrigin, parse_log_origin
from streams.readers.files import LogFile
from streams.readers.limits import LINE_TOO_LONG_MESSAGE, MAX_LINE_CHARS
from streams.readers.options import ReadOptions

# The exceptions that invalid input raises. A timestamp outside the `datetime` range overflows.
BAD_INPUT_ERRORS = (InvalidEventError, msgspec.DecodeError, OverflowError, RecursionError)


class LineParser(NamedTuple):
    """Parses one log incrementally, for a caller that supplies the lines."""

    # Takes a line without its terminator. Raises `InvalidEventError`.
    parse_line: Callable[[str], list[Event]]
    # Returns the buffered events. Call it when no more lines are available.
    flush: Callable[[], list[Event]] = list


@dataclass
class ReadContext:
    """The input of a reader: one file, its options, and a callback for rejected lines."""

    file: LogFile
    options: ReadOptions
    on_reject: RejectCallback
    cache: dict[object, object] = field(default_factory=dict)  # shared by the files of one run

    @cached_property
    def origin(self) -> LogOrigin:
        return parse_log_origin(self.file.path)

    def get_default_room(self) -> str:
        """Return the room for a log whose content names none."""
        return self.options.room or self.origin.room

    def resolve_community(self, detected_community: str | None = None) -> str:
        """Return the community from the options, else `detected_community`, else the default."""
        return self.options.community or detected_community or DEFAULT_COMMUNITY

    def reject_line(self, line_number: int, cause: object, line: str) -> None:
        """Report `line` as rejected, with the message of `cause` and its hint, if it has one."""
        hint = cause.hint if isinstance(cause, MissingOptionError | UserError) else None
        self.report_rejected(RejectedLine(self.file.name, line_number, str(cause), line, hint))

    def report_rejected(self, rejected: RejectedLine) -> None:
        """Call the current `on_reject`. Use this as a callback, as `on_reject` is reassigned."""
        self.on_reject(rejected)

    def compute_once[Value](self, key: object, compute: Callable[[], Value]) -> Value:
        """Return the value cached under `key`, calling `compute` on the first request.

        It is for data that many files need, such as an export's user list.
        """
        if key not in self.cache:
            self.cache[key] = compute()
        return self.cache[key]  # type: ignore[return-value]

    def parse_lines(
        self,
        lines: Iterable[str],
        parse_line: Callable[[str], Iterable[Event]],
        first_line_number: int = 1,
    ) -> Iterator[Event]:
        """Yield the events that `parse_line` returns for `lines`.

        Blank lines are skipped, and invalid or overlong lines are rejected.
        """
        for line_number, line in enumerate(lines, first_line_number):
            if line and not line.isspace():
                try:
                    if len(line) > MAX_LINE_CHARS:
                        raise InvalidEventError(LINE_TOO_LONG_MESSAGE)
                    yield from parse_line(line)
                except BAD_INPUT_ERRORS as error:
                    self.reject_line(line_number, error, line)
