"""The registry of log formats. To add one, write a module in `formats/` and list it here."""

from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from types import ModuleType
from typing import Literal, NamedTuple

from models.core.events import Event
from streams.core.errors import Hint
from streams.readers import detection
from streams.readers.context import LineParser, ReadContext
from streams.readers.errors import UnreadableFileError

type Reader = Callable[[ReadContext], Iterator[Event]]


class FormatSpec(NamedTuple):
    """How a format is recognised, and which module in `formats/` reads it.

    The module defines `read_events(context)`. If `is_followable`, it also defines
    `create_line_parser(context, preview)`.
    """

    module_name: str
    matches: detection.FormatPredicate
    is_followable: bool = False

    def load_module(self) -> ModuleType:
        """Import the module on first use, since the readers' libraries are slow to import."""
        return import_module(f"{__package__}.formats.{self.module_name}")


# Detection selects the first match. `json` matches all JSON, so specific JSON formats precede it
# and text formats follow it.
FORMATS = {
    "events": FormatSpec("event_file", detection.is_event_file, is_followable=True),
    "matrix": FormatSpec("matrix", detection.match_json_keys(r'"origin_server_ts"\s*:')),
    "discourse": FormatSpec("discourse", detection.match_json_keys(r'"post_stream"\s*:')),
    "discord": FormatSpec("discord", detection.is_discord_export),
    "telegram": FormatSpec("telegram", detection.is_telegram_export),
    "slack": FormatSpec("slack", detection.is_slack_export),
    "json": FormatSpec("json_file", lambda sample: sample.is_json),
    "stackexchange": FormatSpec("stackexchange", detection.is_stackexchange_dump),
    "csv": FormatSpec("csv_file", detection.is_csv_file),
    "ircv3": FormatSpec("irc_capture", detection.is_irc_capture, is_followable=True),
    "irc": FormatSpec("irc_log", detection.is_irc_log, is_followable=True),
}

# Front ends derive their choices from this type. mypy cannot evaluate a computed `Literal`.
FormatName = Literal[*FORMATS]  # type: ignore[valid-type]


def detect_format(context: ReadContext) -> str:
    """Return `options.format` if it is set, else the first format that matches the file."""
    if context.options.format:
        return context.options.format
    sample = detection.FileSample(context)
    for name, spec in FORMATS.items():
        if spec.matches(sample):
            return name
    raise UnreadableFileError(
        f"{context.file.name} is in no format that hubbub knows.", Hint.FORMAT
    )


def load_reader(context: ReadContext) -> Reader:
    """Return the `read_events` function for the format of `context.file`."""
    reader: Reader = FORMATS[detect_format(context)].load_module().read_events
    return reader


def create_line_parser(context: ReadContext, preview: Sequence[str]) -> LineParser:
    """Return an incremental parser for `context.file`, whose first lines are `preview`.

    Raise `UnreadableFileError` if its format cannot be followed line by line.
    """
    name = detect_format(context)
    if not FORMATS[name].is_followable:
        raise UnreadableFileError(
            f"{context.file.path} is {name}, a format that can be replayed but not followed."
        )
    parser: LineParser = FORMATS[name].load_module().create_line_parser(context, preview)
    return parser
