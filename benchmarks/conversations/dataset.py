"""Conversion of labelled logs to the label arrays that training uses."""

import re
from dataclasses import dataclass

import numpy as np

from benchmarks.conversations.corpus import LabelledLog, assign_conversations
from models.batch import Batch
from models.conversations.dtypes import STORED_LINK_COUNT
from models.conversations.model import ConversationModel
from models.conversations.weights import Weights
from models.core.arrays import Bools, Floats, Ints
from models.core.events import Event

MAX_PARENTS = STORED_LINK_COUNT + 1
_NAME_PLACEHOLDER = "\0"
# Matches `_NAME_PLACEHOLDER` with the punctuation that marks it as an address.
_ADDRESS_PATTERN = re.compile(r"[,|>]\s*\0[^\w\s?]*\s*(?=\W*$)|[@\[]?\0[^\w\s?]*\s*[:,>;-]*\s*")


@dataclass
class TrainingLog:
    """A log and its labels. Each list and array has one row per event."""

    log_id: int  # from 1
    events: list[Event]
    texts_without_names: list[str | None]
    parents: Ints  # (events, MAX_PARENTS) rows, padded with -1
    parent_probabilities: Floats  # (events, MAX_PARENTS), all 0 for an unlabelled event
    conversations: Ints  # -1 if unknown
    is_gold: Bools  # labelled by the corpus's annotators, as opposed to a teacher network

    @property
    def is_labelled(self) -> Bools:
        """A mask of the events that have a gold label or a pseudo-label."""
        return self.parent_probabilities[:, 0] > 0


def make_training_log(log_id: int, log: LabelledLog, weights: Weights) -> TrainingLog:
    """Convert the gold labels of `log` to arrays. `weights` serves only to detect usernames."""
    event_count = len(log.events)
    training_log = TrainingLog(
        log_id=log_id,
        events=log.events,
        texts_without_names=_remove_names(log.events, weights),
        parents=np.full((event_count, MAX_PARENTS), -1),
        parent_probabilities=np.zeros((event_count, MAX_PARENTS), np.float32),
        conversations=np.full(event_count, -1),
        is_gold=np.zeros(event_count, bool),
    )
    rows_by_id = {event.id: row for row, event in enumerate(log.events)}
    for event_id, conversation in assign_conversations(log.parents).items():
        row = rows_by_id[event_id]
        parent_ids = log.parents[event_id][-MAX_PARENTS:]
        parent_rows = [rows_by_id[parent] for parent in parent_ids if parent in rows_by_id]
        parent_count = len(parent_rows)
        training_log.parents[row, :parent_count] = parent_rows
        training_log.parent_probabilities[row, :parent_count] = 1 / max(parent_count, 1)
        training_log.conversations[[row, *parent_rows]] = conversation
        training_log.is_gold[row] = True
    return training_log


def _remove_names(events: list[Event], weights: Weights) -> list[str | None]:
    """Return the text of each of `events` without the usernames that the model detects."""
    batch = Batch(events)
    ConversationModel("", weights).update(batch)
    text = batch.text
    characters = list(text.joined)
    for token_index in np.flatnonzero(batch.is_name):
        start, end = text.starts[token_index], text.ends[token_index]
        characters[start:end] = [_NAME_PLACEHOLDER] + [""] * (end - start - 1)
    return [
        event.text and _ADDRESS_PATTERN.sub("", "".join(characters[start:end])).strip()
        for event, start, end in zip(events, text.char_offsets, text.char_offsets[1:], strict=False)
    ]
