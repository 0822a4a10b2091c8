"""Extraction and normalisation of a post's tags."""

import re
from functools import lru_cache

from models.core.events import Event

# A (scope, value) pair: (EXPLICIT_TAG_SCOPE, tag name), (room, conversation id) or (room, index of
# a block of conversations).
type Tag = tuple[str, str | int]
EXPLICIT_TAG_SCOPE = ""

MAX_EXPLICIT_TAGS = 8
# The explicit tags plus the conversation tag.
MAX_TAGS_PER_POST = MAX_EXPLICIT_TAGS + 1

_MAX_TAG_LENGTH = 64
_SEPARATOR_PATTERN = re.compile(r"\sand\s|[/&]")
_HASHTAG_PATTERN = re.compile(
    r"""\#(?<![^\s(]\#)            # after a space, so not within a link
    (?<![\n\t]\#)(?<!\ \ \#)       # not at the start of a later line, as in code and headings
    (?![0-9a-fA-F]{6}\b)           # not a colour
    ([^\W\d_][^\s!-,./:-@\[-^`{-~，。！？]*+)
    (?!\ [<"])                     # not `#include <x>`""",
    re.VERBOSE,
)


def extract_tags(event: Event) -> tuple[str, ...]:
    """Return the explicit tags of `event`: its `tags` field and its hashtags, normalised."""
    text = event.text
    if text and "#" in text:
        return _normalise_tags((*event.tags, *_HASHTAG_PATTERN.findall(text)[:MAX_EXPLICIT_TAGS]))
    return event.tags and _normalise_tags(event.tags)


@lru_cache(maxsize=4096)
def _normalise_tags(tags: tuple[str, ...]) -> tuple[str, ...]:
    """Return `tags` lower-cased, deduplicated and split at "and", "/" and "&" (Tsai 2011)."""
    parts = (
        part.strip().lstrip("#") for tag in tags for part in _SEPARATOR_PATTERN.split(tag.lower())
    )
    return tuple(dict.fromkeys(part[:_MAX_TAG_LENGTH] for part in parts if part))[
        :MAX_EXPLICIT_TAGS
    ]
