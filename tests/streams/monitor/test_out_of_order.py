"""Duplicate, late and misdated events change no alert, and little of the models' accuracy."""

import random
from datetime import timedelta
from functools import partial

import pytest
from msgspec.structs import replace

from models.core.processed_events import expand_results
from models.core.results import Alert, Post
from simulator.chat import ChatParameters, generate_events
from streams.app.settings import Settings
from streams.monitor.monitor import Monitor

# Also the tolerated loss of accuracy: a late post may get a wrong parent, but no other post may.
LATE_FRACTION = 0.05


def inject_duplicates(events):
    pairs = ((event, events[max(0, index - 7)]) for index, event in enumerate(events))
    return [event for pair in pairs for event in pair]


def delay_events(events):
    rng = random.Random(0)
    delays = [timedelta(seconds=20 * (rng.random() < LATE_FRACTION)) for _ in events]
    arrivals = sorted(zip(events, delays, strict=True), key=lambda pair: pair[0].ts + pair[1])
    return [event for event, _ in arrivals]


def inject_old_log(events):
    start = ChatParameters.start - timedelta(days=400)
    old_log = generate_events(ChatParameters(seed=5, posts=1000, start=start, incidents_per_hour=0))
    return [*events[:1500], *(event for event, _ in old_log), *events[1500:]]


def inject_outliers(year, events):
    output_events = []
    for index, event in enumerate(events):
        output_events.append(event)
        if index % 500 == 250:
            outlier_ts = event.ts.replace(year=year)
            output_events.append(replace(event, id=f"outlier-{index}", ts=outlier_ts))
    return output_events


def compute_alerts_and_posts(events):
    results = expand_results(Monitor(Settings()).process_events(events))
    alerts = [
        result for result in results if isinstance(result, Alert) and result.severity != "info"
    ]
    posts = {result.id: result for result in results if isinstance(result, Post)}
    return sorted((alert.kind, min(alert.users)) for alert in alerts), posts


@pytest.fixture(scope="module")
def simulation():
    return list(generate_events(ChatParameters(seed=5, posts=5000, incidents_per_hour=6)))


@pytest.mark.parametrize(
    "perturb_events",
    [
        pytest.param(inject_duplicates, id="duplicates"),
        pytest.param(delay_events, id="late"),
        pytest.param(inject_old_log, id="old log"),
        pytest.param(partial(inject_outliers, 1970), id="1970"),
        pytest.param(partial(inject_outliers, 2099), id="2099"),
    ],
)
def test_monitor_keeps_alerts_and_parent_accuracy_on_perturbed_input(simulation, perturb_events):
    events = [event for event, _ in simulation]
    baseline_alerts, baseline_posts = compute_alerts_and_posts(events)

    alerts, posts = compute_alerts_and_posts(perturb_events(events))

    # No monitor can link a reply that arrives before its parent.
    arrival_indices = {post_id: index for index, post_id in enumerate(posts)}
    expected_parents = [
        (event.id, truth.parent)
        for event, truth in simulation
        if event.kind == "post"
        and arrival_indices.get(truth.parent, 0) <= arrival_indices[event.id]
    ]

    def compute_accuracy(posts_by_id):
        matches = [posts_by_id[post_id].parent == parent for post_id, parent in expected_parents]
        return sum(matches) / len(matches)

    assert len(baseline_alerts) >= 5
    assert alerts == baseline_alerts
    assert compute_accuracy(posts) > compute_accuracy(baseline_posts) - LATE_FRACTION
