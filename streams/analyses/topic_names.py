"""Labels for the topic model's ids."""

import sqlite3
from collections.abc import Sequence

from models.topics.views import Topic
from streams.store.views import list_live_topics

_WORDS_PER_LABEL = 3


class TopicNames:
    def __init__(self, topics: Sequence[Topic] = ()) -> None:
        self._merge_targets = {
            merged_id: topic.id for topic in topics for merged_id in topic.merged
        }
        self._labels = {
            topic.id: f"topic {topic.id}: {', '.join(topic.words[:_WORDS_PER_LABEL])}"
            for topic in topics
        }

    def resolve_merged_id(self, topic_id: int) -> int:
        """Return the id of the topic that `topic_id` was merged into, or else `topic_id`."""
        return self._merge_targets.get(topic_id, topic_id)

    def get_label(self, topic_id: int) -> str:
        return self._labels.get(self.resolve_merged_id(topic_id)) or f"topic {topic_id}"


def load_topic_names(db: sqlite3.Connection, community: str) -> TopicNames:
    return TopicNames(list_live_topics(db, community))
