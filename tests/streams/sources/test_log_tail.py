import gzip
import os
import shutil
from datetime import UTC, datetime

import pytest

from models.core.events import encode_events
from streams.readers.logs import MergedLogs
from streams.readers.options import ReadOptions
from streams.sources.log_tail import LogTailSource
from streams.store.database import open_store_exclusive
from tests.support.events import make_event
from tests.support.processes import wait_until

HEADER = "--- Log opened Mon Mar 02 10:00:00 2026\n"


@pytest.fixture
def log_path(tmp_path):
    (tmp_path / "logs").mkdir()
    path = tmp_path / "logs" / "#tea.log"
    path.write_text(HEADER + format_log_line("one"))
    return path


@pytest.fixture
def tail_logs(tmp_path, run_source):
    with open_store_exclusive(tmp_path / "data"):
        yield lambda path: run_source(LogTailSource(path, ReadOptions(), tmp_path / "data"))


@pytest.fixture
def expect_posts(ingest_queue):
    def wait_for_posts(*expected_texts):
        wait_until(lambda: len(ingest_queue.list_post_texts()) >= len(expected_texts), 20)
        assert ingest_queue.list_post_texts() == list(expected_texts)

    return wait_for_posts


def format_log_line(text):
    return f"10:01 < wren> {text}\n"


def append_to_file(path, text):
    with path.open("ab") as file:
        file.write(text if isinstance(text, bytes) else text.encode())


def rotate_by_rename(log_path, suffix=".1"):
    log_path.rename(f"{log_path}{suffix}")


def rotate_by_copytruncate(log_path, suffix=".1"):
    shutil.copy(log_path, f"{log_path}{suffix}")
    os.truncate(log_path, 0)


def test_log_tail_reads_line_only_when_complete(log_path, tail_logs, expect_posts):
    line = format_log_line("café").encode()
    append_to_file(log_path, line[:-2])
    with tail_logs(log_path):
        expect_posts("one")
        append_to_file(log_path, line[-2:])
        expect_posts("one", "café")


def test_log_tail_restart_repeats_no_events_and_matches_replay_ids(
    log_path, tail_logs, expect_posts, ingest_queue
):
    with tail_logs(log_path):
        expect_posts("one")
    append_to_file(log_path, format_log_line("one") + format_log_line("two"))
    with tail_logs(log_path):
        expect_posts("one", "one", "two")
    assert ingest_queue.events == list(MergedLogs([log_path], ReadOptions(), print))


@pytest.mark.parametrize("rotate", [rotate_by_rename, rotate_by_copytruncate])
@pytest.mark.parametrize("tails_directory", [False, True])
def test_log_tail_rotation_loses_and_repeats_no_events(
    log_path, tail_logs, expect_posts, ingest_queue, rotate, tails_directory
):
    path = log_path.parent if tails_directory else log_path
    with tail_logs(path):
        expect_posts("one")
        rotate(log_path)
        append_to_file(log_path, HEADER + format_log_line("two"))
        expect_posts("one", "two")
    for index, text in enumerate(["three", "four"]):
        append_to_file(log_path, format_log_line(text))
        os.utime(log_path, (2e9 + index, 2e9 + index))
        rotate(log_path, f".{index + 2}")
        append_to_file(log_path, HEADER.replace("10:00:00", f"10:00:1{index}"))
    (log_path.parent / "#tea.log.9.gz").write_bytes(
        gzip.compress((HEADER + format_log_line("one")).encode())
    )
    with tail_logs(path):
        expect_posts("one", "two", "three", "four")
        append_to_file(log_path, format_log_line("five"))
        expect_posts("one", "two", "three", "four", "five")
    assert {tailed_event.room for tailed_event in ingest_queue.events} == {"#tea"}


def test_log_tail_reads_new_logs_in_directory_and_skips_other_files(
    log_path, tail_logs, expect_posts, ingest_queue
):
    (log_path.parent / "README").write_text("These are our logs.\n")
    with tail_logs(log_path.parent) as health:
        expect_posts("one")
        (log_path.parent / "#coffee.log").write_text(format_log_line("undated"))
        expect_posts("one", "undated")
        (log_path.parent / "bot.jsonl").write_bytes(
            encode_events([make_event(1, text="json")]) + b"{\n"
        )
        expect_posts("one", "undated", "json")
    assert ingest_queue.events[1].ts.date() == datetime.now(UTC).date()
    assert (health.connected, health.rejected, ingest_queue.rejected[0].line_number) == (True, 1, 2)


def test_log_tail_reports_unreadable_or_missing_log_as_unhealthy(log_path, tail_logs):
    log_path.write_text(format_log_line("no date anywhere"))
    with tail_logs(log_path) as health:
        wait_until(lambda: "date" in health.problem, 20)
        log_path.unlink()
        wait_until(lambda: health.problem == "the path no longer exists", 20)
        assert not health.connected


def test_log_tail_decodes_text_like_replay(log_path, tail_logs, expect_posts, ingest_queue):
    append_to_file(
        log_path, format_log_line("l’été").encode("cp1252") + format_log_line("naïve").encode()
    )
    with tail_logs(log_path):
        expect_posts("one", "l’été", "naïve")
    assert ingest_queue.events == list(MergedLogs([log_path], ReadOptions(), print))
