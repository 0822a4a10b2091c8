"""Distinguishes a duplicate event from a different event that reuses its id.

Two events with one community, room and id are the same if they have the same author, and the same
timestamp or the same text. Otherwise the later one is stored under a variant id: its own id, `~~`
and a hash. The variant depends only on the event, so it is equal in every runtime and replay.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Protocol

import msgspec
from xxhash import xxh3_64_hexdigest, xxh32_intdigest

from models.core.durations import HOUR_S, MINUTE_S
from models.core.events import Event

# Some IRC servers put a single tilde in their message ids.
VARIANT_SEPARATOR = "~~"
# Any two time zones differ by a multiple of the step, up to the maximum.
TIMEZONE_STEP_S, MAX_TIMEZONE_SHIFT_S = 15 * MINUTE_S, 26 * HOUR_S

_CONTENT_ID = re.compile(r"[0-9a-f]{16}-\d+")
_encode_json = msgspec.json.Encoder().encode


# What is compared of an earlier event: `(user, time_s, text_hash)`. A named tuple would cost more
# to create than the rest of deduplication.
type EventIdentity = tuple[str, float, int]


class EventIndex(Protocol):
    """The earlier events of one room."""

    def compare_event(self, event_id: str, event: Event) -> bool | None:
        """Return whether `event_id` belongs to the same event as `event`, or None if unused."""

    def list_variants(self, base_id: str) -> Iterable[tuple[float, str]]:
        """Return `(time_s, id)` for `base_id` and its variants. It may be empty if none exists."""


def make_identity(event: Event) -> EventIdentity:
    text_hash = xxh32_intdigest(event.text.encode()) if event.text else 0
    return event.user, event.ts.timestamp(), text_hash


def make_erased_identity(time_s: float) -> EventIdentity:
    return "", time_s, 0


def is_same_event(earlier: EventIdentity, event: Event) -> bool:
    """Return whether `event` is a duplicate of the `earlier` event that has its id."""
    if _CONTENT_ID.fullmatch(event.id):
        return True
    user, time_s, text_hash = make_identity(event)
    earlier_user, earlier_time_s, earlier_text_hash = earlier
    if not earlier_user:
        # Erasure keeps only the timestamp, and a replay may parse it in another time zone.
        shift_s = round(abs(time_s - earlier_time_s))
        return shift_s <= MAX_TIMEZONE_SHIFT_S and shift_s % TIMEZONE_STEP_S == 0
    return user == earlier_user and (time_s == earlier_time_s or text_hash == earlier_text_hash)


def hash_content(event: Event) -> str:
    """Return 16 hex digits for the timestamp, author, kind and text. Stored ids depend on it."""
    return xxh3_64_hexdigest(_encode_json((event.ts, event.user, event.kind, event.text)))


def get_base_id(event_id: str) -> str:
    return event_id.rpartition(VARIANT_SEPARATOR)[0] or event_id


def find_unused_id(event: Event, index: EventIndex) -> str | None:
    """Return the id to store `event` under, or None if `index` already has the event."""
    # Erasure keeps ids, so this hash is too short to identify a name.
    author_hash = xxh3_64_hexdigest(event.user.encode())[:4]
    suffixes = VARIANT_SEPARATOR + author_hash, VARIANT_SEPARATOR + hash_content(event)
    # A Kafka worker, which retains fewer events than the store, may have added a suffix.
    base_id = get_base_id(event.id) if event.id.endswith(suffixes) else event.id
    candidates = dict.fromkeys((event.id, base_id, *(base_id + suffix for suffix in suffixes)))
    comparisons = {candidate: index.compare_event(candidate, event) for candidate in candidates}
    if any(comparisons.values()):
        return None
    return next((candidate for candidate, is_same in comparisons.items() if is_same is None), None)


def resolve_reference(event_id: str, time_s: float, index: EventIndex) -> str:
    """Return the id that a reference to `event_id` at `time_s` denotes: its latest variant yet."""
    earlier = (variant for variant in index.list_variants(event_id) if variant[0] <= time_s)
    return max(earlier, default=(time_s, event_id))[1]


def resolve_event(event: Event, index: EventIndex) -> Event | None:
    """Return `event` with an unused id and resolved references, or None if it is a duplicate."""
    event_id = find_unused_id(event, index)
    if event_id is None:
        return None
    time_s, reply_to, target = event.ts.timestamp(), event.reply_to, event.target
    if reply_to:
        reply_to = resolve_reference(reply_to, time_s, index)
    if target and event.kind in ("edit", "delete"):
        target = resolve_reference(target, time_s, index)
    return msgspec.structs.replace(event, id=event_id, reply_to=reply_to, target=target)


def assign_missing_ids(events: Sequence[Event], first_position: int) -> None:
    """Give each of `events` that has no id one from its position, counted from `first_position`."""
    for position, event in enumerate([event for event in events if not event.id], first_position):
        # The hash prevents a collision with an id that a sender chose.
        event.id = f"@{position}-{hash_content(event)[:8]}"


def may_share_ids(earlier_events: Sequence[Event], events: Sequence[Event]) -> bool:
    """Return whether deduplicating `events`, or resolving their references, needs the former."""
    earlier_ids = {event.id for event in earlier_events}
    if VARIANT_SEPARATOR in "".join(earlier_ids):
        return True
    keys = {(event.community, event.room, event.id) for event in events if event.id in earlier_ids}
    return bool(keys) and not keys.isdisjoint(
        [(event.community, event.room, event.id) for event in earlier_events]
    )
