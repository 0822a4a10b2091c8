"""Print Markdown tables in the format of docs/figures.md."""

from collections.abc import Iterable


def print_table(
    headers: Iterable[str], rows: Iterable[Iterable[object]], title: str | None = None
) -> None:
    """Print `rows` as a Markdown table, flushing each row as soon as it is produced.

    A trailing `>` in one of `headers`, as in `Posts>`, right-aligns that column.
    """
    headers = list(headers)
    if title:
        print(f"{title}\n")
    _print_row(header.removesuffix(">") for header in headers)
    _print_row("---:" if header.endswith(">") else "---" for header in headers)
    for row in rows:
        _print_row(row)
    print(flush=True)


def _print_row(cells: Iterable[object]) -> None:
    texts = (f"{cell:,}" if type(cell) is int else str(cell) for cell in cells)
    print("|", " | ".join(texts), "|", flush=True)
