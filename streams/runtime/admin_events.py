"""Administrative events, such as verdicts and erasures, applied with or without a monitor."""

import logging
import sqlite3
import uuid
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import batched
from pathlib import Path

from msgspec.structs import replace

from models.core.events import MAX_ITEMS, Event, Kind
from models.core.results import AcceptedEvent
from streams.runtime.settings import RuntimeSettings
from streams.store import command_queue, erasure
from streams.store.database import StoreLockedError, open_store, open_store_exclusive
from streams.store.erasure.redactions import find_digests
from streams.store.kafka_offsets import list_offsets
from streams.store.writer import ResultWriter
lazy from streams.runtime.embedded import EmbeddedRuntime

log = logging.getLogger(__name__)


def make_admin_event(community: str, user: str, kind: Kind, target: str | None) -> Event:
    """Return an event of `kind` about `user`, with a random id and the current time."""
    now, event_id = datetime.now(UTC), uuid.uuid4().hex
    return Event(id=event_id, ts=now, community=community, user=user, kind=kind, target=target)


def split_event_by_tags(event: Event, tags: Iterable[str]) -> list[Event]:
    """Return at least one copy of `event`. Together they carry `tags`, at most `MAX_ITEMS` each."""
    batches = list(batched(tags, MAX_ITEMS, strict=False)) or [()]
    return [replace(event, id=uuid.uuid4().hex, tags=batch) for batch in batches]


def make_forget_events(db: sqlite3.Connection, community: str, user: str) -> list[Event]:
    """Return the events that erase `user`. Their tags hold digests that the models lack."""
    forget_event = make_admin_event(community, user, "forget", None)
    return split_event_by_tags(forget_event, find_digests(db, community, user))


def submit_admin_events(
    directory: Path, settings: RuntimeSettings, events: Sequence[Event]
) -> Sequence[Event]:
    """Enqueue `events`, and apply the command queue unless another process locks `directory`.

    Return the events under the ids that the store has, or will have, once they are applied.
    """
    with open_store(directory) as db:
        for event in events:
            command_queue.enqueue_event(db, event)
    # The process that holds the lock polls the command queue.
    with suppress(StoreLockedError), open_store_exclusive(directory) as db:
        if list_offsets(db):
            # The workers' copy of a `forget` must not count as a duplicate: it also erases the
            # results that are still in Kafka.
            events = [
                replace(event, id=f"{event.id}-store") if event.kind == "forget" else event
                for event in events
            ]
            with db:
                ResultWriter(db).write_results(
                    [AcceptedEvent(event.community, event) for event in events]
                )
            erasure.vacuum_store(db)
            if events:
                log.warning("The workers receive this change when the service next runs on Kafka.")
        else:
            EmbeddedRuntime(db, settings).flush_state()
    return events
