"""`PartitionAssignment` on a real broker, driven without Faust so that the order is fixed."""

import random
from contextlib import closing

import pytest

from models.core.events import encode_event, encode_events
from streams.core.errors import UserError
from streams.delivery.settings import Destination
from streams.runtime.checkpointing import CheckpointLimits
from streams.runtime.kafka.assignment import RecordRange
from streams.runtime.kafka.runtime import open_kafka_runtime
from streams.runtime.kafka.topics import REPLAY_HEADER
from streams.store import command_queue
from streams.store.deliveries import list_delivery_statuses, subscribe_destinations
from streams.store.rejected import count_rejected_lines
from tests.streams.runtime.kafka.manual_worker import (
    publish_batches,
    read_live_chunks,
    read_live_snapshots,
    record_and_load_results,
)
from tests.streams.runtime.kafka.samples import (
    RecordingListener,
    compute_embedded_results,
    find_community_in_partition,
    load_results,
    make_event_of_size,
    record_all_results,
    simulate_chat,
)
from tests.support.events import make_event
from tests.support.processes import wait_until


def test_checkpoint_store_keeps_highest_checkpoint_with_concurrent_owners(
    single_pipeline, create_worker, db, tmp_path
):
    """Several workers own the same partition, and act in random order."""
    events = simulate_chat(["ash", "elm", "oak"], 200)
    publish_batches(
        single_pipeline, *(events[start : start + 25] for start in range(0, len(events), 25))
    )
    record_count, rng = (
        len(single_pipeline.read_records(single_pipeline.topics.events)),
        random.Random(0),
    )
    owners, highest_offset = [create_worker(single_pipeline), create_worker(single_pipeline)], 0
    while highest_offset < record_count:
        owner = rng.choice(owners)
        stop_offset = min(owner.assignment.get_next_offsets()[0] + rng.randint(1, 20), record_count)
        owner.process_records(stop_index=stop_offset)
        owner.run_checkpoint()
        highest_offset = max(highest_offset, stop_offset)
        new_owner = create_worker(single_pipeline)
        assert new_owner.assignment.get_next_offsets() == {0: highest_offset}
        if rng.random() < 0.3:
            owners[rng.randrange(2)] = new_owner
    assert record_and_load_results(single_pipeline, db) == compute_embedded_results(
        events, tmp_path
    )


def test_recorder_ignores_views_and_duplicates_from_stale_worker(
    single_pipeline, create_worker, db, tmp_path
):
    events = simulate_chat(["ash"], 400)
    publish_batches(single_pipeline, events[:100], events[100:])
    stale_worker, successor = create_worker(single_pipeline), create_worker(single_pipeline)
    successor.process_records()
    successor.assignment.revoke_partitions()
    listener = RecordingListener()
    with open_kafka_runtime(
        db, single_pipeline.settings, single_pipeline.address, [listener]
    ) as runtime:
        record_all_results(single_pipeline, runtime, db)
        listener.results.clear()
        stale_worker.process_records(stop_index=1)
        stale_worker.assignment.revoke_partitions()
        record_all_results(single_pipeline, runtime, db)
    assert listener.results == []
    assert load_results(db) == compute_embedded_results(events, tmp_path)


def test_checkpoint_deletes_old_blobs_and_skips_unchanged_communities(
    single_pipeline, create_worker
):
    worker = create_worker(single_pipeline)
    publish_batches(single_pipeline, [make_event(0, community="quiet")])
    for number in range(3):
        publish_batches(single_pipeline, [make_event(number, community="busy")])
        worker.process_records()
        worker.run_checkpoint()
    subjects = [key.split(b"/")[0] for key in read_live_chunks(single_pipeline)]
    assert len(subjects) == len(set(subjects)) == 3
    written_records = [
        record
        for record in single_pipeline.read_records(single_pipeline.topics.snapshots)
        if record.value
    ]
    assert len(written_records) == 4 + 3 + 1  # manifests, the busy community and the quiet one


