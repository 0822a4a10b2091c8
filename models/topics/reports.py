"""Human-readable summaries of topics, built from the posts assigned to them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import starmap
from typing import Literal

import msgspec

from models.core.results import Post
from models.threads.grouping import truncate_text
from models.topics.tags import extract_tags

# The posts are split into this many equal-count bins, which an outlier timestamp cannot distort.
TREND_BIN_COUNT = 12

type Direction = Literal["new", "rising", "steady", "fading"]

_MAX_LISTED_ENTRIES = 5
_EXAMPLE_COUNT = 3
_MAX_EXAMPLE_LENGTH = 200
_MAX_EXAMPLE_CANDIDATES = 400
_RECENT_ROOM_POSTS = 200
_MAX_TAGS = 500
# A trend requires at least this many posts, and a change by at least this ratio.
_MIN_TREND_POSTS = 5
_MIN_TREND_RATIO = 2.5


class ExamplePost(msgspec.Struct):
    """A representative post of a topic, with truncated text."""

    room: str
    id: str
    ts: datetime
    user: str
    text: str


class TopicSummary(msgspec.Struct):
    """One topic's label, size, trend and example posts."""

    id: int
    words: list[str]
    posts: int
    # The most frequent tags and rooms, with their post counts.
    tags: dict[str, int]
    rooms: dict[str, int]
    trend: list[int]
    direction: Direction
    examples: list[ExamplePost]


class TopicMixture(msgspec.Struct):
    """The most frequent topics of a tag or a room, with their fractions of its posts."""

    name: str
    posts: int
    topics: dict[int, float]


class TopicReport(msgspec.Struct):
    """Topic summaries, and the topic mixture of each tag and room."""

    # The number of input posts, including those without a topic.
    posts: int
    # In descending order of post count.
    topics: list[TopicSummary]
    tags: list[TopicMixture]
    # Computed from each room's most recent posts.
    rooms: list[TopicMixture]


def build_topic_report(
    posts: Sequence[Post],
    topics: Sequence[int | None],
    labels: Mapping[int, list[str]],
    *,
    with_examples: bool = True,
) -> TopicReport:
    """Summarise `posts` by topic, tag and room.

    `topics` has one entry for each post. A topic that is missing from `labels` counts as no topic.
    If `with_examples` is false, the summaries have no example posts.
    """
    rows_by_topic: dict[int, list[int]] = {}
    topics_by_tag: dict[str, list[int]] = {}
    topics_by_room: dict[str, list[int]] = {}
    tags_by_topic: dict[int, list[str]] = {}
    for row, (post, topic) in enumerate(zip(posts, topics, strict=True)):
        if topic is not None and topic in labels:
            rows_by_topic.setdefault(topic, []).append(row)
            topics_by_room.setdefault(post.room, []).append(topic)
            for tag in extract_tags(post.event):
                topics_by_tag.setdefault(tag, []).append(topic)
                tags_by_topic.setdefault(topic, []).append(tag)

    def build_summary(topic: int, rows: list[int]) -> TopicSummary:
        topic_posts, trend = [posts[row] for row in rows], _compute_trend(rows, len(posts))
        return TopicSummary(
            id=topic,
            words=labels[topic],
            posts=len(topic_posts),
            tags=_count_most_common(tags_by_topic.get(topic, [])),
            rooms=_count_most_common([post.room for post in topic_posts]),
            trend=trend,
            direction=_classify_trend(trend),
            examples=_select_examples(topic_posts, labels[topic]) if with_examples else [],
        )

    summaries = starmap(build_summary, rows_by_topic.items())
    return TopicReport(
        posts=len(posts),
        topics=sorted(summaries, key=lambda summary: (-summary.posts, summary.id)),
        tags=[
            _build_mixture(tag, topic_ids)
            for tag, topic_ids in _sort_by_size(topics_by_tag)[:_MAX_TAGS]
        ],
        rooms=[
            _build_mixture(room, topic_ids[-_RECENT_ROOM_POSTS:])
            for room, topic_ids in _sort_by_size(topics_by_room)
        ],
    )


def _sort_by_size(groups: dict[str, list[int]]) -> list[tuple[str, list[int]]]:
    return sorted(groups.items(), key=lambda item: -len(item[1]))


def _build_mixture(name: str, topics: list[int]) -> TopicMixture:
    """Return the mixture called `name`, given the `topics` of its posts."""
    top_topics = Counter(topics).most_common(_MAX_LISTED_ENTRIES)
    return TopicMixture(
        name, len(topics), {topic: round(count / len(topics), 3) for topic, count in top_topics}
    )


def _count_most_common(names: list[str]) -> dict[str, int]:
    return dict(Counter(names).most_common(_MAX_LISTED_ENTRIES))


def _compute_trend(rows: list[int], post_count: int) -> list[int]:
    """Return the histogram of the post indices `rows` over `TREND_BIN_COUNT` equal bins."""
    bin_counts = Counter([row * TREND_BIN_COUNT // post_count for row in rows])
    return [bin_counts[bin_index] for bin_index in range(TREND_BIN_COUNT)]


def _classify_trend(trend: list[int]) -> Direction:
    """Classify `trend` by comparing its last two bins with the mean of the earlier ones.

    The mean starts at the first non-empty bin.
    """
    recent_count = sum(trend[-2:])
    first_bin = next(bin_index for bin_index, count in enumerate(trend) if count)
    earlier_bins = trend[first_bin:-2]
    if not earlier_bins:
        return "new" if recent_count >= _MIN_TREND_POSTS else "steady"
    expected = 2 * sum(earlier_bins) / len(earlier_bins)
    if recent_count >= max(_MIN_TREND_POSTS, _MIN_TREND_RATIO * expected):
        return "rising"
    return (
        "fading" if expected >= max(_MIN_TREND_POSTS, _MIN_TREND_RATIO * recent_count) else "steady"
    )


def _select_examples(posts: list[Post], words: list[str]) -> list[ExamplePost]:
    """Return the `posts` whose prefixes contain most of the top-ranked label `words`.

    Ties go to the later post.
    """
    step = -(-len(posts) // _MAX_EXAMPLE_CANDIDATES)
    posts_by_prefix: dict[str, Post] = {}
    for post in posts[::-step]:
        prefix = " ".join(_get_post_text(post)[:_MAX_EXAMPLE_LENGTH].lower().split())
        posts_by_prefix.setdefault(prefix, post)
    weights = [(word, 1 / (rank + 3)) for rank, word in enumerate(words)]

    def score_prefix(prefix: str) -> float:
        return sum([weight for word, weight in weights if word in prefix])

    examples = (
        posts_by_prefix[prefix]
        for prefix in sorted(posts_by_prefix, key=score_prefix, reverse=True)[:_EXAMPLE_COUNT]
    )
    return [
        ExamplePost(
            example.room,
            example.id,
            example.ts,
            example.user,
            truncate_text(_get_post_text(example), _MAX_EXAMPLE_LENGTH),
        )
        for example in examples
    ]


def _get_post_text(post: Post) -> str:
    return post.event.text or post.event.title or ""
