"""Runs the conversation model on a list of events."""

from models.batch import Batch
from models.conversations.model import ConversationModel


def link_events(events, model=None, resolution_s=1):
    """Return the batch of `events` after `model`, or a new model, has processed it."""
    batch = Batch(events)
    batch.resolutions_s[:] = [resolution_s] * len(events)
    (model or ConversationModel("default")).update(batch)
    return batch


def list_last_event_names(batch):
    """Return the tokens of the last event in `batch` that were classified as names."""
    tokens = range(batch.text.token_offsets[-2], batch.text.token_offsets[-1])
    return [batch.text.get_spelling(token) for token in tokens if batch.is_name[token]]