def test_assign_partitions_restores_snapshot_larger_than_one_record(single_pipeline, create_worker):
    rng = random.Random(0)
    events = [make_event(rng.getrandbits(3_000), offset_s=second) for second in range(4_000)]
    publish_batches(single_pipeline, events)
    first_worker = create_worker(single_pipeline)
    first_worker.process_records()
    first_worker.assignment.revoke_partitions()
    sizes = [
        len(record.value or b"")
        for record in single_pipeline.read_records(single_pipeline.topics.snapshots)
    ]
    assert sum(sizes) > single_pipeline.topics.snapshots.max_record_bytes

    result_count = len(single_pipeline.read_records(single_pipeline.topics.results))
    publish_batches(single_pipeline, events[:1])
    create_worker(single_pipeline).process_records()
    assert len(single_pipeline.read_records(single_pipeline.topics.results)) == result_count


def test_assign_partitions_replays_log_after_damaged_checkpoint(
    single_pipeline, create_worker, caplog
):
    publish_batches(single_pipeline, [make_event(1)])
    worker = create_worker(single_pipeline)
    worker.process_records()
    worker.assignment.revoke_partitions()
    (key,) = [key for key in read_live_chunks(single_pipeline) if not key.startswith(b"manifest")]
    single_pipeline.create_producer().send(
        single_pipeline.topics.snapshots.name, b"noise", key
    ).get()
    assert create_worker(single_pipeline).assignment.get_next_offsets() == {0: 0}
    assert "incomplete" in caplog.text


def test_process_range_refuses_range_after_gap(single_pipeline, create_worker):
    publish_batches(single_pipeline, [make_event(1)], [make_event(2)])
    worker = create_worker(single_pipeline)
    later_records = single_pipeline.read_records(single_pipeline.topics.events)[1:]
    assert not worker.assignment.process_range(RecordRange(0, range(1, 2), later_records))
    assert worker.assignment.get_next_offsets() == {0: 0}


def test_assign_partitions_rejects_deleted_offsets_unless_accept_gaps(
    single_pipeline, create_worker, db, caplog
):
    publish_batches(
        single_pipeline,
        [make_event(1)],
        [make_event(2)],
        [make_event(1), make_event(3, "moss", reply_to="1")],
    )
    worker = create_worker(single_pipeline)
    worker.process_records(stop_index=1)
    worker.assignment.revoke_partitions()
    single_pipeline.delete_records(single_pipeline.topics.events, 0, before=2)
    with pytest.raises(UserError, match=r"Offsets 1 to 1 of \S+ partition 0 were deleted"):
        create_worker(single_pipeline)

    create_worker(single_pipeline, accept_gaps=True).process_records()
    assert "Skipping them" in caplog.text
    post_ids = [
        line["id"]
        for line in single_pipeline.read_json_lines(single_pipeline.topics.results)
        if line["type"] == "post"
    ]
    assert post_ids == ["1", "3"]  # the restored state deduplicates post 1


def test_assign_partitions_detects_changed_count_on_new_partition(single_pipeline, create_worker):
    create_worker(single_pipeline).assignment.revoke_partitions()
    for topic in single_pipeline.topics:
        single_pipeline.add_partitions(topic, 2)
    with pytest.raises(UserError, match="has 2 partitions, but the workers' state has 1"):
        create_worker(single_pipeline, partitions=[1])


def test_assign_partitions_detects_recreated_events_topic(single_pipeline, create_worker):
    create_worker(single_pipeline).assignment.revoke_partitions()
    with closing(single_pipeline.cluster.create_admin_client()) as admin:
        admin.delete_topics([single_pipeline.topics.events.name])
        wait_until(lambda: single_pipeline.topics.events.name not in admin.list_topics())
    with pytest.raises(UserError, match="was recreated"):
        create_worker(single_pipeline)


def test_process_range_forwards_misrouted_event_near_record_size_limit(pipeline, create_worker, db):
    topic = pipeline.topics.events
    community = find_community_in_partition(topic, 1)
    large_event = make_event_of_size(1, topic.max_record_bytes - 200, community=community)
    pipeline.create_producer().send(topic.name, encode_event(large_event), partition=0).get()
    worker = create_worker(pipeline, partitions=[0, 1])
    worker.process_records(0)
    worker.process_records(1)
    assert [post.event for post in record_and_load_results(pipeline, db)["posts"]] == [large_event]


