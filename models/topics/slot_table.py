"""Allocation of the count tables' columns (slots) to topics, with each topic's id and usage."""

import msgspec
import numpy as np

from models.core.arrays import Floats, Ints
from models.core.lru import put_newest
from models.core.state import StoredState

SLOT_COUNT = 64
# The background topic absorbs the words common to all subjects. It is never reported.
BACKGROUND_SLOT = 0
ALPHA, BACKGROUND_ALPHA, DISABLED_ALPHA = 0.1, 1.0, 1e-9

# This many slots are kept free for new topics, by evicting the least used ones.
_RESERVED_SLOT_COUNT = 13
_HALF_LIFE_POSTS = 4096
# Added to the denominator of a topic's usage, which shrinks a new topic's estimate towards 0.
_USAGE_PSEUDOCOUNT = 256
# A topic with fewer tokens left in the window is evicted.
_MIN_TOPIC_TOKENS = 3
_MAX_MERGED_IDS = 2000


class SlotTable(StoredState):
    """The topic in each slot. Every array has shape (SLOT_COUNT,)."""

    # A free slot has an α of 0, and the id reserved for its next topic.
    ids: Ints
    alphas: Floats
    # Exponentially decayed counts of the topic's posts, and of all posts since its creation.
    topic_post_counts: Floats = msgspec.field(name="own_posts")
    total_post_counts: Floats = msgspec.field(name="all_posts")
    # Maps the id of each merged topic to the id of the topic that absorbed it.
    merged: dict[int, int] = {}

    @classmethod
    def empty(cls) -> SlotTable:
        alphas = np.zeros(SLOT_COUNT, np.float32)
        alphas[BACKGROUND_SLOT] = DISABLED_ALPHA
        return cls(
            np.arange(SLOT_COUNT, dtype=np.int32),
            alphas,
            np.zeros(SLOT_COUNT),
            np.zeros(SLOT_COUNT),
        )

    def list_active_slots(self) -> list[int]:
        """Return the occupied slots, excluding the background slot."""
        return [slot for slot in self.alphas.nonzero()[0].tolist() if slot != BACKGROUND_SLOT]

    def record_usage(self, topic_ids: Ints) -> None:
        """Decay the usage counts, and add the `topic_ids` of the posts since the last call."""
        decay = 0.5 ** (len(topic_ids) / _HALF_LIFE_POSTS)
        sorted_ids = np.sort(topic_ids)
        new_counts = sorted_ids.searchsorted(self.ids, "right") - sorted_ids.searchsorted(self.ids)
        self.topic_post_counts = self.topic_post_counts * decay + new_counts
        self.total_post_counts = self.total_post_counts * decay + len(topic_ids) * (self.alphas > 0)

    def merge_and_evict(
        self, similar_pairs: list[tuple[int, int]], token_counts: Floats
    ) -> list[int]:
        """Merge `similar_pairs` of slots, and evict nearly empty and least used topics.

        `token_counts` is the size of each slot. Return the target slot for each slot's tokens.
        """
        target_slots = list(range(SLOT_COUNT))
        merged_slots: set[int] = set()
        for pair in similar_pairs:
            if merged_slots.isdisjoint(pair):
                merged_slots.update(pair)
                larger, smaller = sorted(pair, key=lambda slot: -token_counts[slot])
                target_slots[smaller] = larger
                self._merge_slot(smaller, larger)
        post_counts = np.where(token_counts < _MIN_TOPIC_TOKENS, -1, self.topic_post_counts)
        usage = (post_counts / (self.total_post_counts + _USAGE_PSEUDOCOUNT)).tolist()
        active_slots = self.list_active_slots()
        excess_count = len(active_slots) + 1 + _RESERVED_SLOT_COUNT - SLOT_COUNT
        candidates = sorted(
            (slot for slot in active_slots if slot not in merged_slots), key=usage.__getitem__
        )
        for rank, slot in enumerate(candidates):
            if rank >= excess_count and usage[slot] >= 0:
                break
            target_slots[slot] = BACKGROUND_SLOT
            self._free_slot(slot)
        return target_slots

    def _merge_slot(self, slot: int, target_slot: int) -> None:
        """Record that the topic in `slot` merged into the one in `target_slot`, and free `slot`."""
        old_id, new_id = int(self.ids[slot]), int(self.ids[target_slot])
        for merged_id, target_id in self.merged.items():
            if target_id == old_id:
                self.merged[merged_id] = new_id
        put_newest(self.merged, old_id, new_id, _MAX_MERGED_IDS)
        self.topic_post_counts[target_slot] += self.topic_post_counts[slot]
        self._free_slot(slot)

    def _free_slot(self, slot: int) -> None:
        """Clear `slot`, and reserve a new id for its next topic."""
        self.ids[slot] = self.ids.max() + 1
        self.alphas[slot] = self.topic_post_counts[slot] = self.total_post_counts[slot] = 0
