"""Extracts the text, links and mentions of a post that is stored as HTML."""

from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from models.core.events import InvalidEventError
from streams.readers.limits import MAX_HTML_TAGS

# Quoted posts, link previews and upload captions are not the author's text.
_EXCLUDED_SELECTOR = "aside.quote, aside.onebox, div.meta, script, style"
_BLOCK_SELECTOR = "p, br, li, pre, div, blockquote, td, th, h1, h2, h3, h4, h5, h6"


class HtmlContent(NamedTuple):
    text: str
    links: tuple[str, ...]  # only the URLs that are absent from `text`
    mentions: tuple[str, ...]


def extract_html_content(html: str) -> HtmlContent:
    """Parse `html`, or raise `InvalidEventError` if it has more than `MAX_HTML_TAGS` tags."""
    if html.count("<") > MAX_HTML_TAGS:
        raise InvalidEventError(f"the post has more than {MAX_HTML_TAGS:,} HTML tags")
    tree = LexborHTMLParser(html)
    lowercase_html = html.lower()

    def select_nodes(selector: str, required_substring: str) -> list[LexborNode]:
        """Return the matches of `selector`, skipping the query without `required_substring`.

        A query costs nearly as much as parsing, and most posts are plain paragraphs.
        """
        return tree.css(selector) if required_substring in lowercase_html else []

    preview_urls = [
        node.attrs.get("data-onebox-src") for node in select_nodes("aside.onebox", "onebox")
    ]
    for node in reversed(tree.css(_EXCLUDED_SELECTOR)):
        node.decompose()
    for node in tree.css(_BLOCK_SELECTOR):
        node.insert_after("\n")
    for node in select_nodes("img.emoji", "emoji"):
        node.insert_after(node.attrs.get("alt") or "")
    text = "\n".join(filter(None, map(str.rstrip, tree.text().split("\n")))).strip()
    urls = [
        node.attrs.get("href") for node in select_nodes("a:not(.lightbox)", "href")
    ] + preview_urls
    links = (link for link in urls if link and link.startswith("http") and link not in text)
    mentions = (node.text().lstrip("@") for node in select_nodes("a.mention", "mention"))
    return HtmlContent(text, tuple(dict.fromkeys(links)), tuple(dict.fromkeys(mentions)))
