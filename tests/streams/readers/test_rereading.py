"""Rereading a log with other options adds no duplicate and restores no erased post."""

from datetime import date, timedelta
from zoneinfo import ZoneInfo

import pytest
from msgspec.structs import replace

from streams.app.settings import Settings
from streams.core.errors import Hint, UserError
from streams.readers.ids import ContentIdGenerator
from streams.readers.logs import MergedLogs
from streams.readers.options import ReadOptions
from streams.runtime.admin_events import make_admin_event
from streams.runtime.embedded import open_embedded_runtime
from streams.store.database import open_store_exclusive
from streams.store.posts import select_posts
from streams.store.stored_lines import StoredLines
from tests.support.log_samples import expect_hint

LOG = "[10:00] <José> un café?\n[10:00] <moss> déjà vu\n[10:01] <wren> the kettle is on\n"
BERLIN = ZoneInfo("Europe/Berlin")


class LogReplayer:
    def __init__(self, db, directory):
        self.db = db
        self.directory = directory

    def open_log(self, content, name="#tea-2026-03-02.log", **options):
        path = self.directory / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return MergedLogs([path], ReadOptions(**options), print)

    def replay_log(self, content, **options):
        stored = StoredLines(self.db, options.get("timezone", ReadOptions.timezone))
        self.submit_events(self.open_log(content, **options).read_events(stored))

    def submit_events(self, events):
        with open_embedded_runtime(self.db, Settings()) as runtime:
            runtime.submit(list(events))

    def forget_user(self, user):
        self.submit_events([make_admin_event("default", user, "forget", None)])

    def list_texts(self):
        return [post.event.text for post in select_posts(self.db, "ORDER BY seq")]


@pytest.fixture
def replayer(tmp_path):
    with open_store_exclusive(tmp_path / "data") as db:
        yield LogReplayer(db, tmp_path)


@pytest.mark.parametrize(
    ("file_encoding", "first_encoding"),
    [("cp1252", "utf-8"), ("cp1252", "cp1251"), ("utf-8", "cp1252")],
)
def test_reread_with_corrected_encoding_adds_only_new_lines(
    replayer, file_encoding, first_encoding
):
    replayer.replay_log(LOG.encode(file_encoding), encoding=first_encoding)
    replayer.forget_user("moss")
    first_texts = replayer.list_texts()

    appended_log = LOG + "[10:01] <José> olé\n"
    replayer.replay_log(appended_log.encode(file_encoding), encoding=file_encoding)

    assert replayer.list_texts() == [*first_texts, "olé"]


def test_reread_matches_line_with_invalid_byte(replayer):
    content = "[10:00] <wren> déjà vu, caf".encode() + b"\xe9 noir\n"
    replayer.replay_log(content, encoding="utf-8")
    replayer.replay_log(content)
    assert replayer.list_texts() == ["déjà vu, caf\ufffd noir"]


@pytest.mark.parametrize("first_log", [LOG, LOG.splitlines()[0]], ids=["whole", "first line"])
@pytest.mark.parametrize("is_timezone_recorded", [True, False])
def test_reread_with_corrected_timezone_raises(replayer, first_log, is_timezone_recorded):
    if is_timezone_recorded:
        replayer.replay_log(first_log)
        replayer.forget_user("José")
    else:
        replayer.submit_events(replayer.open_log(first_log))
    first_texts = replayer.list_texts()

    with expect_hint(Hint.ORIGINAL_TIME_OPTIONS, match="1 h later"):
        replayer.replay_log(LOG, timezone=BERLIN)

    assert replayer.list_texts() == first_texts


def test_reread_with_corrected_date_raises(replayer):
    replayer.replay_log(LOG, name="notes.txt", date=date(2026, 3, 2))
    with pytest.raises(UserError, match="720 h earlier"):
        replayer.replay_log(LOG, name="notes.txt", date=date(2026, 4, 1))


def test_reread_keeps_periodic_announcements_in_one_timezone(replayer):
    def make_log(hours):
        return "".join(f"[{hour:02}:00] <bell> notice {hour % 3}\n" for hour in hours)

    replayer.replay_log(make_log(range(24)))
    replayer.replay_log(make_log(range(24)), name="#tea-2026-03-03.log")

    assert len(replayer.list_texts()) == 48


@pytest.mark.parametrize("missing_bytes", [1, 2, 4, 8])
def test_reread_completes_partial_line(replayer, missing_bytes):
    full_log = (LOG + "[10:01] <fern> more thé\n").encode()
    replayer.replay_log(full_log[: -missing_bytes - 1])

    for _ in range(2):
        replayer.replay_log(full_log + b"[10:01] <fern> more\n")

    assert replayer.list_texts()[3:] == ["more thé", "more"]


def test_reread_does_not_restore_erased_partial_line(replayer):
    replayer.replay_log(LOG[:-8])
    replayer.forget_user("wren")
    replayer.replay_log(LOG)
    assert replayer.list_texts() == ["un café?", "déjà vu"]


@pytest.mark.parametrize("prefix", [LOG + "[10:01] <wren> ok\n", ""], ids=["grown", "rotated"])
def test_reread_keeps_line_that_extends_previous_line(replayer, prefix):
    replayer.replay_log(LOG + "[10:01] <wren> ok\n")
    replayer.replay_log(prefix + "[10:01] <wren> ok then\n")
    assert replayer.list_texts()[3:] == ["ok", "ok then"]


def test_reread_matches_lines_that_version_0_1_moved_to_next_day(replayer):
    log = "".join(f"[{time}] <wren> at {time}\n" for time in ("14:00", "16:00", "14:30", "16:01"))
    events = list(replayer.open_log(log))
    assert {post.ts.day for post in events} == {2}
    shifted_events = [replace(post, ts=post.ts + timedelta(days=1)) for post in events[2:]]
    replayer.submit_events(
        events[:2]
        + [replace(event, id=ContentIdGenerator().generate_id(event)) for event in shifted_events]
    )

    replayer.replay_log(log)

    assert len(replayer.list_texts()) == 4
