import logging
import re
import socket
import time
from email.utils import formatdate
from itertools import pairwise

import pytest

from streams.app.settings import load_settings
from streams.core.errors import UserError
from streams.delivery.dispatcher import deliver_alerts
from streams.delivery.settings import Destination
from streams.delivery.worker import DeliveryTiming
from streams.store.database import open_store_exclusive
from streams.store.deliveries import DeliveryStatus, list_delivery_statuses
from streams.store.writer import ResultWriter
from tests.support.alerts import make_alert
from tests.support.processes import wait_until
from tests.support.webhook_server import SECRET, StubResponse, run_webhook_server

FAST_TIMING = DeliveryTiming(poll_interval_s=0.01, initial_backoff_s=0.01, shutdown_timeout_s=0.2)


@pytest.fixture(autouse=True)
def assert_url_not_logged(caplog):
    caplog.set_level(logging.DEBUG)
    yield
    assert not [record for record in caplog.get_records("call") if SECRET in record.getMessage()]


@pytest.fixture
def run_delivery(tmp_path):
    """Return a function that writes `alerts`, flushes the outbox and returns its status."""

    def write_and_flush(url, *alerts, service="webhook", timing=FAST_TIMING):
        destinations = {"hook": Destination(service, url)}
        with open_store_exclusive(tmp_path) as db:
            with deliver_alerts(db, tmp_path, destinations, flush=True, timing=timing), db:
                ResultWriter(db).write_results(alerts)
            (status,) = list_delivery_statuses(db)
        return status

    return write_and_flush


def get_request_intervals_s(server):
    return [later.time_s - earlier.time_s for earlier, later in pairwise(server.requests)]


def test_delivery_posts_alert_as_json_to_webhook(run_delivery):
    with run_webhook_server() as server:
        status = run_delivery(server.url, make_alert())

    (request,) = server.requests
    assert request.body.items() >= {"type": "alert", "id": "a", "users": ["wren"]}.items()
    assert status == DeliveryStatus("hook", sent=1, waiting=0, refused=0, problem=None)


def test_delivery_resumes_after_outage_and_restart(run_delivery):
    with socket.socket() as unconnected_socket:
        unconnected_socket.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unconnected_socket.getsockname()[1]}/{SECRET}"
        status = run_delivery(url, make_alert("a"), make_alert("b"))
    assert (status.waiting, status.problem) == (2, "connection refused")

    with run_webhook_server() as server:
        status = run_delivery(server.url)

    assert sorted(server.list_alert_ids()) == ["a", "b"]
    assert (status.waiting, status.problem) == (0, None)


@pytest.mark.parametrize(
    "response",
    [
        StubResponse(429, (("Retry-After", "0.3"),)),
        StubResponse(503, (("Retry-After", "0.3"),)),
        StubResponse(429, body='{"retry_after": 0.3}'),
        StubResponse(200, (("X-RateLimit-Remaining", "0"), ("X-RateLimit-Reset-After", "0.3"))),
    ],
)
def test_delivery_honours_rate_limit_pause(run_delivery, response):
    with run_webhook_server(response) as server:
        status = run_delivery(
            server.url + "?thread_id=7", make_alert("a"), make_alert("b"), service="discord"
        )

    assert get_request_intervals_s(server)[0] >= 0.3
    assert status.sent == 2
    assert server.requests[0].path.endswith("?thread_id=7&wait=true")


def test_delivery_honours_retry_after_date_across_restart(run_delivery):
    retry_date = formatdate(time.time() + 3_600, usegmt=True)
    with run_webhook_server(StubResponse(429, (("Retry-After", retry_date),))) as server:
        run_delivery(server.url, make_alert())
        status = run_delivery(server.url)

    assert (len(server.requests), status.waiting) == (1, 1)


@pytest.mark.parametrize("invalid_value", ["soon", "nan", "-5", ""])
def test_delivery_retries_after_invalid_retry_after(run_delivery, invalid_value):
    with run_webhook_server(
        StubResponse(429, (("Retry-After", invalid_value),), "<html>")
    ) as server:
        assert run_delivery(server.url, make_alert()).sent == 1


def test_delivery_limits_slack_to_one_request_per_second(run_delivery):
    with run_webhook_server() as server:
        run_delivery(server.url, make_alert("a"), make_alert("b"), service="slack")

    assert get_request_intervals_s(server)[0] >= 1


def test_delivery_continues_past_refused_or_failed_alert(run_delivery):
    with run_webhook_server(StubResponse(400), StubResponse(500)) as server:
        status = run_delivery(server.url, make_alert("a"), make_alert("b"), make_alert("c"))

    assert server.list_alert_ids() == ["a", "b", "c", "b"]
    assert (status.sent, status.refused, status.waiting) == (2, 1, 0)


