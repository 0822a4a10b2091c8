"""The online tag-topic model, which assigns a topic to each post on arrival.

The model is the Gibbs sampler's state over a sliding window of recent posts. A word, tag or topic
therefore expires by leaving the window, and removing a user's posts erases that user exactly.
Periodic work runs at fixed post counts, so results do not depend on batch boundaries.
"""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

import msgspec
import numpy as np

from models.batch import Batch
from models.core.arrays import Bools, Ints
from models.core.expiry import Expiry
from models.core.lru import put_newest
from models.core.redactions import Redactions
from models.core.state import SectionFormat, StoredState
from models.model import Model
from models.text.content_words import (
    ContentWords,
    create_language_counts,
    extract_content_words,
    merge_words,
)
from models.text.labels import compute_recurrence_rates, label_topics
from models.text.tokens import tokenise
from models.topics.lifecycle import find_similar_topics, reassign_topics
from models.topics.online_update import SEED_INTERVAL_POSTS, ingest_posts
from models.topics.post_tags import PostTags, iter_post_tags
from models.topics.slot_table import SLOT_COUNT, SlotTable
from models.topics.tags import EXPLICIT_TAG_SCOPE
from models.topics.views import Topic, Topics
from models.topics.window import PostWindow, SavedWindow

_MAX_MAINTENANCE_INTERVAL_POSTS = 512
# A chat post that starts a conversation has only its room as context. This many consecutive such
# posts share one room tag, so that the tag reflects the room's current topics.
_CONVERSATIONS_PER_ROOM_TAG = 32
_MIN_VOCABULARY_SIZE = 2_000


class TopicLimits(NamedTuple):
    """Upper bounds on the size of the online model's state."""

    # 2 * (max_posts + one maintenance interval) must fit the uint16 word counts of `PostWindow`.
    max_posts: int = 32_000
    max_tokens: int = 262_144
    max_vocabulary: int = 24_576
    max_tags: int = 16_384
    max_threads: int = 8_192


DEFAULT_LIMITS = TopicLimits()


class TopicState(StoredState):
    """The snapshot state of `OnlineTopicModel`."""

    window: SavedWindow
    slot_table: SlotTable = msgspec.field(name="roster")
    language_counts: Ints = msgspec.field(name="languages")
    title_language_counts: Ints = msgspec.field(name="title_languages")
    # The number of posts with words so far, and of the conversations they started in each room.
    post_count: int = msgspec.field(default=0, name="posts")
    conversation_counts: dict[str, int] = msgspec.field(default_factory=dict, name="openings")
    last_maintenance_post: int = msgspec.field(default=0, name="last_review")
    next_maintenance_post: int = msgspec.field(default=2 * SEED_INTERVAL_POSTS, name="next_review")
    # The sampler's V, as of the last maintenance pass.
    vocabulary_size: int = _MIN_VOCABULARY_SIZE
    # Threads whose title has been ingested, as an ordered set with the most recent last.
    seen_threads: dict[tuple[str, str], None] = msgspec.field(default_factory=dict, name="threads")


