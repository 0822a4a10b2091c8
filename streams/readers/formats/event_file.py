"""Reads hubbub's own JSON Lines events. This is the hot path of a replay."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain

from models.core.events import DEFAULT_COMMUNITY, Event, InvalidEventError
from streams.core.rejected import decode_external_events
from streams.readers.context import LineParser, ReadContext
from streams.readers.limits import MAX_LINE_CHARS


def read_events(context: ReadContext) -> Iterator[Event]:
    return chain.from_iterable(_decode_blocks(context))


def create_line_parser(context: ReadContext, preview: Sequence[str]) -> LineParser:
    return LineParser(partial(decode_line, context))


def decode_line(context: ReadContext, line: str) -> list[Event]:
    """Return the event on `line` as a one-element list, or raise `InvalidEventError`."""
    return _decode_lines(context, [line])


def _decode_blocks(context: ReadContext) -> Iterator[Iterable[Event]]:
    """Yield each block's events. A block with an invalid or blank line is reparsed line by line."""
    line_number = 1
    for block in context.file.read_line_blocks():
        lines = block.split("\n")
        events = None
        if len(block) <= MAX_LINE_CHARS:
            with suppress(InvalidEventError):
                events = _decode_lines(context, lines)
        yield events or context.parse_lines(lines, partial(decode_line, context), line_number)
        line_number += len(lines)


def _decode_lines(context: ReadContext, lines: list[str]) -> list[Event]:
    events = decode_external_events(lines)
    if community := context.options.community:
        for event in events:
            if event.community == DEFAULT_COMMUNITY:
                event.community = community
    return events
