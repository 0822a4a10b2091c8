import json

import pytest

from streams.readers.logs import MergedLogs
from streams.readers.options import ReadOptions


class ReaderHarness:
    """Writes files to `directory` and reads their events, collecting the rejected lines."""

    def __init__(self, directory):
        self.directory = directory
        self.rejected = []

    def write_file(self, name, content):
        """Write `content` to `name`, as JSON unless it is text or bytes, and return the path."""
        if not isinstance(content, str | bytes):
            content = json.dumps(content, indent=1)
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def read_paths(self, *paths, **options):
        self.rejected = []
        return list(MergedLogs(paths, ReadOptions(**options), self.rejected.append))

    def read_content(self, name, content, *, rejected_count=0, **options):
        """Write and read one file, and assert that `rejected_count` lines are rejected."""
        events = self.read_paths(self.write_file(name, content), **options)
        assert len(self.rejected) == rejected_count, self.rejected
        return events


@pytest.fixture
def reader(tmp_path):
    return ReaderHarness(tmp_path)