class OnlineTopicModel(Model[TopicState]):
    """Assigns a topic id to each post of one community."""

    section = SectionFormat("topics", version=1)

    def __init__(self, community: str, limits: TopicLimits = DEFAULT_LIMITS) -> None:
        self._limits = limits
        language_counts = create_language_counts(), create_language_counts()
        super().__init__(
            community, TopicState(SavedWindow.empty(), SlotTable.empty(), *language_counts)
        )
        self._window = PostWindow(self.state.window)

    def update(self, batch: Batch) -> None:
        """Ingest the posts of `batch` that have words, and set their ids in `batch.topics`."""
        state = self.state
        words = self._extract_words(batch)
        rows = words.rows
        if not len(rows):
            return
        users = list(map(batch.user_names.__getitem__, batch.users[rows].tolist()))
        times_s = batch.times_s[rows]
        post_tags = iter_post_tags(batch, rows)
        start = 0
        while start < len(rows):
            end = min(len(rows), start + state.next_maintenance_post - state.post_count)
            first_post = self._window.post_count
            self._window.append(
                words,
                words.offsets[start : end + 1],
                users[start:end],
                times_s[start:end],
                *self._encode_tags(islice(post_tags, end - start)),
            )
            batch.topics[rows[start:end]] = self._ingest_posts(first_post)
            if state.post_count == state.next_maintenance_post:
                self._run_maintenance()
            start = end

    def get_community_views(self) -> Iterable[Topics]:
        """Return one view that lists the active topics, largest first."""
        window, slot_table = self._window, self.state.slot_table
        sizes = window.counts.topic_totals.tolist()
        slots = sorted(
            (slot for slot in slot_table.list_active_slots() if sizes[slot]),
            key=lambda slot: -sizes[slot],
        )
        corpus, vocabulary_size = window.corpus, len(window.spellings)
        recurrence_rates = compute_recurrence_rates(
            corpus.word_offsets[: window.post_count + 1], corpus.words, vocabulary_size
        )
        labels = label_topics(
            window.counts.word_topic[:vocabulary_size], window.spellings, recurrence_rates
        )
        total = sum(sizes[slot] for slot in slots)
        ids = slot_table.ids.tolist()
        topics = {
            ids[slot]: Topic(ids[slot], labels[slot], round(sizes[slot] / total, 4))
            for slot in slots
        }
        for old_id, new_id in slot_table.merged.items():
            if new_id in topics:
                topics[new_id].merged.append(old_id)
        return [Topics(self.community, list(topics.values()))]

    def forget_user(self, user: str) -> None:
        """Remove the posts of `user` from the window, and their name from the vocabulary."""
        window = self._window
        post_mask = np.array([author != user for author in window.users], np.bool_)
        self._filter_window(
            post_mask, np.isin(window.vocabulary.hashes, _hash_user_name(user), invert=True)
        )

    def expire_posts(self, expiry: Expiry) -> None:
        times_s = self._window.times_s[: self._window.post_count].tolist()
        self._drop_posts(np.fromiter(map(expiry.covers, times_s), np.bool_))

    def redact(self, redactions: Redactions) -> None:
        """Drop the posts of redacted rooms and threads. Any of them may hold a title's words."""
        window, state = self._window, self.state
        state.seen_threads = {
            key: None for key in state.seen_threads if not redactions.has_room(key[0])
        }
        is_tag_redacted = np.fromiter(
            (
                redactions.has_room(room) or redactions.has_thread(room, str(thread))
                for room, thread in window.tags
            ),
            np.bool_,
        )
        conversation_tags = window.corpus.tags[window.corpus.tag_offsets[: window.post_count]]
        self._drop_posts(is_tag_redacted[conversation_tags])

    def drop_room(self, room: str) -> None:
        """Delete the conversation counter of `room`. Its posts stay until evicted."""
        self.state.conversation_counts.pop(room, None)

    def create_snapshot(self) -> bytes:
        self.state.window = self._window.to_saved()
        return super().create_snapshot()

    def restore_snapshot(self, snapshot: bytes) -> None:
        super().restore_snapshot(snapshot)
        self._window = PostWindow(self.state.window)

    def _extract_words(self, batch: Batch) -> ContentWords:
        """Return the words of each post in `batch`. A thread's first post also gets its title's."""
        events, seen_threads = batch.events, self.state.seen_threads
        words = extract_content_words(
            batch.text, batch.post_rows, batch.is_name, self.state.language_counts
        )
        titles: dict[int, str] = {}
        for row in [row for row in batch.metadata_rows if events[row].title]:
            event = events[row]
            if event.kind != "post":
                continue
            thread = event.room, event.thread or event.id
            if event.title and thread not in seen_threads:
                titles[row] = event.title
            put_newest(seen_threads, thread, None, self._limits.max_threads)
        if not titles:
            return words
        text = tokenise(list(titles.values()))
        name_mask = np.zeros(len(text.hashes), np.bool_)
        title_words = extract_content_words(
            text, np.arange(len(titles)), name_mask, self.state.title_language_counts
        )
        return merge_words(
            words, title_words._replace(rows=np.array(list(titles))[title_words.rows])
        )

    def _encode_tags(self, posts: Iterable[PostTags]) -> tuple[list[int], list[int]]:
        """Return the concatenated tag ids of `posts`, and the index of each post's first.

        A post's first tag is its conversation. New tags are added to the window's tag table.
        """
        tag_ids, conversation_counts = self._window.tags, self.state.conversation_counts
        tags: list[int] = []
        tag_starts = []
        for conversation, explicit_tags in posts:
            tag_starts.append(len(tags))
            next_tag_id = len(tag_ids)
            tag_id = tag_ids.setdefault(conversation, next_tag_id)
            tags.append(tag_id)
            if explicit_tags is not None:
                for name in explicit_tags:
                    tags.append(tag_ids.setdefault((EXPLICIT_TAG_SCOPE, name), len(tag_ids)))
            elif tag_id == next_tag_id:
                room = conversation[0]
                count = conversation_counts[room] = conversation_counts.get(room, 0) + 1
                room_tag = room, count // _CONVERSATIONS_PER_ROOM_TAG
                tags.append(tag_ids.setdefault(room_tag, len(tag_ids)))
        return tags, tag_starts

    def _ingest_posts(self, first_post: int) -> Ints:
        """Ingest the window's posts from index `first_post` on, and return their topic ids."""
        state, window, slot_table = self.state, self._window, self.state.slot_table
        corpus, counts, vocabulary_size = window.corpus, window.counts, state.vocabulary_size
        topic_ids = window.topic_ids[: window.post_count]
        ingest_posts(
            corpus,
            counts,
            slot_table.alphas,
            slot_table.ids,
            vocabulary_size,
            first_post,
            topic_ids,
            state.post_count,
            window.scratch_counts,
        )
        state.post_count += len(topic_ids) - first_post
        return topic_ids[first_post:]

    def _run_maintenance(self) -> None:
        """Merge and evict topics, enforce the limits and schedule the next maintenance pass."""
        state, window = self.state, self._window
        post_count = window.post_count
        state.slot_table.record_usage(
            window.topic_ids[
                max(0, post_count - (state.post_count - state.last_maintenance_post)) : post_count
            ]
        )
        similar_pairs = find_similar_topics(window.counts, window.is_conversation_tag)
        target_slots = state.slot_table.merge_and_evict(similar_pairs, window.counts.topic_totals)
        if target_slots != list(range(SLOT_COUNT)):
            reassign_topics(
                window.corpus, window.counts, window.token_count, np.array(target_slots)
            )
        self._enforce_limits()
        state.vocabulary_size = max(_MIN_VOCABULARY_SIZE, len(self._window.spellings))
        state.last_maintenance_post = state.post_count
        state.next_maintenance_post = state.post_count + min(
            state.post_count, _MAX_MAINTENANCE_INTERVAL_POSTS
        )

    def _enforce_limits(self) -> None:
        """Evict the oldest posts or the rarest words, a quarter of the exceeded limit at a time."""
        window, limits = self._window, self._limits
        post_count, token_count, vocabulary_size = (
            window.post_count,
            window.token_count,
            len(window.spellings),
        )
        is_full = (
            post_count > limits.max_posts
            or token_count > limits.max_tokens
            or len(window.tags) > limits.max_tags
        )
        if not is_full and vocabulary_size <= limits.max_vocabulary:
            return
        first_kept = 0
        if is_full:
            first_within_limit = window.corpus.word_offsets[:post_count].searchsorted(
                token_count - limits.max_tokens * 3 // 4
            )
            first_kept = max(post_count // 4, int(first_within_limit))
        word_mask = np.ones(vocabulary_size, np.bool_)
        if vocabulary_size > limits.max_vocabulary:
            # A stable sort of 16-bit integers is a radix sort.
            word_totals = window.counts.word_totals[:vocabulary_size].astype(np.uint16)
            evicted_count = vocabulary_size - limits.max_vocabulary * 3 // 4
            word_mask[word_totals.argsort(kind="stable")[:evicted_count]] = False
        self._filter_window(np.arange(post_count) >= first_kept, word_mask)

    def _drop_posts(self, is_dropped: Bools) -> None:
        self._filter_window(~is_dropped, np.ones(len(self._window.spellings), np.bool_))

    def _filter_window(self, post_mask: Bools, word_mask: Bools) -> None:
        """Keep only the posts in `post_mask` and the vocabulary entries in `word_mask`."""
        if not (post_mask.all() and word_mask.all()):
            self._window.retain(post_mask, word_mask)
            self.state.window = self._window.to_saved()


def _hash_user_name(user: str) -> Ints:
    """Return the hash of `user` if the name is one token, otherwise an empty array.

    Other users' posts may contain the name as a word.
    """
    hashes = tokenise([user]).hashes
    return hashes if len(hashes) == 1 else hashes[:0]
