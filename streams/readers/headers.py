"""Matches event fields to the columns of a table or the keys of a JSON object."""

import re
from collections.abc import Mapping, Sequence

from streams.core.errors import Hint, UserError

SEPARATORS = ",;\t|"
SEPARATOR = re.compile(f"[{SEPARATORS}]")

_AUTHOR_ID_ALIASES = "userid authorid senderid fromid"
_AUTHOR_NAME_ALIASES = (
    "username author authorusername authorname sender sendername from nick nickname screenname "
    "userusername userlogin authorlogin speaker poster displayname name"
)
# Each field's normalized column names, in order of preference.
_COLUMN_ALIASES = {
    "ts": "ts timestamp datetime createdat created createdutc creationdate sentat postedat "
    "publishedat timestampms timestamputc dateutc datesent date time timeutc sent when",
    "user": f"user {_AUTHOR_ID_ALIASES} {_AUTHOR_NAME_ALIASES}",
    "name": f"name displayname {_AUTHOR_NAME_ALIASES}",
    "text": "text message content body msg comment messagetext messagecontent contents",
    "room": "room channel channelname roomname chat chatname board forum subreddit channelid "
    "roomid chatid",
    "community": "community",
    "id": "id messageid msgid commentid eventid",
    "kind": "kind",
    "thread": "thread threadid topicid threadts",
    "title": "title subject",
    "reply_to": "replyto replytoid replytomessageid inreplyto parentid",
    "target": "target",
    "action": "action",
    "tags": "tags",
    "mentions": "mentions",
    "links": "links",
}
_IGNORED_IN_NAMES = re.compile(r"\([^()]*\)|[\W_]+")


def find_columns(header: Sequence[str], column_mapping: Mapping[str, str]) -> dict[str, int]:
    """Return the index in `header` of each event field that has a column.

    `column_mapping` maps fields to column names, and overrides the aliases. The extra key
    `time_of_day` is a time column that accompanies a date column.
    """
    if unknown_fields := column_mapping.keys() - _COLUMN_ALIASES.keys():
        raise UserError(
            f"The field `{min(unknown_fields)}` is not one of {', '.join(_COLUMN_ALIASES)}.",
            Hint.COLUMN,
        )
    unmatched = {_normalize_name(name): index for index, name in reversed(list(enumerate(header)))}
    column_indexes = {
        field: unmatched.pop(_normalize_name(name))
        for field, name in column_mapping.items()
        if _normalize_name(name) in unmatched
    }
    has_date = "date" in unmatched or _normalize_name(column_mapping.get("ts", "")) == "date"
    for field, aliases in _COLUMN_ALIASES.items():
        alias = next(filter(unmatched.__contains__, aliases.split()), None)
        if alias and field not in column_mapping:
            column_indexes[field] = unmatched.pop(alias)
    if has_date and "date" not in unmatched and "time" in unmatched:
        column_indexes["time_of_day"] = unmatched["time"]
    return column_indexes


def is_chat_header(header: Sequence[str], column_mapping: Mapping[str, str]) -> bool:
    """Return whether `header` has columns for both `ts` and `user`."""
    return find_columns(header, column_mapping).keys() >= {"ts", "user"}


def _normalize_name(name: str) -> str:
    return _IGNORED_IN_NAMES.sub("", name).lower()
