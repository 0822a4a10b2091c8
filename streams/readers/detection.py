"""Predicates that recognise a file's format from its first bytes or its name."""

import re
from collections.abc import Callable
from datetime import UTC
from functools import cached_property
from itertools import takewhile

from models.core.events import InvalidEventError, decode_event
from streams.readers.context import ReadContext
from streams.readers.errors import UnreadableFileError
from streams.readers.files import LogFile
from streams.readers.headers import SEPARATOR, find_columns, is_chat_header
from streams.readers.records import decode_leading_records, is_single_document

# These import dateutil, which an event file does not need.
lazy from streams.readers.formats import irc_capture, irc_log
lazy from streams.readers.irc.timestamps import TIMESTAMP_PATTERN

_SAMPLE_LINES = 50
# tar, 7z, xz and bzip2. The logs inside a tar file would otherwise be read as one.
_ARCHIVE_MAGIC = re.compile(r"(?s).{0,257}\0ustar|7z.{1,2}'\x1c|.7zXZ\0|BZh\d1AY&SY")
_JSON_START = re.compile(r"\s*(?:\{|\[\s*[{\]])")
_DUMP_START = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?(?:<!--.*?-->\s*)*<(?:posts|comments)>", re.S)
_NAIVE_TIMESTAMP = re.compile(r"[\d-]+[T ][\d:.]+")
_TABLE_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".xlsx", ".xls", ".ods")
_METADATA_FILE_NAME = re.compile(
    r"(?:(?:org_)?users|channels|groups|dms|mpims|integration_logs|canvases|lists|file_conversations"
    r"|huddle_transcripts|content_flags)\.json|(?:Users|Badges|Votes|Tags|PostHistory|PostLinks)\.xml(?:\.gz)?"
)


class FileSample:
    """The head of the file in `context`, with the properties that several predicates test.

    The constructor raises `UnreadableFileError` for an empty file or an unsupported archive.
    """

    def __init__(self, context: ReadContext) -> None:
        self.path, self.options = context.file.path, context.options
        self.head = context.file.read_head_text()
        if not self.head.strip():
            raise UnreadableFileError(f"{context.file.name} is empty.")
        if _ARCHIVE_MAGIC.match(self.head):
            raise UnreadableFileError(
                f"{context.file.name} is an archive. Extract it, and give its directory."
            )
        self.lines = self.head.split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]
        self.records = decode_leading_records(self.head)

    @cached_property
    def is_json(self) -> bool:
        """Whether the head starts as JSON, or has JSON lines and no CSV header."""
        return bool(_JSON_START.match(self.head) or (self.records and not self.has_chat_header))

    @cached_property
    def has_chat_header(self) -> bool:
        """Whether a line before the first timestamped line is the CSV header of a chat table."""
        untimed_lines = takewhile(lambda line: not TIMESTAMP_PATTERN.match(line), self.lines)
        return any(
            is_chat_header(SEPARATOR.split(line), self.options.columns)
            for line in untimed_lines
            if not line.startswith(("{", "@", ":"))
        )


type FormatPredicate = Callable[[FileSample], bool]


def match_json_keys(pattern: str) -> FormatPredicate:
    """Return a predicate for JSON whose head contains `pattern`, unless columns are mapped.

    A quoted key in `pattern` cannot match inside a JSON string, where the quotes are escaped.
    """
    return lambda sample: (
        sample.is_json and not sample.options.columns and bool(re.search(pattern, sample.head))
    )


is_discord_export: FormatPredicate = match_json_keys(
    r'(?s)\A\s*\{(?=.*?"guild"\s*:\s*\{)(?=.*?"messages"\s*:)'
)
is_telegram_export: FormatPredicate = match_json_keys(
    r'(?s)\A\s*\{(?:.*?"personal_information"|(?>.*?"(?:chats|messages)"\s*:).*?'
    r'"(?:date_unixtime|from_id|text_entities)")\s*:'
)
is_slack_export: FormatPredicate = match_json_keys(
    r'(?s)\A\s*\[(?=.*?"type"\s*:\s*"message")(?=.*?"ts"\s*:\s*"\d+\.\d+")'
)


def is_event_file(sample: FileSample) -> bool:
    """Return whether `sample` is JSON Lines that decode as events without loss.

    Objects with an aliased key, such as `message`, or with timestamps that need
    `options.timezone`, are left to the generic JSON reader.
    """
    if not sample.is_json or sample.options.columns or is_single_document(sample.head, {}):
        return False
    keys = list({key: None for record in sample.records for key in record})
    indexes = find_columns(keys, {})
    if any(field in indexes and keys[indexes[field]] != field for field in ("text", "id")):
        return False
    if sample.options.timezone is not UTC and any(
        _NAIVE_TIMESTAMP.fullmatch(str(record.get("ts"))) for record in sample.records
    ):
        return False
    return any(map(_is_event, sample.lines))


def _is_event(line: str) -> bool:
    try:
        decode_event(line)
    except InvalidEventError:
        return False
    return True


def is_stackexchange_dump(sample: FileSample) -> bool:
    return _DUMP_START.match(sample.head) is not None


def is_csv_file(sample: FileSample) -> bool:
    """Return whether `sample` has a chat header, or a table's suffix and no IRC content.

    In the second case the CSV reader reports which column is missing.
    """
    return sample.has_chat_header or (
        sample.path.name.lower().endswith(_TABLE_SUFFIXES)
        and not (is_irc_capture(sample) or is_irc_log(sample))
    )


def is_irc_capture(sample: FileSample) -> bool:
    return irc_capture.is_capture(sample.head)


def is_irc_log(sample: FileSample) -> bool:
    return irc_log.is_client_log(sample.head)


def is_metadata_file(file: LogFile) -> bool:
    """Return whether `file` is a part of a Slack or Stack Exchange export that has no posts."""
    return _METADATA_FILE_NAME.fullmatch(file.path.name) is not None