def test_delivery_stops_for_deleted_discord_webhook(run_delivery):
    with run_webhook_server(StubResponse(404, body=SECRET)) as server:
        status = run_delivery(server.url, make_alert("a"), make_alert("b"), service="discord")

    assert len(server.requests) == 1
    assert (status.waiting, status.problem) == (2, "HTTP 404 Not Found")


def test_delivery_does_not_follow_redirect(run_delivery):
    with run_webhook_server() as redirect_target, run_webhook_server() as server:
        server.default_response = StubResponse(307, (("Location", redirect_target.url),))
        status = run_delivery(server.url, make_alert())

    assert (redirect_target.requests, status.waiting) == ([], 1)


def test_delivery_reports_tls_error_and_timeout(run_delivery):
    with run_webhook_server() as server:
        assert "TLS" in run_delivery(server.url.replace("http:", "https:"), make_alert()).problem
        timing = FAST_TIMING._replace(request_timeout_s=0.1)
        server.responses_enabled.clear()
        assert run_delivery(server.url, timing=timing).problem == "no response in 0.1 s"


def test_delivery_to_stalled_destination_blocks_neither_writer_nor_other_destination(tmp_path):
    with (
        run_webhook_server() as stalled,
        run_webhook_server() as healthy,
        open_store_exclusive(tmp_path) as db,
    ):
        stalled.responses_enabled.clear()
        destinations = {
            "stalled": Destination("webhook", stalled.url),
            "healthy": Destination("webhook", healthy.url),
        }
        with deliver_alerts(db, tmp_path, destinations, timing=FAST_TIMING):
            for index in range(10):
                with db:
                    ResultWriter(db).write_results([make_alert(str(index))])
                wait_until(lambda: stalled.requests)
            wait_until(lambda: list_delivery_statuses(db)[0].sent == 10)

        assert len(stalled.requests) == 1
        assert [status.waiting for status in list_delivery_statuses(db)] == [0, 10]


@pytest.mark.parametrize("url", [SECRET, f"ftp://127.0.0.1/{SECRET}", f"http://[{SECRET}"])
def test_delivery_rejects_invalid_url_without_showing_it(run_delivery, url):
    with pytest.raises(UserError, match=r"notify\.hook") as error_info:
        run_delivery(url)

    assert SECRET not in str(error_info.value)


def test_destination_resolves_url_from_environment(tmp_path, monkeypatch):
    path = tmp_path / "hubbub.toml"
    path.write_text('[notify.mods]\nservice = "slack"\nurl_env = "MODS_HOOK"\n')
    destination = load_settings(path).notify["mods"]

    with pytest.raises(UserError, match="is not set"):
        destination.resolve_url("mods")
    monkeypatch.setenv("MODS_HOOK", SECRET + "\n")
    assert destination.resolve_url("mods") == SECRET
    assert SECRET not in repr(Destination("slack", SECRET))


@pytest.mark.parametrize(
    ("service", "body", "code"),
    [
        ("discord", '{"message": "Blocked by automatic moderation", "code": 200000}', "200000"),
        ("discord", '{"message": "Blocked by harmful links filter", "code": 240000}', "240000"),
        ("slack", "invalid_blocks", "invalid_blocks"),
    ],
)
def test_delivery_resends_refused_content_without_samples(
    run_delivery, caplog, service, body, code
):
    with run_webhook_server(StubResponse(400, body=body)) as server:
        status = run_delivery(server.url, make_alert(), service=service)

    assert ["free coins" in str(request.body) for request in server.requests] == [True, False]
    assert "wren" in str(server.requests[1].body)
    assert (status.sent, status.refused, status.waiting) == (1, 0, 0)
    assert f"code {code}" in caplog.text


def test_delivery_stays_pending_if_id_only_payload_is_refused(run_delivery):
    with run_webhook_server() as server:
        server.default_response = StubResponse(400, body=f"<html>{SECRET}")
        status = run_delivery(server.url, make_alert(), service="discord")

    assert ["wren" in str(request.body) for request in server.requests[:3]] == [True, True, False]
    assert (status.refused, status.waiting, status.problem) == (0, 1, "HTTP 400 Bad Request")


@pytest.mark.parametrize(
    ("service", "body", "code"),
    [("discord", '{"code": 220001}', "220001"), ("slack", "user_not_found", "user_not_found")],
)
def test_delivery_keeps_full_alert_pending_on_destination_error(run_delivery, service, body, code):
    with run_webhook_server() as server:
        server.default_response = StubResponse(400, body=body)
        status = run_delivery(server.url, make_alert(), service=service)

    assert all("free coins" in str(request.body) for request in server.requests)
    assert (status.waiting, status.problem) == (1, f"HTTP 400 Bad Request, code {code}")


def test_delivery_sends_required_user_agent_to_discord(run_delivery):
    with run_webhook_server() as server:
        run_delivery(server.url, make_alert(), service="discord")

    assert re.fullmatch(r"DiscordBot \(\w+:\S+, \d\S*\)", server.requests[0].user_agent)
