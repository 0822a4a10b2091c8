"""Reads chat from a CSV table with a header."""

from collections.abc import Iterator
from itertools import chain, islice

from models.core.events import Event
from streams.readers.columns import RowTranslator, require_columns
from streams.readers.context import BAD_INPUT_ERRORS, ReadContext
from streams.readers.dates import DATE_SAMPLE_SIZE, DateParser
from streams.readers.external_sort import sort_by_time
from streams.readers.headers import is_chat_header
from streams.readers.tables import CsvTable


def read_events(context: ReadContext) -> Iterator[Event]:
    return sort_by_time(_read_unsorted_events(context))


def _read_unsorted_events(context: ReadContext) -> Iterator[Event]:
    table = CsvTable(
        context.file,
        context.report_rejected,
        lambda cells: is_chat_header(cells, context.options.columns),
    )
    require_columns(context, table.header)
    translator, rows = RowTranslator(context, table.header), iter(table)
    sample = list(islice(rows, DATE_SAMPLE_SIZE))
    date_parser = DateParser(
        context.file.name,
        context.options,
        (translator.get_timestamp_text(row.cells) for row in sample),
    )
    for row in chain(sample, rows):
        try:
            yield translator.translate_row(row.cells, date_parser)
        except BAD_INPUT_ERRORS as error:
            context.reject_line(row.line_number, error, table.format_row(row))
