"""One community's models, with deduplication, room eviction, view invalidation and snapshots."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from models.batch import Batch
from models.core.events import EXPIRED, Event
from models.core.expiry import Expiry
from models.core.lru import evict_oldest
from models.core.processed_events import ProcessedEvents
from models.core.redactions import REDACTIONS_SECTION, Redactions
from models.core.results import AcceptedEvent, Result, View
from models.core.state import decode_state, encode_state
from streams.monitor.deduplication import (
    DEDUPLICATION_SECTION,
    GENERATION_EVENTS,
    DeduplicationState,
)
from streams.monitor.pipeline import build_models
from streams.monitor.settings import MonitorSettings
from streams.monitor.snapshot import SnapshotSection, decode_snapshot, encode_snapshot


class CommunityLimits(NamedTuple):
    """Bounds on the state that the models of a community share."""

    max_rooms: int = 1_000
    generation_events: int = GENERATION_EVENTS


class MonitorMode(NamedTuple):
    """What the monitor does for a runtime that has no store to do it."""

    deduplicates: bool = True
    # Users' timelines. With a store, queries compute them from the events.
    publishes_user_views: bool = True


DEFAULT_LIMITS = CommunityLimits()
STANDALONE = MonitorMode()
WITH_STORE = MonitorMode(deduplicates=False, publishes_user_views=False)


class Community:
    """Runs the events of one community through its own instance of each model."""

    def __init__(
        self,
        name: str,
        settings: MonitorSettings,
        snapshot: bytes | None = None,
        limits: CommunityLimits = DEFAULT_LIMITS,
        mode: MonitorMode = STANDALONE,
    ) -> None:
        self._mode = mode
        self.name = name
        self._limits = limits
        self._models = build_models(name, settings)
        self._deduplication = DeduplicationState(remaining_count=limits.generation_events)
        self.redactions = Redactions()
        self._stale_rooms: dict[str, None] = {}
        self._stale_users: dict[str, None] = {}
        self._has_stale_community_views = False
        if snapshot is not None:
            self._restore_snapshot(snapshot)

    def process_events(self, events: Sequence[Event]) -> list[Result]:
        """Pass `events` through the models and return the results. Skip recent duplicates.

        `events` is split at the end of each generation, at each `forget` and at each room
        eviction, so that these take effect at the same event for any batch boundaries.
        """
        deduplication, results = self._deduplication, []
        while events:
            count = _count_through_first_forget(events[: deduplication.remaining_count])
            segment, events = events[:count], events[count:]
            if self.redactions.digests:
                segment = list(map(self.redactions.redact_event, segment))
            if self._mode.deduplicates:
                segment = deduplication.filter_duplicates(segment)
            deduplication.remaining_count -= len(segment)
            results += self._process_new_events(segment)
            if not deduplication.remaining_count:
                deduplication.start_generation(self._limits.generation_events)
                for model in self._models:
                    model.enforce_limits()
        return results

    def refresh_views(self) -> Iterator[list[View]]:
        """Yield the views of each stale room, of each stale user, and then of the community."""
        for room in _pop_keys(self._stale_rooms):
            yield [view for model in self._models for view in model.get_room_views(room)]
        for user in _pop_keys(self._stale_users):
            yield [view for model in self._models for view in model.get_user_views(user)]
        if self._has_stale_community_views:
            self._has_stale_community_views = False
            yield [view for model in self._models for view in model.get_community_views()]

    def collect_stale_views(self) -> list[View]:
        """Refresh and return all stale views."""
        return [view for views in self.refresh_views() for view in views]

    def create_snapshot(self) -> bytes:
        """Return the encoded state. Publish stale views first: a restore marks none as stale."""
        states = [(model.section, model.create_snapshot()) for model in self._models]
        states.append((DEDUPLICATION_SECTION, encode_state(self._deduplication)))
        if self.redactions.digests:
            states.append((REDACTIONS_SECTION, encode_state(self.redactions)))
        return encode_snapshot(
            {section.name: SnapshotSection(section.version, state) for section, state in states}
        )

    def _restore_snapshot(self, snapshot: bytes) -> None:
        formats = [
            DEDUPLICATION_SECTION,
            REDACTIONS_SECTION,
            *(model.section for model in self._models),
        ]
        states = decode_snapshot(snapshot, self.name, formats)
        self._deduplication = decode_state(states[DEDUPLICATION_SECTION.name], DeduplicationState)
        if REDACTIONS_SECTION.name in states:
            self.redactions = decode_state(states[REDACTIONS_SECTION.name], Redactions)
        for model in self._models:
            if model.section.name in states:
                model.restore_snapshot(states[model.section.name])

    def _process_new_events(self, events: Sequence[Event]) -> list[Result]:
        """Update the models with deduplicated `events`. Only the last can be a `forget`."""
        if events and events[-1].kind == "forget":
            return [*self._process_new_events(events[:-1]), self._apply_forget(events[-1])]
        rooms, results = self._deduplication.rooms, []
        while events:
            room_names = [event.room for event in events]
            count = _count_through_overflow(room_names, rooms, self._limits.max_rooms)
            for room in reversed(dict.fromkeys(reversed(room_names[:count]))):
                rooms[room] = rooms.pop(room, None)
            results += self._update_models(events[:count])
            self._evict_idle_rooms()
            events = events[count:]
        return results

    def _update_models(self, events: Sequence[Event]) -> list[Result]:
        batch = Batch(events)
        for model in self._models:
            model.update(batch)
        self._stale_rooms |= dict.fromkeys(batch.rows_by_room)
        if self._mode.publishes_user_views:
            self._stale_users |= dict.fromkeys(batch.user_names)
        self._has_stale_community_views = True
        times_s, decisions = batch.times_s.tolist(), batch.get_decision_columns()
        return [ProcessedEvents(self.name, events, times_s, decisions), *batch.alerts.values()]

    def _apply_forget(self, event: Event) -> AcceptedEvent:
        """Erase the user of the `forget` event from every model, or the text that it expires."""
        for model in self._models:
            if event.target == EXPIRED:
                model.expire_posts(Expiry.from_event(event))
            else:
                model.forget_user(event.user)
        if event.tags and event.target != EXPIRED:
            self._apply_redactions(Redactions.from_digests(event.tags))
        self._deduplication.forget_user(event.user)
        self._stale_users.pop(event.user, None)
        self._stale_rooms |= {room: None for room in self._deduplication.rooms if room}
        self._has_stale_community_views = True
        return AcceptedEvent(self.name, event)

    def _apply_redactions(self, redactions: Redactions) -> None:
        """Erase the room names and titles in `redactions` from the state, and from later events."""
        self.redactions.add_digests(redactions.digests)
        deduplication = self._deduplication
        for room in list(filter(redactions.has_room, deduplication.rooms)):
            del deduplication.rooms[room]
            self._drop_room(room)
        deduplication.current = redactions.redact_room_keys(deduplication.current)
        deduplication.previous = redactions.redact_room_keys(deduplication.previous)
        for model in self._models:
            model.redact(redactions)

    def _evict_idle_rooms(self) -> None:
        for room in evict_oldest(self._deduplication.rooms, self._limits.max_rooms):
            self._drop_room(room)

    def _drop_room(self, room: str) -> None:
        self._stale_rooms.pop(room, None)
        for model in self._models:
            model.drop_room(room)


def _count_through_first_forget(events: Sequence[Event]) -> int:
    """Return the number of `events` up to and including the first `forget`, or of all of them.

    A `forget` changes the deduplication state, so later events must be filtered after it.
    """
    kinds = [event.kind for event in events]
    return kinds.index("forget") + 1 if "forget" in kinds else len(kinds)


def _count_through_overflow(room_names: list[str], rooms: Collection[str], max_rooms: int) -> int:
    """Return the number of `room_names` up to the one that takes `rooms` over `max_rooms`."""
    new_rooms = [room for room in dict.fromkeys(room_names) if room not in rooms]
    free_count = max(0, max_rooms - len(rooms))
    if len(new_rooms) <= free_count:
        return len(room_names)
    return room_names.index(new_rooms[free_count]) + 1


def _pop_keys(stale_keys: dict[str, None]) -> Iterator[str]:
    """Remove and yield each key now in `stale_keys`. Skip those removed between yields."""
    for key in list(stale_keys):
        if key in stale_keys:
            del stale_keys[key]
            yield key
