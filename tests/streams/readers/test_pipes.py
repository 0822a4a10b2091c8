import gzip
import os
import subprocess
from pathlib import Path

import pytest

from streams.readers.logs import MergedLogs
from streams.readers.options import ReadOptions
from tests.support.log_samples import (
    TIME_TAG,
    build_file,
    make_event_line,
)


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_piped_file_reads_first_line_longer_than_head(reader, compress):
    texts = ["茶" * 140_000, "short"]
    path = reader.write_file("log", compress(build_file("events", texts).encode()))
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as writer:
        events = reader.read_paths(Path(f"/dev/fd/{writer.stdout.fileno()}"))
    assert [event.text for event in events] == texts


@pytest.mark.parametrize(
    "valid_line",
    [make_event_line(), "2026-03-02 10:00 <wren> hi\n", f"{TIME_TAG} :wren JOIN #tea\n"],
)
def test_piped_file_yields_each_line_on_arrival(valid_line):
    read_fd, write_fd = os.pipe()
    with os.fdopen(read_fd), os.fdopen(write_fd, "wb", buffering=0) as writer:
        writer.write(valid_line.encode())
        events = iter(MergedLogs([Path(f"/dev/fd/{read_fd}")], ReadOptions(), print))
        assert next(events).user == "wren"
        writer.write(valid_line.replace("wren", "fern").encode())
        assert any(event.user == "fern" for event in events)
