"""Reads a Stack Exchange dump: `Posts.xml` and `Comments.xml`, with names from `Users.xml`."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from lxml import etree

from models.core.events import Attribute, Event, validate_event
from streams.readers.context import ReadContext
from streams.readers.external_sort import sort_by_time
from streams.readers.files import LogFile
from streams.readers.html_text import extract_html_content

type _XmlRow = dict[str, str]

_QUESTION_TYPE, _ANSWER_TYPE = "1", "2"  # other types, such as tag wikis, are skipped
_TAG = re.compile(r"[^<>|]+")
_DELETED_ACCOUNT = re.compile(r"user(\d+)")


class _Question(NamedTuple):
    id: str
    title: str | None = None
    tags: tuple[str, ...] = ()


class _SiteIndex:
    """The questions and users of a dump, which rows reference by id."""

    def __init__(self, context: ReadContext) -> None:
        self._questions: dict[str, _Question] = {}
        self._question_id_by_answer: dict[str, str] = {}
        self.users: dict[str, tuple[str | None, dict[str, Attribute]]] = {}
        for _, row in _parse_rows(context.file.find_related_file("Posts.xml")):
            self.index_post(row)
        for _, row in _parse_rows(context.file.find_related_file("Users.xml")):
            attrs: dict[str, Attribute] = {"registered": f"{row.get('CreationDate')}Z"}
            self.users[row.get("Id", "")] = row.get("DisplayName"), attrs

    def index_post(self, row: _XmlRow) -> None:
        post_id = row.get("Id", "")
        if "ParentId" in row:
            self._question_id_by_answer[post_id] = row["ParentId"]
        elif row.get("PostTypeId") == _QUESTION_TYPE:
            tags = tuple(_TAG.findall(row.get("Tags", "")))
            self._questions[post_id] = _Question(post_id, row.get("Title"), tags)

    def get_question(self, post_id: str) -> _Question:
        """Return the question that `post_id` is or answers."""
        question_id = self._question_id_by_answer.get(post_id, post_id)
        return self._questions.get(question_id) or _Question(question_id)


def read_events(context: ReadContext) -> Iterator[Event]:
    return sort_by_time(_read_unsorted_events(context))


def _read_unsorted_events(context: ReadContext) -> Iterator[Event]:
    directory = context.file.path.parent
    site = context.compute_once(("stackexchange", directory), lambda: _SiteIndex(context))
    room = context.options.room or directory.name or context.origin.room
    for line_number, row in _parse_rows(
        context.file, lambda error_line, cause: context.reject_line(error_line, cause, "")
    ):
        if "PostId" not in row and row.get("PostTypeId") not in (
            _QUESTION_TYPE,
            _ANSWER_TYPE,
            None,
        ):
            continue
        try:
            yield validate_event(_translate_row(row, site, context.resolve_community(), room))
        except KeyError as error:
            context.reject_line(line_number, f"{error} is missing", str(row))
        except (ValueError, OverflowError) as error:
            context.reject_line(line_number, error, str(row))


def _translate_row(row: _XmlRow, site: _SiteIndex, community: str, room: str) -> Event:
    ts = datetime.fromisoformat(row["CreationDate"])
    event = Event(ts=ts, community=community, room=room, user="")
    if parent_id := row.get("PostId"):
        event.id, event.text = f"c{row['Id']}", row.get("Text", "")
        _set_author(event, row.get("UserId"), row.get("UserDisplayName"), site)
    else:
        site.index_post(row)
        event.id, parent_id = f"p{row['Id']}", row.get("ParentId")
        event.text, event.links, _ = extract_html_content(row.get("Body", ""))
        _set_author(event, row.get("OwnerUserId"), row.get("OwnerDisplayName"), site)
    event.reply_to = f"p{parent_id}" if parent_id else None
    event.thread, event.title, event.tags = site.get_question(parent_id or row["Id"])
    return event


def _set_author(event: Event, user_id: str | None, name: str | None, site: _SiteIndex) -> None:
    """Set the author of `event`. Without a `user_id` it gets a placeholder user.

    `name` cannot serve as the user, because display names are not unique.
    """
    if not user_id and (match := _DELETED_ACCOUNT.fullmatch(name or "")):
        user_id = match[1]
    event.user = f"u{user_id}" if user_id else f"unknown-{event.id}"
    event.name, event.attrs = site.users.get(user_id or "", (name, None))


def _parse_rows(
    file: LogFile | None, on_syntax_error: Callable[[int, str], None] = lambda *_: None
) -> Iterator[tuple[int, _XmlRow]]:
    """Yield the line number and attributes of each `row` element in `file`.

    Dumps contain characters that XML forbids, such as `&#x0E;`, so the parser recovers from errors.
    It reports the other errors to `on_syntax_error` at the end.
    """
    if file is None:
        return
    parser: Any = etree.XMLPullParser(recover=True, resolve_entities=False)
    for block in file.read_byte_blocks():
        parser.feed(block)
        for _, element in parser.read_events():
            if element.tag == "row":
                yield element.sourceline, dict(element.items())
            element.clear()
            while element.getparent() is not None and element.getprevious() is not None:
                del element.getparent()[0]
    with suppress(etree.XMLSyntaxError):
        parser.close()
    for error in parser.feed_error_log:
        if error.type != etree.ErrorTypes.ERR_INVALID_CHAR:
            on_syntax_error(error.line, f"malformed XML: {error.message}")
