"""Loads a community's posts for the interest and prediction analyses.

A post's topic is its title, as in Li, Zhang and Zhou (2008). A post without one, as in chat, has
the topic that the topic model assigned.
"""

import re
import sqlite3
from collections.abc import Hashable, Iterable
from itertools import batched
from math import inf
from typing import Any

import numpy as np

from models.core.arrays import Ints
from models.core.redactions import REPLY_PREFIX
from models.timelines.history import NO_TOPIC, CommunityHistory, HistoryNames
from streams.analyses.topic_names import TopicNames, load_topic_names
from streams.store.posts import iter_timeline_rows
from streams.store.users import load_aliases

_BATCH_ROWS = 50_000
_WORD_PATTERN = re.compile(r"\w+")


def load_history(
    db: sqlite3.Connection, community: str, cutoff_s: float = inf, use_titles: bool = True
) -> CommunityHistory:
    """Return the posts of `community` as columns of ids, sorted by time.

    Ids follow the order of names, so that arrival order never breaks a tie. Unless `use_titles`,
    every topic is the topic model's.

    Renames and topic merges relabel earlier posts, which would leak future data into a backtest. A
    finite `cutoff_s` therefore ignores later renames, and all merges, which have no timestamp.
    """
    aliases = load_aliases(db, community, cutoff_s)
    user_ids, room_ids = _NameEncoder(), _NameEncoder()
    model_names = load_topic_names(db, community) if cutoff_s == inf else TopicNames()
    topic_ids = _TopicEncoder(model_names, use_titles)
    chunks: list[tuple[Any, ...]] = [(np.zeros(0), *[np.zeros(0, np.int32)] * 3)]
    for rows in batched(iter_timeline_rows(db, community), _BATCH_ROWS, strict=False):
        times_s, user_names, room_names, model_topics, threads, titles = zip(*rows, strict=True)
        persons = map(aliases.resolve_person, user_names, times_s, strict=True)
        topics = map(topic_ids.encode_topic, room_names, threads, titles, model_topics, strict=True)
        chunks.append(
            (
                np.array(times_s),
                user_ids.encode_names(persons),
                room_ids.encode_names(room_names),
                _to_int32_array(topics),
            )
        )
    times, *id_columns = map(np.concatenate, zip(*chunks, strict=True))
    name_lists = list(user_ids), list(room_ids), topic_ids.labels
    sorted_names, columns = zip(
        *map(_sort_ids_by_name, name_lists, id_columns, strict=True), strict=True
    )
    history = CommunityHistory(HistoryNames(*sorted_names), times, *columns)
    return history[np.argsort(times, kind="stable")].drop_time_outliers()


class _NameEncoder(dict[str, int]):
    """Assigns consecutive ids to names, in order of first use."""

    def __missing__(self, name: str) -> int:
        self[name] = len(self)
        return self[name]

    def encode_names(self, names: Iterable[str]) -> Ints:
        return _to_int32_array(map(self.__getitem__, names))


class _TopicEncoder:
    """Assigns consecutive ids to topics. Titles with the same set of words share an id."""

    def __init__(self, model_names: TopicNames, use_titles: bool) -> None:
        self.labels: list[str] = []
        self._model_names = model_names
        self._use_titles = use_titles
        self._ids_by_key: dict[Hashable, int] = {}
        self._ids_by_title: dict[str, int] = {}
        self._ids_by_thread: dict[tuple[str, str | None], int] = {}

    def encode_topic(
        self, room: str, thread: str | None, title: str | None, topic: int | None
    ) -> int:
        """Return the id of `title`, else of the thread's title, else of the model's `topic`."""
        if title and self._use_titles:
            if title not in self._ids_by_title:
                label = REPLY_PREFIX.sub("", title) or title
                words = frozenset(_WORD_PATTERN.findall(label.casefold()))
                self._ids_by_title[title] = self._get_or_create_id(words or label, label)
            if thread is not None:
                self._ids_by_thread[room, thread] = self._ids_by_title[title]
            return self._ids_by_title[title]
        if (room, thread) in self._ids_by_thread:
            return self._ids_by_thread[room, thread]
        if topic is None:
            return NO_TOPIC
        live_id = self._model_names.resolve_merged_id(topic)
        return self._get_or_create_id(live_id, self._model_names.get_label(live_id))

    def _get_or_create_id(self, key: Hashable, label: str) -> int:
        if key not in self._ids_by_key:
            self._ids_by_key[key] = len(self.labels)
            self.labels.append(label)
        return self._ids_by_key[key]


def _to_int32_array(ids: Iterable[int]) -> Ints:
    return np.fromiter(ids, np.int32)


def _sort_ids_by_name(names: list[str], ids: Ints) -> tuple[list[str], Ints]:
    """Return `names` sorted, and `ids` remapped to index the sorted list."""
    order = sorted(range(len(names)), key=names.__getitem__)
    # The extra last element maps `NO_TOPIC`, which is -1, to itself.
    new_ids = np.full(len(names) + 1, NO_TOPIC, np.int32)
    new_ids[order] = np.arange(len(names))
    return [names[old_id] for old_id in order], new_ids[ids]
