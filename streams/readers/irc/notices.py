"""Parses the join, leave, rename and ban notices that IRC clients write to their logs."""

import re
from typing import NamedTuple

from models.core.events import Kind
from streams.readers.irc.text import list_banned_nicks


class IrcNotice(NamedTuple):
    kind: Kind
    user: str
    text: str | None = None
    target: str | None = None


_MAX_NOTICE_CHARS = 2_000
_USER_AND_HOST = r"(?P<user>\S+)(?: +[\[(]\S*@[^\])]*[\])])? +"
_ROOM = r"(?: [#&]\S*)?"
_REASON = r"(?: +[\[(](?P<text>.*)[\])])?"
_PATTERN_SOURCES: tuple[tuple[Kind, str], ...] = (
    ("join", r"Joins: (?P<user>\S+).*"),
    ("leave", rf"(?:Quits|Parts): (?P<user>\S+)(?: \([^)]*\))?{_REASON}"),
    ("join", rf"(?P<user>\S+) (?:\[\S+\] |\([^)]*\) )*? *(?:has )?joined(?: the channel)?{_ROOM}"),
    ("leave", rf"{_USER_AND_HOST}(?:has (?:left|quit|parted)(?: IRC)?|Quit){_ROOM}{_REASON}"),
    ("leave", rf"(?P<user>\S+) (?:was|has been) kicked (?:from \S+ )?by \S+{_REASON}"),
    ("leave", rf"\S+ has kicked (?P<user>\S+)(?: from \S+)?{_REASON}"),
    ("rename", r"(?P<user>\S+) is now known as (?P<target>\S+)"),
)
_PATTERNS = [(kind, re.compile(source)) for kind, source in _PATTERN_SOURCES]
_MODE_CHANGE = re.compile(r"(?:\S+ sets mode:? |(?:Server)?[Mm]ode[/ ]\S+ \[)([+-]\S+) ([^\]]*)")
_HEXCHAT_BAN = re.compile(r"\S+ sets ban on (\S+)")
_NETSPLIT = re.compile(r"Netsplit (?:(\S+) <-> (\S+) quits|over, joins): ([^(]*)")
_IGNORED_NOTICE = re.compile(
    r"Now talking (?:in|on) |Topic (?:is|for) |Set by \S+ on |Disconnected\b|Rejoined channel "
    r"|Attempting to rejoin |Retrieving #|You are now known as |You have left |Channel \S+ "
    r"|\S+ (?:sets (?:mode|ban|quiet|channel)|changes topic to|has changed the topic to"
    r"|(?:gives|removes) (?:voice|channel (?:half-)?operator status)|removes (?:ban|quiet) on)\b"
)


def parse_notice(text: str) -> list[IrcNotice] | None:
    """Return the notices in `text`, or None if it matches no client's notice format.

    The list is empty for a notice that yields no event, such as a topic change.
    """
    if len(text) > _MAX_NOTICE_CHARS:
        return None
    for kind, pattern in _PATTERNS:
        if match := pattern.fullmatch(text):
            groups = match.groupdict()
            return [
                IrcNotice(kind, groups["user"], groups.get("text") or None, groups.get("target"))
            ]
    if match := _MODE_CHANGE.match(text):
        return [IrcNotice("ban", nick) for nick in list_banned_nicks(match[1], match[2].split())]
    if match := _HEXCHAT_BAN.fullmatch(text):
        return [IrcNotice("ban", nick) for nick in list_banned_nicks("+b", [match[1]])]
    if match := _NETSPLIT.match(text):
        nicks = [nick.lstrip("@+%&~") for nick in re.findall(r"[^\s,]+", match[3])]
        if match[1]:
            return [IrcNotice("leave", nick, f"{match[1]} {match[2]}") for nick in nicks if nick]
        return [IrcNotice("join", nick) for nick in nicks if nick]
    return [] if _IGNORED_NOTICE.match(text) else None
