"""A direct reference implementation of equations 4 to 8 of Li, Zhang and Zhou (2008)."""

from collections import Counter
from math import exp
from statistics import mean


def build_slots(posts, step_count, window_steps):
    """Return the action counts of each window of `window_steps` over `step_count` steps.

    `posts` holds (step, action) pairs.
    """
    starts = range(max(1, step_count - window_steps + 1))
    return [
        Counter(action for step, action in posts if i <= step < i + window_steps) for i in starts
    ]


def compute_frequency_difference(source_slot, target_slot):
    return mean(
        abs(source_slot[action] - target_slot[action])
        for action in source_slot.keys() & target_slot.keys()
    )


def compute_local_similarity(source_slot, target_slot):
    shared = source_slot.keys() & target_slot.keys()
    return (
        len(shared)
        / len(source_slot.keys() | target_slot.keys())
        / (1 + compute_frequency_difference(source_slot, target_slot))
        if shared
        else 0
    )


def compute_hybrid_similarity(i, source_slots, target_slots):
    return max(
        exp(-abs(i - j) / len(target_slots))
        * compute_local_similarity(source_slots[i], target_slot)
        for j, target_slot in enumerate(target_slots)
    )


def compute_global_similarity(source_slots, target_slots):
    def compute_directed_mean(source_slots, target_slots):
        return mean(
            [
                compute_hybrid_similarity(i, source_slots, target_slots)
                for i, source_slot in enumerate(source_slots)
                if source_slot
            ]
            or [0]
        )

    return (
        compute_directed_mean(source_slots, target_slots)
        + compute_directed_mean(target_slots, source_slots)
    ) / 2
