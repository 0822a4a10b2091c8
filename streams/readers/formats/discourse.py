"""Reads a Discourse topic, as served at `/t/NUMBER.json`."""

import logging
from collections.abc import Iterator
from datetime import datetime
from functools import partial

import msgspec

from models.core.events import Attribute, Event
from streams.readers.context import ReadContext
from streams.readers.documents import JsonDocument
from streams.readers.external_sort import sort_by_time
from streams.readers.html_text import extract_html_content

log = logging.getLogger(__name__)

_SMALL_ACTION_TYPE = 3  # a system post, such as "closed this topic"


class _DiscoursePost(msgspec.Struct):
    post_number: int
    created_at: datetime
    username: str | None = None
    name: str | None = None
    cooked: str | None = None
    post_type: int = 1
    reply_to_post_number: int | None = None
    user_id: int | None = None
    trust_level: int | None = None
    moderator: bool = False
    admin: bool = False


class _DiscoursePostStream(msgspec.Struct):
    posts: list[msgspec.Raw]
    stream: list[int] = []


class _DiscourseTag(msgspec.Struct):
    name: str


class _DiscourseTopic(msgspec.Struct):
    id: int
    post_stream: _DiscoursePostStream
    title: str | None = None
    category_id: int | None = None
    tags: list[str | _DiscourseTag] | None = None


def read_events(context: ReadContext) -> Iterator[Event]:
    document = JsonDocument(context)
    topic = document.decode(_DiscourseTopic)
    post_count, expected_count = len(topic.post_stream.posts), len(topic.post_stream.stream)
    if post_count < expected_count:
        warning = "Some topics lack posts, such as %s with %d of %d. Fetch them with ?print=true."
        context.compute_once(
            warning, lambda: log.warning(warning, context.file.name, post_count, expected_count)
        )
    room = f"category-{topic.category_id}" if topic.category_id else context.get_default_room()
    translate = partial(_translate_post, context.resolve_community(), room, topic)
    return sort_by_time(
        document.translate_messages(topic.post_stream.posts, _DiscoursePost, translate)
    )


def _translate_post(
    community: str, room: str, topic: _DiscourseTopic, post: _DiscoursePost
) -> Event | None:
    """Return the event for `post`, or None for a system post."""
    if post.post_type == _SMALL_ACTION_TYPE:
        return None
    content = extract_html_content(post.cooked or "")
    # A reply names its parent by number, and the parent may be on another page, in another file.
    post_id, parent_number = f"{topic.id}/{post.post_number}", post.reply_to_post_number
    return Event(
        id=post_id,
        ts=post.created_at,
        community=community,
        room=room,
        user=post.username or f"unknown-{post_id}",
        name=post.name if post.name and post.name != post.username else None,
        text=content.text,
        thread=str(topic.id),
        title=topic.title,
        tags=tuple(tag if isinstance(tag, str) else tag.name for tag in topic.tags or ()),
        reply_to=f"{topic.id}/{parent_number}" if parent_number else None,
        mentions=content.mentions,
        links=content.links,
        attrs=_get_author_attrs(post),
    )


def _get_author_attrs(post: _DiscoursePost) -> dict[str, Attribute] | None:
    attrs: dict[str, Attribute] = {}
    if post.trust_level is not None:
        attrs["trust_level"] = post.trust_level
    if post.moderator or post.admin:
        attrs["moderator"] = True
    if post.user_id is not None and post.user_id < 0:  # system accounts
        attrs["bot"] = True
    return attrs or None