def test_process_range_rejects_invalid_line_once_and_keeps_adjacent_events(
    single_pipeline, create_worker, db
):
    record = encode_events([make_event(1)]) + b"\xff not json\n\n" + encode_events([make_event(2)])
    single_pipeline.create_producer().send(single_pipeline.topics.events.name, record).get()
    for worker in [create_worker(single_pipeline), create_worker(single_pipeline)]:
        worker.process_records()
    listener = RecordingListener()
    assert [
        post.id for post in record_and_load_results(single_pipeline, db, [listener])["posts"]
    ] == ["1", "2"]
    (line,) = listener.rejected_lines
    assert str(line).startswith(f"{single_pipeline.topics.events.name}/0@0:2: ")
    assert line.line == r"\xff not json"
    assert count_rejected_lines(db) == 1


def test_forget_removes_user_from_snapshots_immediately_and_permanently(
    single_pipeline, create_worker, db
):
    """A stale worker then sends an old snapshot and old views, and the recorder restarts."""
    publish_batches(single_pipeline, [make_event(1, "wren"), make_event(2, "moss")])
    stale_worker, worker = create_worker(single_pipeline), create_worker(single_pipeline)
    worker.process_records()
    worker.run_checkpoint()
    assert b"wren" in read_live_snapshots(single_pipeline)
    publish_batches(single_pipeline, [make_event(3, "wren", None, room="", kind="forget")])
    worker.process_records()
    worker.wait_for_checkpoint()
    assert b"wren" not in read_live_snapshots(single_pipeline)

    record_and_load_results(single_pipeline, db)
    stale_worker.process_records(stop_index=1)
    stale_worker.assignment.revoke_partitions()
    assert b"wren" in read_live_snapshots(single_pipeline)
    assert "wren" not in str(record_and_load_results(single_pipeline, db)["views"])
    create_worker(single_pipeline).wait_for_checkpoint()
    assert b"wren" not in read_live_snapshots(single_pipeline)


def test_snapshot_age_grows_until_checkpoint(single_pipeline, create_worker):
    publish_batches(single_pipeline, [make_event(1)])
    worker = create_worker(single_pipeline)
    worker.process_records()
    worker.now_s += 7
    assert worker.assignment.get_snapshot_ages_s() == {0: 7}
    worker.run_checkpoint()
    worker.assignment.run_due_tasks()
    assert worker.assignment.get_snapshot_ages_s() == {0: 0}


def test_process_range_accepts_forget_only_from_command_queue(single_pipeline, create_worker, db):
    forget = make_event(1, "wren", None, room="", kind="forget")
    single_pipeline.create_producer().send(
        single_pipeline.topics.events.name, encode_event(forget)
    ).get()
    command_queue.enqueue_event(db, make_event(2, "moss", None, room="", kind="forget"))
    record_and_load_results(single_pipeline, db)
    create_worker(single_pipeline).process_records()
    accepted_lines = [
        line
        for line in single_pipeline.read_json_lines(single_pipeline.topics.results)
        if line["type"] == "event"
    ]
    assert [line["event"]["user"] for line in accepted_lines] == ["moss"]
    assert (
        "only the operator"
        in single_pipeline.read_json_lines(single_pipeline.topics.rejected)[0]["cause"]
    )


def test_assign_partitions_starts_first_worker_at_oldest_retained_event(
    single_pipeline, create_worker
):
    publish_batches(single_pipeline, [make_event(1)], [make_event(2)])
    single_pipeline.delete_records(single_pipeline.topics.events, 0, before=1)
    assert create_worker(single_pipeline).assignment.get_next_offsets() == {0: 1}


def test_assign_partitions_reports_lost_checkpoint_with_deleted_events(
    single_pipeline, create_worker
):
    publish_batches(single_pipeline, [make_event(1)], [make_event(2)])
    worker = create_worker(single_pipeline)
    worker.process_records()
    worker.assignment.revoke_partitions()
    producer = single_pipeline.create_producer()
    for key in read_live_chunks(single_pipeline):
        producer.send(single_pipeline.topics.snapshots.name, None, key).get()
    single_pipeline.delete_records(single_pipeline.topics.events, 0, before=1)
    with pytest.raises(UserError, match="deleted before they were read"):
        create_worker(single_pipeline)


