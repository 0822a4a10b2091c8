"""Extracts the room, date and network that chat clients encode in a log's path."""

import datetime
import re
from pathlib import PurePath
from typing import NamedTuple

_EXTENSIONS = re.compile(
    r"(\.(log|txt|text|weechatlog|irc|raw|jsonl?|ndjson|csv|tsv|xml)(\.\d{1,3})?|\.gz)+$", re.I
)
_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_DATE = re.compile(rf"(?<!\d)({_YEAR})[-_./]?({_MONTH})[-_./]?({_DAY})(?!\d)")
_DATE_IN_NAME = re.compile(
    rf"[-_. ]*(?<!\d){_YEAR}(?:[-_.]?{_MONTH}[-_.]?{_DAY}|[-_.]{_MONTH})(?!\d)"
)
_MONTH_AND_DAY = re.compile(rf"(?:^|[-_.])({_MONTH}[-_.]{_DAY})$")
_ONLY_DIGITS = re.compile(r"[-_.\d]+")
_WEECHAT_NAME = re.compile(r"irc\.([^.]+)\.(.+)")
# The per-network log directories of ZNC, irssi and HexChat.
_NETWORK_DIRECTORY = re.compile(
    r"/networks/([^/]+)/moddata/log/|/moddata/log/(?:[^/]+/)?([^/]+)/#[^/]*/[^/]+$"
    r"|/(?:irclogs|hexchat/logs)/(?![\d#])([^/]+)/#[^/]*$",
    re.I,
)


class LogOrigin(NamedTuple):
    room: str
    date: datetime.date | None
    network: str | None


def parse_log_origin(path: PurePath) -> LogOrigin:
    """Return the room, date and network in `path`.

    The room is the file name without its date or, if that is empty, the directory name.
    """
    name = _EXTENSIONS.sub("", path.name)
    directories = [part for part in path.parent.parts if part != path.anchor]
    date_directories: list[str] = []
    while directories and _ONLY_DIGITS.fullmatch(directories[-1]):
        date_directories.insert(0, directories.pop())
    date = _find_date(name) or _find_date("/".join([*date_directories, name]))
    room = _DATE_IN_NAME.sub("", name).strip("-_. ")
    if not date and date_directories and (day_match := _MONTH_AND_DAY.search(name)):
        date, room = _find_date(f"{date_directories[-1]}/{day_match[1]}"), name[: day_match.start()]
    if directories and (not room or (date and _ONLY_DIGITS.fullmatch(room))):
        room = directories[-1]
    network = None
    if weechat_match := _WEECHAT_NAME.fullmatch(room):
        network, room = weechat_match.groups()
    elif network_match := _NETWORK_DIRECTORY.search(path.as_posix()):
        network = network_match[network_match.lastindex or 0]
    if "#" in room:
        # The prefix before the channel is a user or a network, as in `wren_libera_#tea`.
        room = room[room.index("#") :].lower()
    return LogOrigin(room or name or path.name, date, network and network.lower())


def _find_date(text: str) -> datetime.date | None:
    match = _DATE.search(text)
    try:
        return datetime.date(*map(int, match.groups())) if match else None
    except ValueError:
        return None
