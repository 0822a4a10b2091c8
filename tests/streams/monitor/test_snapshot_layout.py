"""Pins the stored keys, positions and dtypes of each snapshot section to its version.

After raising a section's version and adding its migration, record the new layout with
`python -m tests.streams.monitor.test_snapshot_layout`.
"""

import json
from pathlib import Path

import msgspec
import numpy as np
import pytest

from models.core.redactions import REDACTIONS_SECTION
from models.core.state import (
    SectionFormat,
    UnsupportedVersionError,
    decode_array,
    encode_array,
    encode_state,
)
from streams.monitor.community import Community
from streams.monitor.deduplication import DEDUPLICATION_SECTION
from tests.support.event_stream import SETTINGS, make_anomalous_stream

LAYOUT_PATH = Path(__file__).with_name("snapshot_layout.json")


def collect_layout(value, path, layout):
    """Add the stored form of each struct, named tuple and array under `value` to `layout`."""
    match value:
        case msgspec.Struct():
            keys = value.__struct_encode_fields__
            layout[path] = " ".join(keys if value.__struct_config__.array_like else sorted(keys))
            children = zip(keys, msgspec.structs.astuple(value), strict=True)
        case tuple() if hasattr(value, "_fields"):
            layout[path] = " ".join(value._fields)
            children = value._asdict().items()
        case np.ndarray():
            layout[path] = str(np.lib.format.dtype_to_descr(value.dtype))
            children = ()
        case dict():
            children = (("*", child) for child in value.values())
        case list() | tuple():
            children = (("*", child) for child in value)
        case _:
            children = ()
    for key, child in children:
        collect_layout(child, f"{path}.{key}", layout)


def compute_layout():
    community = Community("chat", SETTINGS)
    community.process_events(
        [event for event in make_anomalous_stream(0) if event.kind != "forget"]
    )
    restored = Community("chat", SETTINGS, community.create_snapshot())
    states = [(model.section, model.state) for model in restored._models]
    states += (
        (DEDUPLICATION_SECTION, restored._deduplication),
        (REDACTIONS_SECTION, restored.redactions),
    )
    layout = {}
    for section, state in states:
        collect_layout(state, f"{section.name}@{section.version}", layout)
    return layout


def test_layout_changes_only_with_section_version():
    assert compute_layout() == json.loads(LAYOUT_PATH.read_text("utf-8"))


def test_migrate_state_applies_each_step_in_order():
    section = SectionFormat(
        "counts", 3, {1: lambda state: [*state, 2], 2: lambda state: [*state, 3]}
    )
    assert msgspec.msgpack.decode(section.migrate_state(encode_state([1]), 1)) == [1, 2, 3]


@pytest.mark.parametrize("stored_version", [1, 4])
def test_migrate_state_refuses_version_without_migration(stored_version):
    with pytest.raises(UnsupportedVersionError, match=f"version {stored_version}, expected 3"):
        SectionFormat("counts", 3, {2: list}).migrate_state(encode_state([]), stored_version)


def test_encode_array_zeroes_record_padding():
    dtype = np.dtype([("flag", "?"), ("count", "i8")], align=True)
    records = np.frombuffer(b"\1secret!" + (7).to_bytes(8, "little"), dtype)
    assert b"secret" not in encode_array(records)
    assert decode_array(encode_array(records)).tolist() == [(True, 7)]


if __name__ == "__main__":
    LAYOUT_PATH.write_text(json.dumps(compute_layout(), indent=1, sort_keys=True) + "\n", "utf-8")
