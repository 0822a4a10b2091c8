"""Two-dimensional maps of tags or threads, where distance reflects topic dissimilarity."""

import random
import sqlite3
from typing import Literal, NamedTuple

import msgspec
lazy import numpy as np

from models.threads.grouping import get_thread_title, group_by_thread
from models.topics.saved_fit import SavedFit
from streams.analyses.topics import DEFAULT_FIT_POST_COUNT, load_or_refresh_fit
from streams.store.posts import list_latest_posts
lazy from models.text.bag_of_words import iter_titled_texts
lazy from models.topics.inference import TopicInferrer
lazy from models.topics.projection import project_to_plane

MapKind = Literal["tags", "threads"]

DEFAULT_POINT_COUNT = 100
# Threads with fewer known words are mapped only if there are too few others.
_MIN_KNOWN_WORDS = 20
_WORDS_PER_TOPIC = 3


class MapPoint(msgspec.Struct, omit_defaults=True):
    label: str
    posts: int
    # The id of its dominant topic in the batch fit.
    topic: int
    x: float
    y: float
    room: str | None = None
    thread: str | None = None


class _MapItem(NamedTuple):
    """A tag or thread with its topic mixture, before projection."""

    label: str
    posts: int
    topics: list[float]
    room: str | None = None
    thread: str | None = None


class TopicMap(msgspec.Struct):
    kind: MapKind
    points: list[MapPoint]
    # The top words of each topic that is dominant in a point.
    topics: dict[int, list[str]]


def build_tag_map(
    db: sqlite3.Connection, community: str, max_points: int = DEFAULT_POINT_COUNT
) -> TopicMap:
    """Return a map of the `max_points` most used tags of `community`."""
    fit = load_or_refresh_fit(db, community)
    items = [_MapItem(tag.name, tag.posts, tag.topics) for tag in fit.tags[:max_points]]
    return _build_map("tags", items, fit)


def build_thread_map(
    db: sqlite3.Connection,
    community: str,
    max_points: int = DEFAULT_POINT_COUNT,
    room: str | None = None,
) -> TopicMap:
    """Return a map of up to `max_points` threads. The sample is deterministic for given posts."""
    fit = load_or_refresh_fit(db, community)
    inferrer = TopicInferrer(fit)
    latest_posts = list_latest_posts(db, community, DEFAULT_FIT_POST_COUNT, room)
    threads = list(group_by_thread(latest_posts).items())
    random.Random(0).shuffle(threads)
    long_threads: list[_MapItem] = []
    short_threads: list[_MapItem] = []
    for (thread_room, thread), posts in threads:
        word_ids = inferrer.encode_texts(list(iter_titled_texts([post.event for post in posts])))
        bucket = long_threads if len(word_ids) >= _MIN_KNOWN_WORDS else short_threads
        if len(word_ids) and len(bucket) < max_points:
            mixture = inferrer.infer_topics(word_ids).tolist()
            bucket.append(
                _MapItem(get_thread_title(posts), len(posts), mixture, thread_room, thread)
            )
        if len(long_threads) == max_points:
            break
    return _build_map("threads", (long_threads + short_threads)[:max_points], fit)


def _build_map(kind: MapKind, items: list[_MapItem], fit: SavedFit) -> TopicMap:
    """Project the topic mixtures of `items` onto the plane, and return the map."""
    topic_words = {topic.id: topic.words[:_WORDS_PER_TOPIC] for topic in fit.report.topics}
    coordinates = project_to_plane(np.array([item.topics for item in items])).round(4).tolist()
    points = [
        MapPoint(label, posts, max(topic_words, key=mixture.__getitem__), x, y, room, thread)
        for (label, posts, mixture, room, thread), (x, y) in zip(items, coordinates, strict=True)
    ]
    return TopicMap(kind, points, {point.topic: topic_words[point.topic] for point in points})
