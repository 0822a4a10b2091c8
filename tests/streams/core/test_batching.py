import threading

import pytest

from streams.core.batching import BATCH_EVENTS, iter_batches
from tests.support.events import make_event


class FakeClock:
    now_s = 0.0

    def get_time_s(self):
        return self.now_s

    def sleep(self, duration_s):
        self.now_s += duration_s


@pytest.fixture
def clock():
    return FakeClock()


def make_batch_iterator(clock, events, speed=None, stop=None):
    stop = stop or threading.Event()
    return iter_batches(events, speed, stop, clock=clock.get_time_s, sleep=clock.sleep)


def test_iter_batches_paces_by_timestamp_and_yields_late_events_immediately(clock):
    events = [
        make_event(number, offset_s=offset_s) for number, offset_s in enumerate([0, 10, 4, 30])
    ]

    times_s = [clock.now_s for batch in make_batch_iterator(clock, events, speed=10) for _ in batch]

    assert times_s == pytest.approx([0, 1, 1, 3])


def test_iter_batches_yields_partial_batch_after_fill_timeout(clock):
    slow_events = (clock.sleep(2) or make_event(number) for number in range(3))
    assert len(next(make_batch_iterator(clock, slow_events))) == 1


def test_iter_batches_ends_when_stop_is_set(clock):
    stop = threading.Event()
    events = [make_event(1)] * (3 * BATCH_EVENTS)
    sizes = []
    for batch in make_batch_iterator(clock, events, stop=stop):
        sizes.append(len(batch))
        stop.set()
    assert sizes == [BATCH_EVENTS]


def test_iter_batches_scales_batch_size_with_room_count(clock):
    events = [make_event(1, room=f"#{number}") for number in range(400)] * 100
    assert list(map(len, make_batch_iterator(clock, events))) == [10_000, 20_000, 10_000]


@pytest.mark.parametrize("speed", [None, 10])
@pytest.mark.parametrize("fields", [{"text": "a" * 199_000}, {"links": ("a" * 199_000,)}])
def test_iter_batches_limits_batch_bytes(clock, speed, fields):
    events = [make_event(1, **fields)] * 50
    assert list(map(len, make_batch_iterator(clock, events, speed))) == [22, 22, 6]
