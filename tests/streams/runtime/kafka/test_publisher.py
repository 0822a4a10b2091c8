import uuid
from contextlib import closing

import pytest

from models.core.events import decode_event
from streams.core.errors import UserError
from streams.runtime.kafka.producer import get_max_value_bytes
from streams.runtime.kafka.publisher import open_publisher
from streams.runtime.kafka.settings import KafkaSettings
from streams.runtime.kafka.topics import KafkaTopics, encode_community_key
from tests.streams.runtime.kafka.samples import make_event_of_size
from tests.support.events import make_event


def publish_and_read(pipeline, events):
    with open_publisher(pipeline.address, pipeline.settings.kafka) as publisher:
        publisher.submit(events)
        return pipeline.read_records(pipeline.topics.events)


def decode_records(records):
    return [decode_event(line) for record in records for line in record.value.splitlines()]


def test_publisher_batches_events_and_matches_default_partitioner(create_pipeline):
    pipeline = create_pipeline(partitions=5)
    events = [make_event(number, community=f"guilde-é{number % 7}") for number in range(70)]
    records = publish_and_read(pipeline, events)
    assert len(records) == 7
    producer = pipeline.create_producer()
    for record in records:
        assert decode_records([record]) == [
            sent for sent in events if sent.community.encode() == record.key
        ]
        assert producer.send(record.topic, b"", record.key).get().partition == record.partition


def test_publisher_splits_large_batch_in_order(pipeline):
    events = [make_event(number, text="tea " * 100) for number in range(5_000)]
    assert decode_records(publish_and_read(pipeline, events)) == events


def test_publisher_accepts_largest_event_and_rejects_one_more_byte(pipeline, caplog):
    max_bytes = get_max_value_bytes(pipeline.topics.events, encode_community_key("default"))
    largest_event, oversized_event = (
        make_event_of_size(1, max_bytes),
        make_event_of_size(2, max_bytes + 1),
    )
    assert decode_records(
        publish_and_read(pipeline, [largest_event, oversized_event, make_event(3)])
    ) == [largest_event, make_event(3)]
    (line,) = pipeline.read_json_lines(pipeline.topics.rejected)
    assert decode_event(line["line"]) == oversized_event
    assert "max.message.bytes" in line["cause"]
    assert line["cause"] in caplog.text


def test_publisher_truncates_line_too_large_for_rejected_topic(pipeline):
    assert publish_and_read(pipeline, [make_event_of_size(1, 9_000_000)]) == []
    (line,) = pipeline.read_json_lines(pipeline.topics.rejected)
    assert line["line"].startswith('{"id":"1"')
    assert "only the start" in line["cause"]


def test_open_topics_uses_partition_count_of_existing_events_topic(pipeline, create_pipeline):
    prefix = uuid.uuid4().hex
    with closing(pipeline.cluster.create_admin_client()) as admin:
        admin.create_topics({f"{prefix}.events": {"num_partitions": 3}}, wait_for_metadata=True)
    topics: KafkaTopics = create_pipeline(prefix=prefix).topics
    assert (
        topics.events.partition_count
        == topics.results.partition_count
        == topics.snapshots.partition_count
        == 3
    )


def test_publisher_rejects_changed_partition_count(pipeline):
    pipeline.add_partitions(pipeline.topics.events, 3)
    with pytest.raises(UserError, match=r"has 3 partitions, but \S+ has 2"):
        publish_and_read(pipeline, [make_event(1)])


def test_open_topics_requests_configured_replication(pipeline):
    settings = KafkaSettings(prefix=uuid.uuid4().hex, replication=3)
    with (
        pytest.raises(UserError, match="replication factor"),
        open_publisher(pipeline.address, settings),
    ):
        pass
