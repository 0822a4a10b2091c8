"""The live topics that a set of posts is about."""

import sqlite3
from collections import Counter

import msgspec

from streams.store.views import list_live_topics

_MAX_TOPICS = 6


class TopicCount(msgspec.Struct):
    id: int
    words: list[str]
    posts: int


def rank_topics(
    db: sqlite3.Connection, community: str, post_counts: Counter[int | None]
) -> list[TopicCount]:
    """Return the live topics with the highest `post_counts`, which include merged topics' ids."""
    counts = [
        TopicCount(
            topic.id, topic.words, sum(post_counts[id_] for id_ in (topic.id, *topic.merged))
        )
        for topic in list_live_topics(db, community)
    ]
    counts.sort(key=lambda count: -count.posts)
    return [count for count in counts[:_MAX_TOPICS] if count.posts]