def test_eviction_does_not_change_results(single_pipeline, create_worker, db, tmp_path):
    """Communities reopen from memory, from a checkpoint, and from a previous worker's."""
    limits = CheckpointLimits(max_open_communities=2)
    events = simulate_chat(["ash", "elm", "oak", "yew", "fir", "box"], 60)
    random.Random(0).shuffle(events)
    publish_batches(
        single_pipeline, *(events[start : start + 60] for start in range(0, len(events), 60))
    )
    record_count = len(single_pipeline.read_records(single_pipeline.topics.events))
    for stop_offsets in (3, 11, 14), (20, record_count):
        worker = create_worker(single_pipeline, limits=limits)
        for stop_offset in stop_offsets:
            worker.process_records(stop_index=stop_offset)
            assert len(worker.assignment._monitors[0]._monitor.communities) == 2
        worker.assignment.revoke_partitions()
    assert record_and_load_results(single_pipeline, db) == compute_embedded_results(
        events, tmp_path
    )


def test_process_range_restores_partition_when_evicted_snapshot_is_missing(
    single_pipeline, create_worker
):
    limits = CheckpointLimits(max_open_communities=1)
    publish_batches(
        single_pipeline, [make_event(1, community="ash")], [make_event(1, community="elm")]
    )
    stale_worker = create_worker(single_pipeline, limits=limits)
    stale_worker.process_records()
    stale_worker.run_checkpoint()
    snapshots = single_pipeline.topics.snapshots
    replaced_record_count = len(single_pipeline.read_records(snapshots))
    publish_batches(
        single_pipeline, [make_event(2, community="ash")], [make_event(2, community="elm")]
    )
    successor = create_worker(single_pipeline, limits=limits)
    successor.process_records()
    successor.assignment.revoke_partitions()
    # Compaction has this effect, but a broker refuses to delete records of a compacted topic.
    single_pipeline.set_cleanup_policy(snapshots, "delete")
    single_pipeline.delete_records(snapshots, 0, before=replaced_record_count)
    single_pipeline.set_cleanup_policy(snapshots, "compact")

    records = single_pipeline.read_records(single_pipeline.topics.events)
    assert not stale_worker.assignment.process_range(RecordRange(0, range(3), records[:3]))
    assert stale_worker.assignment.get_next_offsets() == {0: 4}


@pytest.mark.parametrize("is_forwarded", [False, True])
def test_replayed_alert_is_delivered_only_after_live_event(
    pipeline, create_worker, db, is_forwarded
):
    topic = pipeline.topics.events
    community = find_community_in_partition(topic, 1)
    flood = [
        make_event(index, text=f"post {index}", offset_s=index / 2, community=community)
        for index in range(21)
    ]
    if is_forwarded:
        lines, headers = encode_events(flood[:-1]), [(REPLAY_HEADER, b"")]
        pipeline.create_producer().send(topic.name, lines, headers=headers, partition=0).get()
        create_worker(pipeline).process_records()
    else:
        publish_batches(pipeline, flood[:-1], is_replay=True)
    with subscribe_destinations(db, {"hook": Destination("webhook", url_env="UNUSED")}, None):
        create_worker(pipeline, partitions=[1]).process_records(1)
        assert "flood" in {alert.kind for alert in record_and_load_results(pipeline, db)["alerts"]}
        assert list_delivery_statuses(db) == []

        # This worker reprocesses the replayed events, in one range with the live ones.
        publish_batches(pipeline, [make_event("other", "moss", offset_s=10, community=community)])
        create_worker(pipeline, partitions=[1]).process_records(1)
        record_and_load_results(pipeline, db)
        assert list_delivery_statuses(db) == []

        publish_batches(pipeline, flood[-1:])
        create_worker(pipeline, partitions=[1]).process_records(1)
        record_and_load_results(pipeline, db)
    pending_rows = db.execute("SELECT alert ->> 'kind' FROM deliveries JOIN alerts USING (id)")
    assert ("flood",) in pending_rows.fetchall()
