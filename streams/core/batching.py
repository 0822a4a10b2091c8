"""Groups events into batches, limited by count and by bytes: model memory grows with text size."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator

from models.core.events import Event, encode_event

BATCH_EVENTS = 10_000
MAX_BATCH_BYTES = 4 * 2**20
# The longest wait before a caller regains control to run its periodic tasks.
TICK_S = 0.05

# Each room in a batch has a fixed cost, so the batch size grows with the number of active rooms.
_EVENTS_PER_ROOM, _MAX_BATCH_EVENTS = 50, 100_000
# A slow pipe could otherwise take hours to fill a batch.
_FILL_TIMEOUT_S = 0.5


def estimate_event_bytes(event: Event) -> int:
    """Return the approximate size of the fields of `event` that can be large.

    A character of text counts as a byte. Only an event with other such fields is encoded.
    """
    if event.attrs or event.links or event.mentions or event.tags or event.title:
        return len(encode_event(event))
    return len(event.text or "")


def split_batches[Item](
    items: Iterable[Item],
    get_size: Callable[[Item], int],
    max_count: int,
    max_bytes: int = MAX_BATCH_BYTES,
) -> Iterator[list[Item]]:
    """Yield `items` in lists, each ending with the item that reaches `max_count` or `max_bytes`."""
    batch: list[Item] = []
    byte_count = 0
    for item in items:
        batch.append(item)
        byte_count += get_size(item)
        if len(batch) >= max_count or byte_count >= max_bytes:
            yield batch
            batch, byte_count = [], 0
    if batch:
        yield batch


def iter_batches(
    events: Iterable[Event],
    speed: float | None,
    stop: threading.Event,
    *,
    clock: Callable[[], float] = time.monotonic,
    sleep: Callable[[float], None] = time.sleep,
) -> Iterator[list[Event]]:
    """Yield `events` in batches until `stop` is set.

    `speed` is a multiple of real time, or None for no delay. While the next event is not yet due,
    an empty batch is yielded every `TICK_S`.
    """
    for batch in (
        _iter_paced_batches(events, speed, clock, sleep)
        if speed
        else _iter_unpaced_batches(events, clock)
    ):
        yield batch
        if stop.is_set():
            return


def _iter_unpaced_batches(
    events: Iterable[Event], clock: Callable[[], float]
) -> Iterator[list[Event]]:
    batch: list[Event] = []
    max_count, byte_count, deadline_s = BATCH_EVENTS, 0, clock() + _FILL_TIMEOUT_S
    for event in events:
        batch.append(event)
        byte_count += estimate_event_bytes(event)
        if len(batch) == max_count or byte_count >= MAX_BATCH_BYTES or clock() > deadline_s:
            recent_events = batch[-BATCH_EVENTS // 2 :]
            room_count = len({(event.community, event.room) for event in recent_events})
            max_count = min(max(BATCH_EVENTS, _EVENTS_PER_ROOM * room_count), _MAX_BATCH_EVENTS)
            yield batch
            batch, byte_count, deadline_s = [], 0, clock() + _FILL_TIMEOUT_S
    yield batch


def _iter_paced_batches(
    events: Iterable[Event],
    speed: float,
    clock: Callable[[], float],
    sleep: Callable[[float], None],
) -> Iterator[list[Event]]:
    batch: list[Event] = []
    byte_count, due_s, latest_ts = 0, clock(), None
    for event in events:
        if latest_ts is None or event.ts > latest_ts:
            due_s += (event.ts - (latest_ts or event.ts)).total_seconds() / speed
            latest_ts = event.ts
        while (
            (wait_s := due_s - clock()) > 0
            or len(batch) >= BATCH_EVENTS
            or byte_count >= MAX_BATCH_BYTES
        ):
            yield batch
            batch, byte_count = [], 0
            sleep(min(max(wait_s, 0), TICK_S))
        batch.append(event)
        byte_count += estimate_event_bytes(event)
    yield batch
