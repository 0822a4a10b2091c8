"""The views that the online topic model publishes."""

import msgspec

from models.core.results import View


class Topic(msgspec.Struct):
    """One active topic and its label."""

    id: int
    # Label words, most distinctive first.
    words: list[str]
    # The topic's fraction of the tokens outside the background topic.
    share: float
    # Ids of the topics that were merged into this one. Earlier posts keep those ids.
    merged: list[int] = []


class Topics(View, tag="topics"):
    """A community's active topics, largest first."""

    topics: list[Topic]
