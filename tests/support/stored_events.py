"""Populate a store without running the models."""

from models.core.results import AcceptedEvent, Post
from streams.store.writer import ResultWriter


def store_events(db, events, topic=None):
    """Write `events` to `db` as the monitor's results.

    Each post gets `reply_to` as its parent, its own id as its conversation, and `topic`.
    """
    with db:
        ResultWriter(db).write_results(make_result(event, topic) for event in events)


def make_result(event, topic=None):
    if event.kind != "post":
        return AcceptedEvent(event.community, event)
    key = event.community, event.room, event.id
    return Post(*key, event.ts, event.user, event.reply_to, 1.0, event.id, topic, event)
