"""Reads CSV files, detecting their encoding, dialect and header row."""

import csv
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import chardet
import clevercsv

from streams.core.errors import UserError
from streams.core.rejected import RejectCallback, RejectedLine
from streams.readers.files import LogFile, detect_wide_encoding
from streams.readers.headers import SEPARATOR, SEPARATORS
from streams.readers.pipes import open_log_file

# Spreadsheets save CSV in the system code page by default.
_CODE_PAGES = ("cp1251", "cp932")
# chardet never reports UTF-8 with an invalid byte as UTF-8, but scores its guesses below this.
_MIN_CONFIDENCE = 0.01
_SAMPLE_LINES = 200
_SAMPLE_CHARS = 20_000
# The sniffer would treat these as quotes or escapes, which no spreadsheet does, and fails on NUL.
_SNIFFER_EXCLUSIONS = dict.fromkeys(b"'~\\\0")
_WORKBOOK_MAGICS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class CsvRow(NamedTuple):
    line_number: int
    cells: list[str]


class CsvTable:
    """A header and a single-use iterable of rows of the same width.

    Titles above the header, empty rows and repeated headers are skipped. An invalid row is passed
    to `on_reject`, or raises `UserError` if that is None. The header is the first row that
    `is_header` accepts, or else the first row of the typical width.
    """

    def __init__(
        self,
        file: LogFile,
        on_reject: RejectCallback | None = None,
        is_header: Callable[[list[str]], bool] = lambda _: False,
    ) -> None:
        if file.read_range(0, 4) in _WORKBOOK_MAGICS:
            raise UserError(f"{file.name} is a workbook. Save its sheet as CSV.")
        self._file_name, self._on_reject = file.name, on_reject
        lines = file.read_lines(_detect_encoding)
        sample = list(islice(lines, _SAMPLE_LINES))
        self._dialect = _detect_dialect(sample, is_header)
        header_row = _find_header_row(
            list(self._parse_rows(iter(sample), lambda *_: None)), is_header
        )
        if header_row is None:
            raise UserError(f"{file.name} is empty.")
        self.header = [cell.strip() for cell in _strip_trailing_blanks(header_row.cells)]
        self._header_row = header_row
        self._lines = chain(sample[header_row.line_number - 1 :], lines)

    def __iter__(self) -> Iterator[CsvRow]:
        width, header = len(self.header), self._header_row
        for row in self._parse_rows(self._lines, self._reject_row, header.line_number):
            cells = row.cells
            if cells == header.cells:
                continue
            if len(cells) != width:
                if (cell_count := len(_strip_trailing_blanks(cells))) > width:
                    cause = f"{cell_count} cells under {width} columns: a separator may need quotes"
                    self._reject_row(row.line_number, cause, self.format_row(row))
                    continue
                cells[:] = (cells + [""] * width)[:width]
            yield row

    def format_row(self, row: CsvRow) -> str:
        return self._dialect.delimiter.join(row.cells)

    def _parse_rows(
        self,
        lines: Iterator[str],
        reject_row: Callable[[int, str, str], None],
        line_number: int = 1,
    ) -> Iterator[CsvRow]:
        """Yield the non-empty rows of `lines`, which are numbered from `line_number`."""
        consumed_lines: list[str] = []

        def consume_lines() -> Iterator[str]:
            for line in lines:
                consumed_lines.append(line)
                yield f"{line}\n"

        reader = csv.reader(consume_lines(), self._dialect)
        while True:
            try:
                cells = next(reader)
            except StopIteration:
                return
            except csv.Error as error:
                cause = f"invalid quoting in {len(consumed_lines)} line(s) from here ({error})"
                reject_row(line_number, cause, "\n".join(consumed_lines))
            else:
                if any(map(str.strip, cells)):
                    yield CsvRow(line_number, cells)
            line_number += len(consumed_lines)
            consumed_lines.clear()

    def _reject_row(self, line_number: int, cause: str, line: str) -> None:
        rejected = RejectedLine(self._file_name, line_number, cause, line)
        if self._on_reject is None:
            raise UserError(str(rejected))
        self._on_reject(rejected)


def open_table(
    path: Path, *, encoding: str | None = None, on_reject: RejectCallback | None = None
) -> CsvTable:
    """Open the plain or gzipped CSV file at `path`. `-` is standard input."""
    return CsvTable(open_log_file(path, encoding), on_reject)


def _detect_encoding(head: bytes) -> str | None:
    """Return the encoding of `head`, or None for UTF-8 and Windows-1252 (the default decoder)."""
    candidates = ("ascii", "utf-8", "utf-8-sig", "cp1252", *_CODE_PAGES)
    detection = chardet.detect(head, include_encodings=candidates, compat_names=False)
    is_code_page = (
        detection["encoding"] in _CODE_PAGES and detection["confidence"] >= _MIN_CONFIDENCE
    )
    return detect_wide_encoding(head) or (detection["encoding"] if is_code_page else None)


def _detect_dialect(lines: list[str], is_header: Callable[[list[str]], bool]) -> csv.Dialect:
    """Detect the delimiter of `lines`, from the header alone if `is_header` accepts a line.

    The commas and apostrophes in chat text would mislead the sniffer.
    """
    header = next((line for line in lines if is_header(SEPARATOR.split(line))), "")
    sample = (header or "\n".join(lines))[:_SAMPLE_CHARS].translate(_SNIFFER_EXCLUSIONS)
    detected_dialect = clevercsv.Sniffer().detect(sample, delimiters=list(SEPARATORS))
    dialect = csv.excel()
    dialect.strict = dialect.skipinitialspace = True
    dialect.delimiter = (detected_dialect and detected_dialect.delimiter) or ","
    return dialect


def _find_header_row(rows: list[CsvRow], is_header: Callable[[list[str]], bool]) -> CsvRow | None:
    """Return the first of `rows` that `is_header` accepts, else the first of the typical width."""
    width_counts = Counter(len(_strip_trailing_blanks(row.cells)) for row in rows)
    typical_width = max(width_counts, key=lambda width: width_counts[width] * width, default=0)
    wide_rows = (row for row in rows if len(_strip_trailing_blanks(row.cells)) >= typical_width)
    return next(chain((row for row in rows if is_header(row.cells)), wide_rows), None)


def _strip_trailing_blanks(cells: list[str]) -> list[str]:
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return cells[:width]
