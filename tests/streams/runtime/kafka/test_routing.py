import json
import random
from typing import NamedTuple

import msgspec
import pytest

from models.core.events import encode_event
from streams.core.batching import MAX_BATCH_BYTES
from streams.runtime.kafka.routing import EventRouter
from streams.runtime.kafka.topics import FORWARDED_HEADER, KafkaTopic
from tests.streams.runtime.kafka.samples import find_community_in_partition
from tests.support.events import make_event

TOPIC = KafkaTopic("hubbub.events", "0123456789", 2, 2**20)
LOCAL_COMMUNITY, REMOTE_COMMUNITY = (
    find_community_in_partition(TOPIC, 0),
    find_community_in_partition(TOPIC, 1),
)
FORWARDED_HEADERS = ((FORWARDED_HEADER, b""),)


class FakeRecord(NamedTuple):
    offset: int
    value: bytes | None
    headers: tuple = ()


def route_records(*records):
    return EventRouter(TOPIC, 0, {}).route_records(records, max_batch_communities=2)


def list_events(routed):
    return [routed_event for batch in routed.batches for routed_event in batch.events]


def test_router_accepts_each_forwarded_event_once_across_replays():
    misrouted_line = (
        encode_event(msgspec.structs.replace(make_event(1, community=REMOTE_COMMUNITY), id=""))
        + b"\n"
    )
    log = [FakeRecord(offset, misrouted_line * 3) for offset in range(40)]
    rng, forwarded_values, highest_offset = random.Random(0), [], 0
    while highest_offset < len(log):
        start = rng.randint(0, highest_offset)
        end = start + rng.randint(1, 15)
        forwarded_values.append(b"".join(route_records(*log[start:end]).misrouted_lines[1]))
        highest_offset = max(highest_offset, end)
    records = [
        FakeRecord(offset, value, FORWARDED_HEADERS)
        for offset, value in enumerate(forwarded_values)
    ]
    routed = EventRouter(TOPIC, 1, {}).route_records(records, 1)
    assert [routed_event.id for routed_event in list_events(routed)] == [
        f"@01234567-0-{offset}-{line}" for offset in range(40) for line in (1, 2, 3)
    ]


@pytest.mark.parametrize(("indent", "line_ending"), [(None, ""), (None, "\r\n"), (2, "\n")])
def test_router_decodes_json_styles_of_other_producers(indent, line_ending):
    expected = make_event(1, text="one\u2028two\x85", community=LOCAL_COMMUNITY)
    text = json.dumps(json.loads(encode_event(expected)), indent=indent, ensure_ascii=False)
    routed = route_records(
        FakeRecord(0, None), FakeRecord(1, b""), FakeRecord(2, (text + line_ending).encode())
    )
    assert (list_events(routed), routed.rejected_lines) == ([expected], [])


@pytest.mark.parametrize("origin", [None, "here", [2, 0, 1], [1, 2**64, 1]])
def test_router_rejects_forwarded_line_with_invalid_origin(origin):
    line = json.dumps(
        json.loads(encode_event(make_event(1, community=LOCAL_COMMUNITY))) | {"origin": origin}
    )
    routed = route_records(FakeRecord(0, line.encode(), FORWARDED_HEADERS))
    assert (len(list_events(routed)), len(routed.rejected_lines)) == (0, 1)


def test_router_splits_large_record_into_batches_by_bytes():
    batch_length = MAX_BATCH_BYTES // 199_200
    events = [
        make_event(index, text="a" * 199_000, community=LOCAL_COMMUNITY)
        for index in range(3 * batch_length)
    ]
    routed = route_records(FakeRecord(0, b"\n".join(map(encode_event, events))))
    assert list_events(routed) == events
    assert [len(batch.events) for batch in routed.batches] == [batch_length] * 3
