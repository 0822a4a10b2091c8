import random

from streams.readers.external_sort import sort_by_time
from tests.support.events import make_event


def test_sort_by_time_merges_spilled_runs_in_order():
    events = [make_event(index, tags=("green",)) for index in range(1_000)]
    shuffled = random.Random(0).sample(events, len(events))
    assert list(sort_by_time(shuffled, max_run_events=250)) == events
