"""Counts a room's posts by topic, and finds a topic that is far above that baseline."""

from models.batch import NO_TOPIC
from models.detectors.rooms import BLOCK_POSTS, MAX_ROOM_POSTS, MAX_ROOM_TOPICS, RoomCounters
from models.kernels.decorators import subkernel

# The number of posts with a topic required before the baseline is used.
_MIN_BASELINE_POSTS = 300
_MAX_BASELINE_POSTS = 4_000


@subkernel
def find_burst_topic(room: RoomCounters) -> bool:
    """Return whether the most frequent topic of the full `room` reaches the limits of a burst.

    If so, overwrites `room.burst_topic` and `room.burst_baseline`.
    """
    topic, max_count, post_count = NO_TOPIC, 0, 0
    for index in range(MAX_ROOM_POSTS):
        if room.topics[index] != NO_TOPIC:
            count = 0
            for other_index in range(MAX_ROOM_POSTS):
                count += room.topics[other_index] == room.topics[index]
            post_count += 1
            if count > max_count:
                topic, max_count = room.topics[index], count
    if max_count < room.limits.burst_posts or room.baseline_total < _MIN_BASELINE_POSTS:
        return False
    index = _find_topic(room, topic)
    topic_posts = room.posts_by_topic[index] if index < room.topic_count else 0.0
    room.burst_topic, room.burst_baseline = topic, post_count * topic_posts / room.baseline_total
    return max_count >= room.limits.burst_factor * room.burst_baseline


@subkernel
def update_topic_baseline(room: RoomCounters) -> None:
    """Add the topics of the older block of the full `room` to its baseline."""
    for post in range(BLOCK_POSTS):
        if room.topics[post] != NO_TOPIC:
            _count_topic(room, room.topics[post])
    if room.baseline_total > _MAX_BASELINE_POSTS:
        _halve_counts(room)


@subkernel
def _count_topic(room: RoomCounters, topic: int) -> None:
    """Count a post on `topic`, move it to the front, and evict the last topic if necessary."""
    index, post_count = _find_topic(room, topic), 1.0
    if index < room.topic_count:
        post_count += room.posts_by_topic[index]
    elif index == MAX_ROOM_TOPICS:
        index -= 1
        room.evicted_topic_posts += room.posts_by_topic[index]
    else:
        room.topic_count += 1
    for target in range(index, 0, -1):
        room.baseline_topics[target] = room.baseline_topics[target - 1]
        room.posts_by_topic[target] = room.posts_by_topic[target - 1]
    room.baseline_topics[0], room.posts_by_topic[0] = topic, post_count
    room.baseline_total += 1


@subkernel
def _find_topic(room: RoomCounters, topic: int) -> int:
    """Return the index of `topic` in `room.baseline_topics`, or else `room.topic_count`."""
    for index in range(room.topic_count):
        if room.baseline_topics[index] == topic:
            return index
    return room.topic_count


@subkernel
def _halve_counts(room: RoomCounters) -> None:
    """Decay the baseline of `room`, and remove the topics that no longer occur."""
    room.evicted_topic_posts /= 2
    topic_count, room.baseline_total = 0, room.evicted_topic_posts
    for index in range(room.topic_count):
        if room.posts_by_topic[index] >= 1:
            room.baseline_topics[topic_count] = room.baseline_topics[index]
            room.posts_by_topic[topic_count] = room.posts_by_topic[index] / 2
            room.baseline_total += room.posts_by_topic[topic_count]
            topic_count += 1
    room.topic_count = topic_count
