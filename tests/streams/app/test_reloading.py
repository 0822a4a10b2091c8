"""SIGHUP and terminal hangup, against real processes."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest

from models.core.events import Event, encode_events
from streams.store.alerts import iter_alerts
from streams.store.database import open_store
from streams.store.posts import select_posts
from tests.support.processes import HUBBUB_COMMAND, ServiceProcess, run_service, wait_until
from tests.support.webhook_server import run_webhook_server

WATCHLIST_TOML = '[alerts.watch]\nterms = ["kettle"]\n'


def rewrite_and_reload(service: ServiceProcess, settings_path, text, expected_log):
    """Replace `settings_path` with `text`, or delete it for None, and return the new log output."""
    start_offset = len(service.read_output())
    settings_path.unlink() if text is None else settings_path.write_text(text)
    service.process.send_signal(signal.SIGHUP)
    wait_until(
        lambda: service.check_running() or expected_log in service.read_output()[start_offset:], 60
    )
    return service.read_output()[start_offset:]


def encode_post(user, age=timedelta()):
    timestamp = datetime.now(UTC) - age
    return encode_events([Event(id=user, ts=timestamp, room="#tea", user=user, text="a kettle")])


def list_post_authors(directory):
    with open_store(directory / "hubbub-data") as db:
        return [post.user for post in select_posts(db, "ORDER BY seq")]


def list_alerted_users(directory):
    with open_store(directory / "hubbub-data") as db:
        return sorted(user for alert in iter_alerts(db) for user in alert.users)


@pytest.fixture
def settings_path(tmp_path):
    path = tmp_path / "hubbub.toml"
    path.touch()
    return path


def test_reload_applies_alerts_notify_and_retention_and_keeps_the_source(tmp_path, settings_path):
    log_path = tmp_path / "tea.jsonl"
    log_path.write_bytes(encode_post("expired", timedelta(days=30)) + encode_post("before"))
    with (
        run_webhook_server() as webhook,
        run_service(tmp_path, "serve", log_path, "--config", settings_path) as service,
    ):
        wait_until(lambda: list_post_authors(tmp_path) == ["expired", "before"], 60)
        text = f"""{WATCHLIST_TOML}
            [store]
            retention_days = 7
            [notify.moderators]
            service = "webhook"
            url = "{webhook.url}"
            min_severity = "info"
            """
        output = rewrite_and_reload(service, settings_path, text, "Reloaded")
        assert "Changed: alerts.watch" in output
        assert "notify.moderators, store.retention_days." in output
        with log_path.open("ab") as log_file:
            log_file.write(encode_post("after"))
        wait_until(lambda: webhook.requests, 60)
        wait_until(lambda: list_post_authors(tmp_path) == ["before", "after"], 60)
        assert list_alerted_users(tmp_path) == ["after"]
        metrics = service.request("/metrics")[1]
        assert 'hubbub_deliveries_waiting{destination="moderators"}' in metrics
        assert metrics.count("# TYPE hubbub_snapshot_age_seconds ") == 1
        assert metrics.count("# TYPE hubbub_open_alerts ") == 1
        assert service.read_output().count(": connected") == 1


def test_reload_keeps_the_settings_on_error_and_logs_keys_that_need_a_restart(
    tmp_path, settings_path
):
    with run_webhook_server() as webhook:
        original_text = f"""{WATCHLIST_TOML}
            [notify.moderators]
            service = "webhook"
            url = "{webhook.url}"
            min_severity = "info"
            """
        settings_path.write_text(original_text)
        with run_service(tmp_path, "serve", "--config", settings_path) as service:
            for text, expected_error in [
                ("[alerts", "hubbub.toml"),
                ("[alerts]\nflud = {}", "flud"),
                ('[notify.pager]\nservice = "webhook"\nurl_env = "UNSET_URL"', "notify.pager"),
                (None, "No such file"),
            ]:
                rewrite_and_reload(service, settings_path, text, expected_error)
            assert service.read_output().count("the previous ones stay") == 4
            assert service.post_events(encode_post("wren"))[0] == 200
            wait_until(lambda: webhook.requests, 60)
            assert list_alerted_users(tmp_path) == ["wren"]

            text = original_text + '[kafka]\nsasl_username = "wren"\nsasl_password = "hunter2"'
            output = rewrite_and_reload(service, settings_path, text, "Changed: none.")
            assert "need a restart: kafka.sasl_username, kafka.sasl_password." in output
            assert "hunter2" not in output


@contextmanager
def run_in_terminal(directory, command, redirect=""):
    """Yield the process and the master side of its controlling pseudo-terminal."""
    master, slave = os.openpty()
    script = "import os, sys; os.login_tty(0); os.execvp('sh', ['sh', '-c', *sys.argv[1:]])"
    launcher = [sys.executable, "-c", script, f'exec "$@" {redirect}', "sh"]
    with (
        os.fdopen(master, "rb", buffering=0) as terminal,
        subprocess.Popen([*launcher, *command], cwd=directory, stdin=slave) as process,
    ):
        os.close(slave)
        try:
            yield process, terminal
        finally:
            process.kill()


def wait_for_log(path, text):
    wait_until(lambda: path.exists() and text in path.read_text())


def test_serve_exits_cleanly_when_its_terminal_closes(tmp_path):
    with run_in_terminal(tmp_path, [*HUBBUB_COMMAND, "serve", "--port", "0"]) as (
        process,
        terminal,
    ):
        assert any(b"http://" in line for line in terminal)
        process.send_signal(signal.SIGHUP)
        assert any(b"Reloaded" in line for line in terminal)
        terminal.close()
        assert process.wait(60) == 0


@pytest.mark.parametrize("wrapper", [[], ["nohup"]], ids=["foreground", "nohup"])
def test_serve_with_redirected_output_survives_hangup_only_under_nohup(tmp_path, wrapper):
    command = [*wrapper, *HUBBUB_COMMAND, "serve", "--port", "0"]
    with run_in_terminal(tmp_path, command, ">serve.log 2>&1") as (process, terminal):
        wait_for_log(tmp_path / "serve.log", "http://")
        terminal.close()
        if wrapper:
            wait_for_log(tmp_path / "serve.log", "Reloaded")
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(1)
        else:
            assert process.wait(60) == 0
