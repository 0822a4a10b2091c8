"""Finds and erases the rejected lines that name a user, under any escaping of the name."""

import html
import re
import sqlite3
import unicodedata
from collections.abc import Iterator
from urllib.parse import unquote

from streams.store.rooms import list_communities
from streams.store.users import has_user

# JSON inside JSON inside HTML needs three passes.
_MAX_UNESCAPE_PASSES = 3
# JSON's and Python's escapes, and the `\s` of IRC tags. A run can encode a single character.
_ESCAPE = re.compile(r"(?P<utf16>(?:\\u[0-9a-fA-F]{4})+)|(?P<bytes>(?:\\x[0-9a-fA-F]{2})+)|\\(.)")
_WHITESPACE_ESCAPES = frozenset("bfnrst")
_IRC_COLOUR = re.compile(r"\x03(?:\d\d?(?:,\d\d?)?)?")
_COMMUNITY_FIELD = re.compile(r'"community"\s*:\s*"([^"\\]+)"')
# A cause is hubbub's own text, apart from the values that it quotes.
_QUOTED_VALUE = re.compile(r"""(?<!\w)(['"`])(.*?)\1""")


def find_user_lines(db: sqlite3.Connection, community: str, user: str) -> list[int]:
    """Return the row ids of the lines that name `user`.

    Excluded are lines that state another stored community, and spellings in another case that
    are the ids of other users.
    """
    matcher = _EscapedNameMatcher(user)
    other_communities = set(list_communities(db)) - {community}
    row_ids = []
    for row_id, cause, line in db.execute("SELECT rowid, cause, line FROM rejected"):
        quoted_values = (value for _, value in _QUOTED_VALUE.findall(cause))
        spellings = matcher.find_spellings("\n".join((line, *quoted_values)))
        if any(name == user or not has_user(db, community, name) for name in spellings):
            stated_communities = set(_COMMUNITY_FIELD.findall(line))
            if not stated_communities or stated_communities - other_communities:
                row_ids.append(row_id)
    return row_ids


def erase_user_lines(db: sqlite3.Connection, community: str, user: str) -> None:
    """Delete the lines that name `user`, and keep their checksums so that they stay erased."""
    row_ids = [(row_id,) for row_id in find_user_lines(db, community, user)]
    # Every empty line has the checksum 0.
    db.executemany(
        """INSERT OR IGNORE INTO erased_lines
        SELECT checksum FROM rejected WHERE rowid = ? AND checksum != 0""",
        row_ids,
    )
    db.executemany("DELETE FROM rejected WHERE rowid = ?", row_ids)


class _EscapedNameMatcher:
    """Matches `name` in any case, but not as part of a longer word."""

    def __init__(self, name: str) -> None:
        name = unicodedata.normalize("NFC", name)
        # A line that was read in the wrong encoding has U+FFFD for a non-ASCII character. A name
        # without an ASCII letter would then match any such line.
        allows_replacement = re.search("[A-Za-z]", name) is not None
        body = "".join(
            f"[{char}\ufffd]" if allows_replacement and not char.isascii() else re.escape(char)
            for char in name
        )
        self._pattern = re.compile(rf"(?<!\w){body}(?!\w)", re.IGNORECASE)
        self._has_escape_characters = any(char in name for char in "\\%&")

    def find_spellings(self, text: str) -> set[str]:
        """Return each spelling of the name in `text`, unescaped."""
        decodings = list(_iter_decodings(text))
        if not self._has_escape_characters:
            # In an earlier decoding, `jos` would match the start of `jos\u00e9`.
            decodings = decodings[-1:]
        return {spelling for decoding in decodings for spelling in self._pattern.findall(decoding)}


def _iter_decodings(text: str) -> Iterator[str]:
    """Yield `text`, and its result after each pass that removes a layer of escapes."""
    for _ in range(_MAX_UNESCAPE_PASSES + 1):
        yield unicodedata.normalize("NFC", _IRC_COLOUR.sub(" ", text))
        unescaped = unquote(html.unescape(_ESCAPE.sub(_decode_escape, text)))
        if unescaped == text:
            return
        text = unescaped


def _decode_escape(match: re.Match[str]) -> str:
    if match["utf16"]:
        return bytes.fromhex(match[0].replace("\\u", "")).decode("utf-16-be", "replace")
    if match["bytes"]:
        data = bytes.fromhex(match[0].replace("\\x", ""))
        try:
            return data.decode()
        except UnicodeDecodeError:
            return data.decode("cp1252", "replace")
    char = match[3]
    return " " if char in _WHITESPACE_ESCAPES else char if char in "\\/\"'" else match[0]
