"""Tracks a community's recent events for deduplication, and its recent rooms for eviction."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from models.core.events import Event
from models.core.state import SectionFormat, StoredState
from streams.monitor.identity import (
    VARIANT_SEPARATOR,
    EventIdentity,
    get_base_id,
    is_same_event,
    make_erased_identity,
    make_identity,
    resolve_event,
)

# Ids are kept for two generations of this many events. Models enforce their limits after each.
GENERATION_EVENTS = 16_384
_MAX_VARIANTS_PER_ID = 100


class RoomEvents(StoredState):
    """The identities of one room's events in one generation."""

    # By event id. None matches every event: version 2 stored only the ids.
    identities: dict[str, EventIdentity | None] = {}
    # By base id, the latest variant ids.
    variants: dict[str, list[str]] = {}

    def add_event(self, event: Event) -> None:
        self.identities[event.id] = make_identity(event)
        if VARIANT_SEPARATOR in event.id:
            variants = self.variants.setdefault(get_base_id(event.id), [])
            variants.append(event.id)
            del variants[:-_MAX_VARIANTS_PER_ID]


class RecentIndex:
    """The `EventIndex` of a room's events in memory."""

    def __init__(self, *generations: RoomEvents) -> None:
        self._generations = generations

    def compare_event(self, event_id: str, event: Event) -> bool | None:
        for events in self._generations:
            if event_id in events.identities:
                identity = events.identities[event_id]
                return identity is None or is_same_event(identity, event)
        return None

    def list_variants(self, base_id: str) -> Iterable[tuple[float, str]]:
        return [
            (identity[1], event_id)
            for events in self._generations
            for event_id in (base_id, *events.variants.get(base_id, ()))
            if (identity := events.identities.get(event_id))
        ]


def admit_event(event: Event, current: RoomEvents, previous: RoomEvents) -> Event | None:
    """Add `event` to `current` under an unused id and return it, or return None for a duplicate."""
    is_used = event.id in current.identities or event.id in previous.identities
    if is_used or current.variants or previous.variants:
        resolved = resolve_event(event, RecentIndex(current, previous))
        if resolved is None:
            return None
        event = resolved
    current.add_event(event)
    return event


class DeduplicationState(StoredState):
    """The events of the last two generations, by room, and the rooms in order of last use."""

    current: dict[str, RoomEvents] = msgspec.field(name="this_round", default_factory=dict)
    previous: dict[str, RoomEvents] = msgspec.field(name="last_round", default_factory=dict)
    # The number of new events until the current generation ends.
    remaining_count: int = msgspec.field(name="left_in_round", default=GENERATION_EVENTS)
    # The least recently used first.
    rooms: dict[str, None] = {}

    def filter_duplicates(self, events: Sequence[Event]) -> list[Event]:
        """Record and return the `events` that are in neither generation, with unused ids."""
        new_events, room = [], None
        for event in events:
            if event.room != room:
                room = event.room
                current = self.current.setdefault(room, RoomEvents())
                previous = self.previous.get(room) or RoomEvents()
            if new_event := admit_event(event, current, previous):
                new_events.append(new_event)
        return new_events

    def start_generation(self, event_count: int) -> None:
        """Discard the previous generation, and start one of `event_count` events."""
        self.current, self.previous, self.remaining_count = {}, self.current, event_count

    def forget_user(self, user: str) -> None:
        """Reduce the identities of the events by `user` to their timestamps."""
        for events in (*self.current.values(), *self.previous.values()):
            for event_id, identity in events.identities.items():
                if identity and identity[0] == user:
                    events.identities[event_id] = make_erased_identity(identity[1])


def _nest_ids_under_identities(state: dict[str, Any]) -> dict[str, Any]:
    """Migrate `state` from version 2, which stored each room's ids without `RoomEvents`."""
    return state | {
        key: {room: {"identities": ids} for room, ids in state[key].items()}
        for key in ("this_round", "last_round")
    }


DEDUPLICATION_SECTION = SectionFormat("ledger", 3, {2: _nest_ids_under_identities})
