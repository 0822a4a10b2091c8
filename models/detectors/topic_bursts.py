"""`topic-burst`: a topic that is rare in a room dominates its recent posts.

Any single conversation concentrates on one topic, so a burst requires `MIN_AUTHORS` authors. The
check runs after each block of posts, over that block and the previous one.
"""

import re
from collections import Counter
from datetime import timedelta
from functools import cache
from itertools import chain, repeat
from operator import itemgetter
from typing import ClassVar

import stopwordsiso

from models.detectors.detector import Detector
from models.detectors.incidents import MAX_SAMPLES, Sample
from models.detectors.post_context import PostContext
from models.detectors.scan import FREQUENT_TOPIC
from models.detectors.surges import IDLE_TIMEOUT_S, MIN_AUTHORS

_MAX_BURST_DURATION = timedelta(hours=6)
_MAX_KEYWORDS = 5
_WORD = re.compile(r"[^\W\d_]{2,20}")


class TopicBurstDetector(Detector):
    signals: ClassVar[int] = FREQUENT_TOPIC

    def check_event(self, post: PostContext) -> None:
        """Report the topic that `find_burst_topic` has found in the room of `post`."""
        topic = post.get_room_counter("burst_topic")
        _report_burst(post, topic, post.get_room_counter("burst_baseline"))


def _report_burst(post: PostContext, topic: int, baseline: float) -> None:
    """Report a burst of `topic` if it has enough recent posts, authors and keywords.

    `baseline` is the expected number of recent posts on `topic`.
    """
    samples = post.list_room_samples()
    on_topic: list[Sample] = []
    off_topic: list[Sample] = []
    for sample, sample_topic in zip(samples, post.list_room_topics(), strict=True):
        is_recent = abs(sample.ts - post.event.ts) <= _MAX_BURST_DURATION
        (on_topic if sample_topic == topic and is_recent else off_topic).append(sample)
    if len(on_topic) < post.settings.topic_burst.posts:
        return
    author_count = len({sample.user for sample in on_topic})
    if author_count < MIN_AUTHORS or not (words := _find_keywords(on_topic, off_topic)):
        return
    key = "topic-burst", post.event.room, str(topic)
    incident = post.incidents.get_or_open(key, post.event, "info", IDLE_TIMEOUT_S)
    for sample in on_topic[-MAX_SAMPLES:]:
        incident.add_sample(sample)
    if len(on_topic) > incident.evidence.get("observed", 0):
        incident.set_explanation(
            f"{len(on_topic)} of the last {len(samples)} posts, "
            f"by {author_count} people, are on one topic ({', '.join(words)}), "
            f"where {baseline:.0f} is usual.",
            observed=len(on_topic),
            usual=round(baseline, 1),
            topic=topic,
            words=words,
        )


def _find_keywords(on_topic: list[Sample], off_topic: list[Sample]) -> list[str]:
    """Return words that several authors use in `on_topic` and few use in `off_topic`.

    Requiring several authors ensures that the result quotes no individual user.
    """
    candidates = [
        (word, author_count)
        for word, author_count in _count_authors_by_word(on_topic).most_common()
        if author_count >= MIN_AUTHORS // 2 and word not in _load_stop_words()
    ]
    if not candidates:
        return []
    off_topic_counts = _count_authors_by_word(off_topic)
    username_words = {
        word for sample in (*on_topic, *off_topic) for word in _split_words(sample.user)
    }
    return [
        word
        for word, author_count in candidates
        if author_count >= MIN_AUTHORS // 2 + 2 * off_topic_counts[word]
        and word not in username_words
    ][:_MAX_KEYWORDS]


def _count_authors_by_word(samples: list[Sample]) -> Counter[str]:
    """Return the number of distinct authors of each word in `samples`."""
    word_user_pairs = dict.fromkeys(
        chain.from_iterable(zip(_split_words(s.text), repeat(s.user)) for s in samples)
    )
    return Counter(map(itemgetter(0), word_user_pairs))


def _split_words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


@cache
def _load_stop_words() -> frozenset[str]:
    return frozenset(stopwordsiso.stopwords(stopwordsiso.langs()))
