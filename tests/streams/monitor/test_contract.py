"""The determinism and erasure contract, checked for every model that `build_models` returns."""

import os
import random
import subprocess
import sys
from datetime import timedelta
from itertools import pairwise

import msgspec
import pytest
from msgspec.structs import replace

from models.core.events import EXPIRED, Event
from models.core.processed_events import expand_results
from models.detectors import model, spam_waves
from models.features import registry
from models.timelines import recent
from streams.monitor.community import CommunityLimits
from streams.monitor.monitor import Monitor
from tests.support import event_stream
from tests.support.event_stream import (
    SETTINGS,
    make_anomalous_stream,
    run_monitor,
    summarize_results,
)


@pytest.fixture(scope="module", params=[1, 2, 3])
def seed(request):
    return request.param


@pytest.fixture(scope="module")
def events(seed):
    return make_anomalous_stream(seed)


@pytest.fixture(scope="module")
def expected(events):
    return summarize_results(run_monitor(Monitor(SETTINGS), [events]))


def split_randomly(events, batch_count, seed):
    offsets = sorted(random.Random(seed).sample(range(1, len(events)), batch_count - 1))
    return [events[start:end] for start, end in pairwise([0, *offsets, len(events)])]


def select_alerts(summary):
    return {key: result for key, result in summary["latest"].items() if result["type"] == "alert"}


def assert_summaries_equal(actual, expected):
    """Compare one result at a time, so that a failure shows the first difference."""
    assert actual["events"].keys() == expected["events"].keys()
    for community, results in expected["events"].items():
        for actual_result, expected_result in zip(
            actual["events"][community], results, strict=True
        ):
            assert actual_result == expected_result
    assert sorted(actual["latest"]) == sorted(expected["latest"])
    for key, result in expected["latest"].items():
        assert actual["latest"][key] == result


def test_monitor_results_are_independent_of_batch_boundaries(events, expected, seed):
    assert_summaries_equal(
        summarize_results(run_monitor(Monitor(SETTINGS), split_randomly(events, 800, seed))),
        expected,
    )


def test_eviction_is_independent_of_batches_and_restores(events, expected, seed, monkeypatch):
    for module, constant_name in (
        (model, "MAX_ACCOUNTS"),
        (spam_waves, "MAX_ORIGINALS"),
        (spam_waves, "MAX_DUPLICATE_GROUPS"),
        (registry, "MAX_POSTERS"),
        (recent, "MAX_USERS"),
    ):
        monkeypatch.setattr(module, constant_name, 8)
    limits = CommunityLimits(generation_events=300)
    single_batch_monitor, restored_monitor = Monitor(SETTINGS, limits), Monitor(SETTINGS, limits)
    single_batch_summary, results = (
        summarize_results(run_monitor(single_batch_monitor, [events])),
        [],
    )
    for number, batch in enumerate(split_randomly(events, 200, seed)):
        results += expand_results(restored_monitor.process_events(batch))
        if number % 40 == 0:
            for name, community in restored_monitor.communities.items():
                restored_monitor.open_community(name, community.create_snapshot())

    assert select_alerts(single_batch_summary) != select_alerts(expected)
    assert summarize_results(results)["events"] == single_batch_summary["events"]
    assert select_alerts(summarize_results(results)) == select_alerts(single_batch_summary)


def test_refresh_views_changes_no_post_or_alert(events, expected, seed):
    actual = summarize_results(
        run_monitor(
            Monitor(SETTINGS), split_randomly(events, 6, seed), refresh_after_each_batch=True
        )
    )
    assert actual["events"] == expected["events"]
    assert select_alerts(actual) == select_alerts(expected)


def test_monitor_results_are_independent_of_other_communities(events, expected):
    isolated_results = [
        result
        for name in reversed(expected["events"])
        for result in run_monitor(
            Monitor(SETTINGS), [[event for event in events if event.community == name]]
        )
    ]
    assert_summaries_equal(summarize_results(isolated_results), expected)


def test_restore_under_another_hash_seed_gives_equal_results(events, seed):
    first_batch, second_batch = split_randomly(events, 2, seed)
    monitor = Monitor(SETTINGS)
    run_monitor(monitor, [first_batch])
    snapshots = {
        name: community.create_snapshot() for name, community in monitor.communities.items()
    }

    child_process = subprocess.run(
        [sys.executable, event_stream.__file__],
        input=msgspec.msgpack.encode((snapshots, second_batch)),
        env=os.environ | {"PYTHONHASHSEED": str(seed)},
        stdout=subprocess.PIPE,
        check=True,
    )

    assert_summaries_equal(
        msgspec.json.decode(child_process.stdout),
        summarize_results(run_monitor(monitor, [second_batch])),
    )


@pytest.mark.parametrize(
    ("target", "secrets"),
    [(None, ["zyxwvut", "qponmlk", "jihgfed", "vutsrqp"]), (EXPIRED, ["jihgfed", "vutsrqp"])],
    ids=["user", "retention"],
)
def test_forget_erases_data_from_snapshot_and_views(events, target, secrets):
    chat_posts = [event for event in events if event.community == "chat" and event.kind == "post"]
    last_post = chat_posts[-1]
    user_posts = [
        Event(
            id=f"own-{number}",
            ts=last_post.ts + timedelta(seconds=number / 2),
            community="chat",
            room=last_post.room,
            user="zyxwvut",
            name="Qponmlk",
            text=f"{last_post.user}: a long vutsrqp remark about https://jihgfed.example",
        )
        for number in range(40)
    ]
    forget = replace(user_posts[0], id="forget", kind="forget", room="", target=target, text=None)
    monitor = Monitor(SETTINGS)
    run_monitor(monitor, [chat_posts, user_posts])
    assert all(
        secret.encode() in monitor.communities["chat"].create_snapshot() for secret in secrets[-2:]
    )

    monitor.process_events([replace(forget, ts=last_post.ts + timedelta(minutes=1), name=None)])

    retained_bytes = (
        msgspec.json.encode(monitor.collect_stale_views())
        + monitor.communities["chat"].create_snapshot()
    )
    for secret in secrets:
        for encoding in ("utf-8", "utf-32-le"):
            assert secret.encode(encoding) not in retained_bytes.lower(), secret
