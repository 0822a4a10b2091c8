"""Parses the formatting codes, nick prefixes and modes of IRC logs and IRC messages."""

import re
from collections.abc import Iterator

from models.core.events import Attribute

_FORMATTING = re.compile(
    r"\x03(?:[0-9]{1,2}(?:,[0-9]{1,2})?)?"
    r"|\x04(?:[0-9a-fA-F]{6}(?:,[0-9a-fA-F]{6})?)?"
    r"|\x1b\[[0-9;]*m"
    r"|[\x02\x0f\x11\x16\x1d\x1e\x1f]"
)
_UNPRIVILEGED_PREFIXES = " \xa0+"
_NICK_PREFIXES = f"{_UNPRIVILEGED_PREFIXES}@%&~"
_SINGLE_NICK_MASK = re.compile(r"([^*?!@:$\s]+)(?:!\S*)?")
# Modes that take an argument both when set and when unset, on the common servers.
_MODES_WITH_ARGUMENT = "abehkoqvI"


def strip_formatting(text: str) -> str:
    """Return `text` without mIRC and ANSI formatting codes, such as colour and bold."""
    return text if text.isprintable() else _FORMATTING.sub("", text)


def split_rank(nick: str) -> tuple[str, dict[str, Attribute] | None]:
    """Return `nick` without its prefixes, and its attributes: `@wren` is the moderator `wren`.

    Voice (`+`) is not a privilege, since many rooms grant it to every user.
    """
    if nick[0] not in _NICK_PREFIXES:
        return nick, None
    bare_nick = nick.lstrip(_NICK_PREFIXES) or nick
    return bare_nick, {"moderator": True} if nick[: -len(bare_nick)].strip(
        _UNPRIVILEGED_PREFIXES
    ) else None


def parse_mode_changes(modes: str, arguments: list[str]) -> Iterator[tuple[bool, str, str]]:
    """Yield `(is_set, letter, argument)` for each of `modes` that takes an argument."""
    remaining_arguments, is_set = iter(arguments), True
    for mode in modes:
        if mode in "+-":
            is_set = mode == "+"
        elif mode in _MODES_WITH_ARGUMENT or (is_set and mode in "fjl"):
            yield is_set, mode, next(remaining_arguments, "")


def list_banned_nicks(modes: str, arguments: list[str]) -> list[str]:
    """Return the nicks that a change such as `+ob moss wren!*@*` bans, ignoring host masks."""
    masks = (
        mask
        for is_set, mode, mask in parse_mode_changes(modes, arguments)
        if is_set and mode == "b"
    )
    return [match[1] for match in map(_SINGLE_NICK_MASK.fullmatch, masks) if match]
