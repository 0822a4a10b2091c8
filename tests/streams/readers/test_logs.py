import gzip
import lzma
import random
import resource
import tarfile
from datetime import timedelta
from pathlib import Path

import pytest

from streams.core.errors import UserError
from streams.readers.logs import MergedLogs
from streams.readers.options import ReadOptions
from tests.support.log_samples import (
    DOCUMENT_FORMATS,
    LINE_FORMATS,
    MARCH_2,
    build_file,
    make_event_line,
)


def test_merged_logs_report_each_invalid_line_once(reader):
    content = (
        "{broken\n"
        + make_event_line()
        + make_event_line(user=None)
        + make_event_line(kind="forget")
        + make_event_line(1)
    )
    for index in range(20):
        reader.write_file(f"logs/{index}.jsonl", content)
    assert len(reader.read_paths(reader.directory / "logs")) == 40
    assert (
        sorted(rejected.line_number for rejected in reader.rejected)
        == [1] * 20 + [3] * 20 + [4] * 20
    )
    assert reader.rejected[0].line == "{broken"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("Dear diary\n", "no format"),
        (bytes(range(256)), "no format"),
        (lzma.compress(make_event_line().encode()), "Extract"),
        (tarfile.TarInfo("#tea.log").tobuf() + b"\n2026-03-02 10:00 <wren> hi\n", "Extract"),
        (make_event_line(kind="forget"), "forget"),
        (make_event_line(ts="soon"), "soon"),
        ("--- Log opened Mon Mar 02 10:00:00 2026\n", "no events"),
        (b"\x1f\x8b\x08broken", "damaged"),
    ],
)
def test_merged_logs_constructor_raises_for_unreadable_file(reader, content, cause):
    with pytest.raises(UserError, match=cause):
        MergedLogs([reader.write_file("log", content)], ReadOptions(), print)


def test_merged_logs_interleave_by_time_and_preserve_file_order(reader):
    first = reader.write_file("a", make_event_line(0) + make_event_line(5) + make_event_line(4))
    second = reader.write_file(
        "b", make_event_line(3, user="moss") + make_event_line(9, user="moss")
    )
    assert [post.ts.second for post in reader.read_paths(second, first)] == [0, 3, 5, 4, 9]


def test_merged_logs_read_more_files_than_descriptor_limit(reader, caplog):
    days = [MARCH_2 + timedelta(index) for index in range(150)]
    for index, day in enumerate(days):
        reader.write_file(f"logs/#tea/{day}.log", "10:00 <wren> hi\n")
        reader.write_file(
            f"logs/#room{index}.log", "2026-01-01 10:00 <a> x\n2027-01-01 10:00 <a> y\n"
        )
    reader.write_file("logs/#tea/2020-01-01.log", "10:00 -!- Topic for #tea: leaves\n")
    reader.write_file("logs/README", "Our logs")
    file_limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    highest_fd = max(int(path.name) for path in Path("/dev/fd").iterdir())
    resource.setrlimit(resource.RLIMIT_NOFILE, (highest_fd + 60, file_limits[1]))
    try:
        logs = MergedLogs([reader.directory / "logs"], ReadOptions(), print)
        initial_progress, events = logs.get_progress(), list(logs)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, file_limits)
    assert [(post.room, post.ts.date()) for post in events[150:-150]] == [
        ("#tea", day) for day in days
    ]
    assert (initial_progress, logs.get_progress()) == (0, 1)
    assert len(caplog.messages) == 1
    assert "README" in caplog.text


def test_merged_logs_equal_stable_sort_of_files(reader):
    rng = random.Random(0)
    starts = [rng.randrange(300) for _ in range(40)]
    logs = [
        sorted(start + rng.randrange(30) for _ in range(rng.choice([1, 5, 64, 90])))
        for start in starts
    ]
    paths = [
        reader.write_file(
            str(index), "".join(make_event_line(second, user=str(index)) for second in seconds)
        )
        for index, seconds in enumerate(logs)
    ]
    concatenated = [post for path in paths for post in reader.read_paths(path)]
    assert reader.read_paths(*paths) == sorted(concatenated, key=lambda post: post.ts)


def test_merged_logs_report_truncation_of_buffered_short_log(reader):
    compressed = gzip.compress(make_event_line().encode())
    for index in range(20):
        reader.write_file(
            f"logs/{index}.gz", gzip.compress((make_event_line() * 3).encode()) + compressed[:12]
        )
    assert len(reader.read_paths(reader.directory / "logs")) == 60
    assert ["truncated" in rejected.cause for rejected in reader.rejected] == [True] * 20


@pytest.mark.parametrize("name", LINE_FORMATS + DOCUMENT_FORMATS)
def test_merged_logs_replace_lone_surrogate_in_every_json_format(reader, name):
    events = reader.read_content("log", build_file(name, ["cut \ud83d", "whole 😀"]))
    assert [event.text for event in events] == ["cut \ufffd", "whole 😀"]
