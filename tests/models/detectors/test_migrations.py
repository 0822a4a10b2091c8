"""The released `detectors` and `rules` sections restore with all their content."""

import gzip
import sqlite3
from contextlib import closing
from pathlib import Path

import cramjam
import msgspec
import pytest

from models.batch import NO_TOPIC
from models.core.state import decode_array, decode_state, encode_state
from models.detectors.model import DetectorModel, DetectorState
from models.detectors.rules import RuleModel, RuleState
from models.features.accounts import hash_name

RELEASED_STORE = min((Path(__file__).parents[2] / "streams/store/releases").iterdir())


@pytest.fixture(params=["default", "forum"])
def sections(request, tmp_path):
    """The version and encoded state of each section in a community's released snapshot."""
    path = tmp_path / "store.sqlite"
    path.write_bytes(gzip.decompress(RELEASED_STORE.read_bytes()))
    with closing(sqlite3.connect(path)) as db:
        query = "SELECT snapshot FROM snapshots WHERE community = ?"
        (snapshot,) = db.execute(query, (request.param,)).fetchone()
    return msgspec.msgpack.decode(bytes(cramjam.snappy.decompress_raw(snapshot))[4:])


def migrate_section(sections, section_format, state_type):
    """Return the section's released content and its migrated state."""
    version, encoded_state = sections[section_format.name]
    state = decode_state(section_format.migrate_state(encoded_state, version), state_type)
    return msgspec.msgpack.decode(encoded_state), state


def to_untyped(value):
    return msgspec.msgpack.decode(encode_state(value))


def test_migration_keeps_accounts_texts_and_incidents(sections):
    released, state = migrate_section(sections, DetectorModel.section, DetectorState)
    expected = released["accounts"]["idle"] | released["accounts"]["active"]
    accounts, actual = state.shared.features.accounts, {}
    for user in accounts.slots:
        slot = accounts.find_slot(user)
        fields = ["reputation", "reputation_updated_s", "is_trusted", "novel_post_count"]
        posts = accounts.list_recent_posts(slot)
        actual[user] = [
            *accounts.records[fields].item(slot),
            *to_untyped(state.shared.incidents_by_user.get(user, ("", ()))),
            [time_s for time_s, _ in posts],
            [text_hash for _, text_hash in posts],
            to_untyped(state.registry.mention_spam.recent_mentions.get(user, ())),
        ]

    assert expected and actual == expected
    assert to_untyped(state.shared.incidents) == released["incidents"]
    assert to_untyped(state.registry.watch) == released["watch"]
    expected_ring = decode_array(released["texts"]["ring"])
    assert state.shared.features.text_index.ring.tobytes() == expected_ring.tobytes()


def test_migration_keeps_rooms(sections):
    released, state = migrate_section(sections, DetectorModel.section, DetectorState)
    rooms, samples = state.shared.rooms, state.shared.sample_pool.samples

    assert list(rooms.histories) == list(released["rooms"])
    for name, expected in released["rooms"].items():
        slot, first_s, member_list_s, by_bucket, *rest = to_untyped(rooms.histories[name])
        counters = {key: rooms.counters[key][slot].tolist() for key in rooms.counters.dtype.names}
        post_count, text_count = counters["post_count"], counters["text_count"]
        texts = list(zip(counters["text_hashes"], counters["author_hashes"], strict=True))
        assert [first_s, member_list_s] == expected[:2]
        assert [to_untyped(samples[n]) for n in counters["event_numbers"][:post_count]] == expected[
            2
        ]
        assert counters["topics"][:post_count] == [
            NO_TOPIC if t is None else t for t in expected[4]
        ]
        assert texts[:text_count] == [(key, hash_name(user)) for key, user in expected[5].items()]
        assert counters["posts_by_reputation"] == expected[6]
        assert [counters["duplicate_count"], counters["mention_count"]] == expected[7:9]
        assert [by_bucket, counters["baseline_bucket"]] == expected[9:11]
        assert counters["baseline_posts"] == max(expected[11], expected[12] or 0)
        topics = list(zip(counters["baseline_topics"], counters["posts_by_topic"], strict=True))
        assert dict(topics[: counters["topic_count"]]) == expected[13]
        assert rest == expected[14:]


def test_migration_keeps_duplicate_groups(sections):
    released, state = migrate_section(sections, DetectorModel.section, DetectorState)
    detector, samples = state.registry.spam_wave, state.shared.sample_pool.samples
    groups, actual = detector.groups, {"originals": {}, "trails": {}}
    for index, group in enumerate(groups.groups[: groups.sizes[0]]):
        posts = {}
        for member in groups.members[groups.list_members(index)]:
            sample = to_untyped(samples[member["event_number"]])
            prefix = sample["user"].rstrip("0123456789") if member["prefix_hash"] else ""
            time_s, reputation, is_novel = member[["time_s", "reputation", "is_novel"]].item()
            posts[sample["user"]] = [sample, time_s, reputation, prefix, is_novel]
        fingerprint = int(group["fingerprint"])
        if group["is_original"]:
            (actual["originals"][fingerprint],) = posts.values()
        else:
            wave_id = detector.wave_ids.get(fingerprint, "")
            actual["trails"][fingerprint] = [posts, group["regular_post_count"], wave_id]

    assert actual | {"voices": detector.shared_prefixes} == released["waves"]


def test_migration_drops_only_text_index_of_rules(sections):
    released, state = migrate_section(sections, RuleModel.section, RuleState)
    if released["probation"]:
        del released["probation"]["texts"]

    assert to_untyped(state) == released
