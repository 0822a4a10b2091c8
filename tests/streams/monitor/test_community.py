import msgspec
import pytest

from models.core.processed_events import expand_results
from models.core.results import AcceptedEvent, Post
from streams.app.settings import Settings
from streams.core.errors import UserError
from streams.monitor.community import Community, CommunityLimits
from streams.monitor.snapshot import SnapshotSection, UnusableSnapshotError, encode_snapshot
from tests.support.events import make_event


def make_community(snapshot=None, **limits):
    return Community("default", Settings(), snapshot, CommunityLimits(**limits))


def decode_raw_sections(snapshot):
    return msgspec.msgpack.decode(snapshot[4:], type=dict[str, SnapshotSection])


def test_community_keeps_first_copy_of_event():
    results = expand_results(
        make_community().process_events(
            [
                make_event(1, text="first"),
                make_event(1, text="edited"),
                make_event(1, text="third", room="#coffee"),
            ]
        )
    )
    assert [result.event.text for result in results] == ["first", "third"]


def test_community_detects_duplicates_after_restore():
    community = make_community()
    community.process_events([make_event(1)])
    results = expand_results(
        make_community(community.create_snapshot()).process_events(
            [make_event(1), make_event(2, kind="join")]
        )
    )
    assert [type(result) for result in results] == [AcceptedEvent]


def test_community_detects_duplicates_within_two_generations_only():
    community = make_community(generation_events=10)
    community.process_events([make_event(number) for number in range(25)])
    results = expand_results(
        community.process_events([make_event(number) for number in (24, 15, 10, 9)])
    )
    assert [result.id for result in results if isinstance(result, Post)] == ["9"]


def test_community_evicts_least_recently_used_rooms():
    community = make_community(max_rooms=8)
    events = [
        make_event(number, room="#busy" if number % 2 else f"#idle-{number}")
        for number in range(100)
    ]

    results = expand_results(community.process_events(events))

    assert sum(isinstance(result, Post) for result in results) == 100
    rooms = {view.room for view in community.collect_stale_views() if hasattr(view, "room")}
    assert {"#busy", "#idle-98"} <= rooms
    assert len(rooms) <= 8
    assert b"#idle-10" not in decode_raw_sections(community.create_snapshot())["resolutions"].state


def test_restore_leaves_model_without_section_empty():
    community = make_community()
    community.process_events([make_event(1)])
    partial_snapshot = encode_snapshot(
        {"ledger": decode_raw_sections(community.create_snapshot())["ledger"]}
    )
    (post,) = expand_results(
        make_community(partial_snapshot).process_events(
            [make_event(1), make_event(2, "moss", "wren: good")]
        )
    )
    assert (post.id, post.parent) == ("2", None)


def test_restore_drops_section_of_removed_model():
    sections = decode_raw_sections(make_community().create_snapshot())
    restored = make_community(encode_snapshot(sections | {"removed": SnapshotSection(7, b"\x80")}))
    assert decode_raw_sections(restored.create_snapshot()) == sections


def test_restore_rejects_unknown_key_in_section():
    sections = decode_raw_sections(make_community().create_snapshot())
    sections["resolutions"].state = msgspec.msgpack.encode({"channels": {}})
    with pytest.raises(msgspec.ValidationError, match="channels"):
        make_community(encode_snapshot(sections))


def test_restore_rejects_newer_section_version():
    sections = decode_raw_sections(make_community().create_snapshot())
    sections["resolutions"].version += 1
    with pytest.raises(UserError, match="newer hubbub"):
        make_community(encode_snapshot(sections))


def test_restore_rejects_section_version_without_migration():
    sections = decode_raw_sections(make_community().create_snapshot())
    sections["ledger"].version = 1
    with pytest.raises(UnusableSnapshotError, match="older hubbub"):
        make_community(encode_snapshot(sections))


@pytest.mark.parametrize(
    "corrupt_snapshot",
    [lambda data: data[:-1], lambda data: data[:40] + b"?" + data[41:], lambda _: b""],
)
def test_restore_detects_corrupt_snapshot(corrupt_snapshot):
    with pytest.raises(UnusableSnapshotError):
        make_community(corrupt_snapshot(make_community().create_snapshot()))
