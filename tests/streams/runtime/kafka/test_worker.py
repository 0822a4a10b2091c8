"""Real Faust workers, each in its own process."""

import asyncio
import signal
import time
from contextlib import closing
from functools import partial

import msgspec
from aiokafka import AIOKafkaProducer
from kafka.admin import ScramMechanism, UserScramCredentialUpsertion

from models.core.events import encode_event
from models.core.results import Alert, Post
from streams.runtime.kafka.runtime import open_kafka_runtime
from streams.store.alerts import iter_alerts
from streams.store.posts import select_posts
from tests.streams.runtime.kafka.samples import (
    RecordingListener,
    compute_embedded_results,
    find_community_in_partition,
    load_results,
    record_all_results,
    record_until_count,
    simulate_chat,
)
from tests.support.events import make_event
from tests.support.processes import ServiceProcess, wait_until


def start_two_workers(pipeline):
    workers = pipeline.start_worker(), pipeline.start_worker()
    wait_until(lambda: sorted(worker.get_partitions() for worker in workers) == [[0], [1]])
    return workers


def submit_in_batches(runtime, events):
    for start in range(0, len(events), 97):
        runtime.submit(events[start : start + 97])


def test_worker_kill_changes_no_post_or_alert(pipeline, db, tmp_path):
    events = simulate_chat(
        [find_community_in_partition(pipeline.topics.events, number) for number in (0, 1)], 3_000
    )
    expected = compute_embedded_results(events, tmp_path)
    third_count, listener = len(events) // 3, RecordingListener()
    with open_kafka_runtime(db, pipeline.settings, pipeline.address, [listener]) as runtime:
        # The second worker's join causes a checkpoint, so the kill forces a restore and a replay.
        killed_worker = pipeline.start_worker()
        submit_in_batches(runtime, events[:third_count])
        record_until_count(runtime, db, third_count)
        surviving_worker = pipeline.start_worker()
        wait_until(
            lambda: (
                len(killed_worker.get_partitions()) == len(surviving_worker.get_partitions()) == 1
            )
        )
        submit_in_batches(runtime, events[third_count : 2 * third_count])
        record_until_count(runtime, db, 2 * third_count)
        submit_in_batches(runtime, events[2 * third_count : -500])
        killed_worker.process.kill()
        submit_in_batches(runtime, events[-500:])
        record_until_count(runtime, db, len(events))
        surviving_worker.stop()
        record_all_results(pipeline, runtime, db)

    assert load_results(db) == expected
    assert len({alert.community for alert in expected["alerts"]}) == 2
    sent_posts = [
        line for line in pipeline.read_json_lines(pipeline.topics.results) if line["type"] == "post"
    ]
    notified_posts = [result for result in listener.results if isinstance(result, Post)]
    assert len(expected["posts"]) == len(notified_posts) < len(sent_posts)
    revisions = [
        (result.community, result.id, result.revision)
        for result in listener.results
        if isinstance(result, Alert)
    ]
    assert len(revisions) == len(set(revisions))
    published_alerts = {
        (line["community"], line["id"]) for line in pipeline.read_json_lines(pipeline.topics.alerts)
    }
    assert published_alerts == {(alert.community, alert.id) for alert in expected["alerts"]}


def test_worker_resuming_after_sigstop_changes_no_result(pipeline, db, tmp_path):
    events = simulate_chat(
        [find_community_in_partition(pipeline.topics.events, number) for number in (0, 1)], 1_500
    )
    third_count = len(events) // 3
    stalled_worker, other_worker = start_two_workers(pipeline)
    with open_kafka_runtime(db, pipeline.settings, pipeline.address) as runtime:
        submit_in_batches(runtime, events[:third_count])
        stalled_worker.process.send_signal(signal.SIGSTOP)
        submit_in_batches(runtime, events[third_count : 2 * third_count])
        record_until_count(runtime, db, 2 * third_count)
        other_worker.stop()
        stalled_worker.process.send_signal(signal.SIGCONT)
        submit_in_batches(runtime, events[2 * third_count :])
        record_until_count(runtime, db, len(events))
        stalled_worker.stop()
        record_all_results(pipeline, runtime, db)
    assert load_results(db) == compute_embedded_results(events, tmp_path)


def test_worker_processes_keyless_records_once_across_kill(pipeline, db):
    """The events with no id are identical, so only their log positions distinguish them."""
    events_with_id = [
        make_event(number, community=f"guild-{number % 5}") for number in range(1_000)
    ]
    event_without_id = msgspec.structs.replace(make_event(1, "moss"), id="")
    producer = pipeline.create_producer()

    def send_events(events):
        for sent_event in events:
            producer.send(pipeline.topics.events.name, encode_event(sent_event))
        producer.flush()

    killed_worker, surviving_worker = start_two_workers(pipeline)
    with open_kafka_runtime(db, pipeline.settings, pipeline.address) as runtime:
        send_events(events_with_id[:500] + [event_without_id] * 200)
        record_until_count(runtime, db, 700)
        killed_worker.process.kill()
        send_events(events_with_id[500:] + [event_without_id] * 200)
        record_until_count(runtime, db, 1_400)
        surviving_worker.stop()
        record_all_results(pipeline, runtime, db)
    posts = list(select_posts(db, ""))
    assert len(posts) == 1_400
    assert {post.id for post in posts if post.user == "wren"} == {
        sent_event.id for sent_event in events_with_id
    }


