"""Builds rejected lines, and reads back the stored ones."""

from streams.core.rejected import RejectedLine


def make_lines(texts, source="a.jsonl", cause="Invalid JSON"):
    return [RejectedLine(source, number, cause, text) for number, text in enumerate(texts, 1)]


def list_stored_lines(db):
    return [line for (line,) in db.execute("SELECT line FROM rejected ORDER BY rowid")]
