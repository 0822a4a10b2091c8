"""Content-derived event ids, and deduplication for commands that have no store."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from models.core.events import Event
from models.core.lru import evict_oldest
from streams.monitor.deduplication import RoomEvents, admit_event
from streams.monitor.identity import hash_content

# Identical events share a timestamp, so they are close together in a log that is roughly in order.
_MAX_TRACKED_DIGESTS = 50_000
_GENERATION_EVENTS = 100_000


def make_content_id(event: Event) -> str:
    """Return the content id of `event`, with occurrence index 0.

    Use it when server timestamps are precise enough that identical content implies a playback.
    """
    return f"{hash_content(event)}-0"


class ContentIdGenerator:
    """Derives ids from content, so that an event has the same id in every copy of a log.

    Use one instance per log: identical events are numbered from the start of the log.
    """

    def __init__(self) -> None:
        self._occurrence_counts: dict[str, int] = {}

    def generate_id(self, event: Event) -> str:
        """Return `DIGEST-N`, where N is the number of earlier events identical to `event`."""
        digest = hash_content(event)
        counts, key = self._occurrence_counts, f"{digest}{event.community}\0{event.room}"
        occurrence_index = counts.get(key, 0)
        counts[key] = occurrence_index + 1
        if len(counts) > _MAX_TRACKED_DIGESTS:
            evict_oldest(counts, _MAX_TRACKED_DIGESTS)
        return f"{digest}-{occurrence_index}"


class DuplicateEventFilter:
    """Drops later copies of an event from a stream that is merged by time, and counts them."""

    def __init__(self) -> None:
        self.duplicate_count = 0

    def filter_events(self, events: Iterable[Event]) -> Iterator[Event]:
        """Yield the first copy of each of `events`, remembering two generations of keys."""
        current: defaultdict[tuple[str, str], RoomEvents] = defaultdict(RoomEvents)
        previous = current
        for index, event in enumerate(events):
            if index % _GENERATION_EVENTS == 0:
                current, previous = defaultdict(RoomEvents), current
            room_key = event.community, event.room
            if new_event := admit_event(event, current[room_key], previous[room_key]):
                yield new_event
            else:
                self.duplicate_count += 1