async def send_in_transactions(pipeline, transactions):
    options = {"transactional_id": pipeline.topics.events.name, "compression_type": "zstd"}
    async with AIOKafkaProducer(**pipeline.cluster.client_options, **options) as producer:
        for sent_event, should_commit in transactions:
            await producer.begin_transaction()
            await producer.send_and_wait(pipeline.topics.events.name, encode_event(sent_event))
            await (producer.commit_transaction() if should_commit else producer.abort_transaction())


def test_worker_runs_over_tls_and_scram(broker, create_pipeline, db, tmp_path):
    """It reads compressed transactions, shows metrics, and stops when partitions are added."""
    user, password = broker.credentials["sasl_username"], broker.credentials["sasl_password"]
    scram_credential = UserScramCredentialUpsertion(user, ScramMechanism.SCRAM_SHA_512, password)
    with closing(
        create_pipeline(broker.secure_address, **broker.credentials).cluster.create_admin_client()
    ) as admin:
        admin.alter_user_scram_credentials([scram_credential])
    pipeline = create_pipeline(
        broker.secure_address, sasl_mechanism="SCRAM-SHA-512", **broker.credentials
    )
    worker = pipeline.start_worker("--port", "0")
    transactions = [(make_event(1), True), (make_event(2), False), (make_event(3), True)]
    asyncio.run(send_in_transactions(pipeline, transactions))
    with open_kafka_runtime(db, pipeline.settings, pipeline.address) as runtime:
        record_until_count(runtime, db, 2)
    assert {post.id for post in select_posts(db, "")} == {"1", "3"}

    service = ServiceProcess(worker.process, tmp_path / "1-worker.log")
    assert service.request("/readyz") == (200, "ok\n")
    _, metrics = service.request("/metrics")
    assert 'hubbub_events_total{community="default",kind="post",room="#tea"} 2.0' in metrics
    assert f'lag_records{{partition="0",topic="{pipeline.topics.events.name}"}} 0.0' in metrics
    assert 'hubbub_snapshot_age_seconds{partition="0"}' in metrics

    pipeline.add_partitions(pipeline.topics.events, 3)
    assert worker.process.wait(60) == 2
    assert "has 3 partitions" in worker.read_output()
    assert "Traceback" not in worker.read_output()
    assert password not in worker.read_output()
    assert {path.name for path in tmp_path.iterdir()} == {"hubbub.toml", "recorded", "1-worker.log"}


def test_worker_reports_records_deleted_while_running(create_pipeline):
    pipeline = create_pipeline(partitions=1, session_timeout_s=60)
    worker = pipeline.start_worker()
    wait_until(worker.get_partitions)
    worker.process.send_signal(signal.SIGSTOP)
    # A fetch that was already waiting returns the first record, but never the second.
    for number in range(2):
        line = encode_event(make_event(number))
        pipeline.create_producer().send(pipeline.topics.events.name, line).get()
        time.sleep(0.2)
    pipeline.delete_records(pipeline.topics.events, 0, before=2)
    worker.process.send_signal(signal.SIGCONT)
    assert worker.process.wait(60) == 2
    assert "were deleted before they were read" in worker.read_output()


def test_worker_reports_session_timeout_below_broker_minimum(create_pipeline):
    worker = create_pipeline(session_timeout_s=3).start_worker()
    assert worker.process.wait(120) == 2
    assert "refuses `session_timeout_s = 3`" in worker.read_output()
    assert "aiokafka" in worker.read_output()
    assert "Traceback" not in worker.read_output()


def test_worker_reloads_settings_on_sighup_and_keeps_state(pipeline, db, tmp_path):
    config = tmp_path / "hubbub.toml"
    original_text = config.read_text()
    worker = pipeline.start_worker()
    with open_kafka_runtime(db, pipeline.settings, pipeline.address) as runtime:
        runtime.submit([make_event(1, text="is the samovar hot?")])
        record_until_count(runtime, db, 1)
        for addition, message in [
            ("[alerts", "The settings were not reloaded"),
            ('[alerts.watch]\nterms = ["samovar"]', "Reloaded the settings"),
        ]:
            config.write_text(f"{original_text}\n{addition}")
            worker.process.send_signal(signal.SIGHUP)
            wait_until(partial(worker.has_logged, message))
        runtime.submit([make_event(2, "moss", "wren: the samovar is hot")])
        record_until_count(runtime, db, 2)
        worker.stop()
        record_all_results(pipeline, runtime, db)
    assert [post.parent for post in select_posts(db, "AND id = '2'")] == ["1"]
    assert [(alert.kind, alert.users) for alert in iter_alerts(db)] == [("watch", ["moss"])]
