import sqlite3

import pytest
from prometheus_client import CollectorRegistry

from models.core.results import AcceptedEvent
from streams.core.errors import UserError
from streams.core.serialization import encode_results
from streams.runtime.kafka.runtime import open_kafka_runtime
from tests.streams.runtime.kafka.samples import (
    RecordingListener,
    record_all_results,
    record_until_count,
)
from tests.support.events import make_event


def make_join_results(*numbers):
    return [AcceptedEvent("default", make_event(number, kind="join")) for number in numbers]


def send_results(pipeline, *records):
    producer = pipeline.create_producer()
    for record in records:
        producer.send(pipeline.topics.results.name, record, partition=0).get()


def run_recorder(pipeline, db):
    listener = RecordingListener()
    with open_kafka_runtime(db, pipeline.settings, pipeline.address, [listener]) as runtime:
        record_all_results(pipeline, runtime, db)
    return listener


def test_recorder_resumes_from_stored_offsets(pipeline, db):
    send_results(pipeline, encode_results(make_join_results(1, 2)))
    assert run_recorder(pipeline, db).results == make_join_results(1, 2)
    pipeline.delete_records(pipeline.topics.results, 0, before=1)
    send_results(pipeline, encode_results(make_join_results(2, 3, 3)))
    listener = RecordingListener()
    with open_kafka_runtime(db, pipeline.settings, pipeline.address, [listener]) as runtime:
        record_until_count(runtime, db, 3)
    assert listener.results == make_join_results(3)


def test_recorder_commits_results_and_offsets_atomically(pipeline, db):
    send_results(pipeline, encode_results(make_join_results(1)))
    db.execute(
        "CREATE TRIGGER full BEFORE INSERT ON kafka_offsets WHEN new.next_offset > 0"
        " BEGIN SELECT raise(ABORT, 'full'); END"
    )
    with pytest.raises(sqlite3.IntegrityError):
        run_recorder(pipeline, db)
    db.execute("DROP TRIGGER full")
    assert run_recorder(pipeline, db).results == make_join_results(1)


def test_recorder_lag_counts_records_until_stored(pipeline, db):
    send_results(
        pipeline, encode_results(make_join_results(1)), encode_results(make_join_results(2))
    )
    registry, lags = CollectorRegistry(), []
    labels = {"topic": pipeline.topics.results.name, "partition": "0"}

    def sample_lag():
        lags.append(registry.get_sample_value("hubbub_consumer_lag_records", labels))

    db.create_function("sample_lag", 0, sample_lag)
    db.execute(
        "CREATE TEMP TRIGGER lag_sampler AFTER INSERT ON events BEGIN SELECT sample_lag(); END"
    )
    with open_kafka_runtime(db, pipeline.settings, pipeline.address, [], registry) as runtime:
        record_until_count(runtime, db, 2)
        sample_lag()
    assert (lags[0], lags[-1]) == (2, 0)


def test_recorder_starts_new_store_at_oldest_retained_result(pipeline, db):
    send_results(
        pipeline, encode_results(make_join_results(1)), encode_results(make_join_results(2))
    )
    pipeline.delete_records(pipeline.topics.results, 0, before=1)
    with open_kafka_runtime(db, pipeline.settings, pipeline.address) as runtime:
        record_until_count(runtime, db, 1)
    assert db.execute("SELECT id FROM events").fetchall() == [("2",)]


def test_recorder_reports_deleted_results(pipeline, db):
    assert run_recorder(pipeline, db).results == []
    send_results(
        pipeline, encode_results(make_join_results(1)), encode_results(make_join_results(2))
    )
    pipeline.delete_records(pipeline.topics.results, 0, before=1)
    with pytest.raises(UserError, match=r"Offsets 0 to 0 of \S+results partition 0 were deleted"):
        run_recorder(pipeline, db)


def test_recorder_accepts_other_topics_for_same_store(create_pipeline, db):
    for number in 1, 2:
        pipeline = create_pipeline()
        send_results(pipeline, encode_results(make_join_results(number)))
        with open_kafka_runtime(db, pipeline.settings, pipeline.address) as runtime:
            record_until_count(runtime, db, number)
    assert db.execute("SELECT id FROM events").fetchall() == [("1",), ("2",)]


def test_recorder_stores_unknown_result_type_as_rejected(pipeline, db):
    send_results(pipeline, b'{"type": "mood"}\n' + encode_results(make_join_results(1)))
    listener = run_recorder(pipeline, db)
    assert listener.results == make_join_results(1)
    assert [line.line for line in listener.rejected_lines] == ['{"type": "mood"}']
