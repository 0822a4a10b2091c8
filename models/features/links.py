"""Link extraction and normalization."""

import re

import numpy as np

from models.batch import Batch
from models.core.arrays import Ints
from models.features.skeleton import to_skeleton
from models.kernels.decorators import kernel
from models.text.tokens import LINK

# A bare link has no scheme, as in chat.example/abc. Invitations and short links often omit it.
_BARE_LINK = re.compile(r"(?<![^\s(])(?:[\w-]{1,63}\.){1,4}[a-zA-Z]{2,12}/[\w/?=&%-]+")
_DOT, _SLASH = map(ord, "./")


def extract_links(batch: Batch) -> dict[int, list[str]]:
    """Return the links of each row of `batch` that has any, from its text and `Event.links`."""
    text, events = batch.text, batch.events
    links: dict[int, list[str]] = {}
    link_tokens = np.empty((len(text.kinds), 2), np.int64)
    link_count = _find_link_tokens(
        text.chars, text.char_offsets, text.token_offsets, text.starts, text.ends, text.kinds,
        link_tokens,
    )  # fmt: skip
    for row, token in link_tokens[:link_count].tolist():
        if token >= 0:
            links.setdefault(row, []).append(text.get_spelling(token))
        elif not events[row].links and (bare_links := _find_bare_links(events[row].text or "")):
            links[row] = bare_links
    for row in batch.metadata_rows:
        if events[row].links:
            links.setdefault(row, []).extend(events[row].links)
    return links


def _find_bare_links(text: str) -> list[str]:
    """Return the links without a scheme in `text`."""
    return [link for word in text.split() if "/" in word for link in _BARE_LINK.findall(word)]


@kernel
def _find_link_tokens(
    chars: Ints,
    bounds: Ints,
    first_tokens: Ints,
    starts: Ints,
    ends: Ints,
    kinds: Ints,
    link_tokens: Ints,
) -> int:
    """Write each link's (row, token index) to `link_tokens`, `int64[tokens, 2]`, and count them.

    The token index is -1 for a row that has no link token but may contain a bare link. The other
    arrays are those of `TokenisedTexts`.
    """
    link_count = 0
    for row in range(len(bounds) - 1):
        count_before_row, may_have_bare_link = link_count, False
        for token in range(first_tokens[row], first_tokens[row + 1]):
            if kinds[token] == LINK:
                link_tokens[link_count, 0], link_tokens[link_count, 1] = row, token
                link_count += 1
            elif ends[token] < bounds[row + 1] and chars[ends[token]] == _SLASH:
                may_have_bare_link |= chars[starts[token] - 1] == _DOT
        if may_have_bare_link and link_count == count_before_row:
            link_tokens[link_count, 0], link_tokens[link_count, 1] = row, -1
            link_count += 1
    return link_count


def normalize_link(link: str) -> str:
    """Return the skeleton of `link` without its scheme, `www.`, fragment and trailing slash."""
    link_skeleton = to_skeleton(link).partition("#")[0]
    return (link_skeleton.partition("://")[2] or link_skeleton).removeprefix("www.").rstrip("/")
