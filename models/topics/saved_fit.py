"""The stored form of a batch fit: the input of tag suggestions, maps and the next fit."""

import msgspec

from models.topics.reports import TopicReport


class FittedTag(msgspec.Struct):
    """An explicit tag and its number of posts."""

    name: str
    posts: int
    # The tag's row of θ: its distribution over the topics.
    topics: list[float]


class SavedFit(msgspec.Struct):
    """The report and the parameters of a batch fit."""

    report: TopicReport
    alphas: list[float]
    # For each topic, the mean number of tokens of each word assigned to it.
    word_counts: list[dict[str, float]]
    # Explicit tags, most frequent first.
    tags: list[FittedTag]
