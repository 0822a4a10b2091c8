"""Data augmentation: random transformations that make a busy help channel resemble other rooms."""

from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
from msgspec.structs import replace

from benchmarks.conversations.dataset import TrainingLog
from models.core.arrays import Bools, Floats, Ints
from models.core.events import Event

# The probability of applying each transformation to a log.
_SUBSAMPLE_PROBABILITY = 0.4
_ADD_PAUSES_PROBABILITY = 0.6  # given that the log is subsampled
_DROP_NAMES_PROBABILITY = 0.5
_POSTS_ONLY_PROBABILITY = 0.3
_ADD_SECONDS_PROBABILITY = 0.3
_DROP_TEXT_PROBABILITY = 0.02

# The number of events kept before the first labelled one.
_CONTEXT_EVENT_COUNT = 200


@dataclass
class AugmentedLog:
    """A transformed subset of the events of a `TrainingLog`."""

    source_rows: Ints  # each event's row in the `TrainingLog`
    events: list[Event]


def augment_log(log: TrainingLog, rng: np.random.Generator) -> AugmentedLog:
    """Apply a random selection of transformations to the events of `log`."""
    first_row = max(int(log.is_labelled.argmax()) - _CONTEXT_EVENT_COUNT, 0)
    rows: Ints = np.arange(first_row, len(log.events))
    is_subsampled = rng.random() < _SUBSAMPLE_PROBABILITY
    if is_subsampled:
        rows = _subsample_conversations(log, rows, rng)
    if rng.random() < _POSTS_ONLY_PROBABILITY:
        rows = rows[[log.events[row].kind == "post" for row in rows]]
    events = [log.events[row] for row in rows]
    times_s = np.array([event.ts.timestamp() for event in events])
    if is_subsampled or rng.random() < _ADD_SECONDS_PROBABILITY:
        times_s = np.sort(times_s + rng.integers(0, 60, len(times_s)))
    if is_subsampled and rng.random() < _ADD_PAUSES_PROBABILITY:
        times_s = _add_pauses(log, rows, times_s, rng)
    texts = _sample_texts(log, rows, rng)
    return AugmentedLog(
        rows,
        [
            replace(event, text=text, ts=datetime.fromtimestamp(time_s, UTC))
            for event, text, time_s in zip(events, texts, times_s.tolist(), strict=True)
        ],
    )


def _subsample_conversations(log: TrainingLog, rows: Ints, rng: np.random.Generator) -> Ints:
    """Return the `rows` that belong to a random subset of the conversations of `log`.

    Long conversations are more likely to be kept, since they are more common outside help channels.
    """
    conversations = log.conversations[rows] + 1
    sizes = np.bincount(conversations)
    keep_probabilities = rng.uniform(0.15, 0.7) * np.minimum(sizes / 10, 1) ** rng.uniform(0, 1)
    is_kept: Bools = rng.random(len(sizes)) < keep_probabilities
    is_kept[0] = True  # events in no known conversation
    return rows[is_kept[conversations]]


def _add_pauses(log: TrainingLog, rows: Ints, times_s: Floats, rng: np.random.Generator) -> Floats:
    """Return `times_s` with log-normal pauses inserted before a random subset of `rows`.

    In a room with persistent history a reply can take hours, and a new conversation longer.
    """
    users = np.array([log.events[row].user for row in rows])
    is_start = log.parents[rows, 0] == rows
    pause_rate = rng.uniform(0, 0.3)
    rate_factors = np.where(is_start, 2.5, np.where(users == np.roll(users, 1), 0.2, 1))
    pauses_s = np.exp(rng.normal(rng.uniform(5.5, 8) + is_start, 1.6))
    has_pause = rng.random(len(rows)) < rate_factors * pause_rate
    delays_s: Floats = np.cumsum(pauses_s * has_pause).round()
    return times_s + delays_s


def _sample_texts(log: TrainingLog, rows: Ints, rng: np.random.Generator) -> list[str | None]:
    """Return a text for each of `rows`: the original, the one without usernames, or None."""
    if rng.random() < _DROP_TEXT_PROBABILITY:
        return [None] * len(rows)
    name_drop_rate = rng.uniform(0.6, 1.15) if rng.random() < _DROP_NAMES_PROBABILITY else 0
    return [
        log.texts_without_names[row] if sample < name_drop_rate else log.events[row].text
        for row, sample in zip(rows.tolist(), rng.random(len(rows)).tolist(), strict=True)
    ]
