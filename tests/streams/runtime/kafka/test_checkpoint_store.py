"""A worker continues from the checkpoints of every release, without the events that precede them.

Each file in `releases/` is a MessagePack list of the keys and values that a released worker wrote
to a one-partition snapshots topic, for simulated chat that ends with `QUESTION`. They never change.
"""

import gzip
import signal
import zlib
from contextlib import closing
from pathlib import Path

import cramjam
import msgspec
import pytest

from streams.monitor.community import Community
from streams.runtime.kafka.checkpoint_store import CheckpointStore
from streams.runtime.kafka.publisher import open_publisher
from tests.support.events import make_event
from tests.support.kafka_broker import KafkaPipeline
from tests.support.processes import wait_until
from tests.support.snapshot_sections import decode_sections

RELEASES_DIRECTORY = Path(__file__).with_name("releases")
QUESTION = make_event("question", "wren", "how do I descale a kettle?", offset_s=31)
ANSWER = make_event("answer", "moss", "wren: boil vinegar in the kettle", offset_s=40)


def bind_manifest(key, value, topic_id):
    """Return the record of a one-chunk manifest with `topic_id` as its events topic."""
    manifest = msgspec.msgpack.decode(bytes(cramjam.zstd.decompress(value)))
    manifest["position"]["topic_id"] = topic_id
    value = bytes(cramjam.zstd.compress(msgspec.msgpack.encode(manifest)))
    return b"manifest/%b/%d/1/0" % (key.split(b"/")[1], zlib.crc32(value)), value


def load_checkpoint(pipeline: KafkaPipeline):
    with closing(pipeline.cluster.create_consumer(fetch_max_wait_ms=10)) as consumer:
        return CheckpointStore(pipeline.topics.snapshots, 0).load_checkpoint(
            consumer, max_snapshots=1
        )


@pytest.fixture(params=sorted(RELEASES_DIRECTORY.iterdir()), ids=lambda path: path.name)
def released_pipeline(request, create_pipeline):
    pipeline = create_pipeline(partitions=1)
    topics, producer = pipeline.topics, pipeline.create_producer()
    records = msgspec.msgpack.decode(gzip.decompress(request.param.read_bytes()))
    for key, value in dict(records).items():
        if value and key.startswith(b"manifest/"):
            key, value = bind_manifest(key, value, topics.events.id)
        producer.send(topics.snapshots.name, value, key).get()
    next_offset = load_checkpoint(pipeline).position.next_offset
    for _ in range(next_offset):
        producer.send(topics.events.name, b"").get()
    pipeline.delete_records(topics.events, 0, before=next_offset)
    return pipeline


def test_worker_continues_from_released_checkpoint(released_pipeline):
    pipeline = released_pipeline
    released_checkpoint = load_checkpoint(pipeline)
    with open_publisher(pipeline.address, pipeline.settings.kafka) as publisher:
        # A duplicate changes no model, and makes the worker save the state that it loaded.
        publisher.submit([QUESTION])
        worker = pipeline.start_worker()
        wait_until(worker.get_partitions)

        def load_new_checkpoint():
            worker.check_running()
            worker.process.send_signal(signal.SIGHUP)
            checkpoint = load_checkpoint(pipeline)
            return checkpoint.position != released_checkpoint.position and checkpoint

        actual = decode_sections(wait_until(load_new_checkpoint).snapshots["default"])
        publisher.submit([ANSWER])
        results = wait_until(lambda: pipeline.read_json_lines(pipeline.topics.results))

    posts = [(line["id"], line["parent"]) for line in results if line["type"] == "post"]
    assert posts == [("answer", "question")]
    released_snapshot = released_checkpoint.snapshots["default"]
    community = Community("default", pipeline.settings, released_snapshot)
    migrated = decode_sections(community.create_snapshot())
    # `tests/models/detectors/test_migrations.py` checks the conversion of these two sections.
    expected = decode_sections(released_snapshot) | {
        name: migrated[name] for name in ("detectors", "rules")
    }
    for round_name in "this_round", "last_round":
        rooms = actual["ledger"][round_name]
        actual["ledger"][round_name] = {room: rooms[room]["identities"] for room in rooms}
    assert {name: actual[name] for name in expected} == expected
