import json
import shutil
import socket
import subprocess
import threading

import pytest
from aiohttp import web
from prometheus_client import CollectorRegistry
from yarl import URL

from models.core.events import encode_events
from streams.core.ingest_queue import IngestQueue
from streams.sources.base import create_http_sink
from streams.web import ingest
from streams.web.server import MAX_REQUEST_BYTES, build_monitoring_routes, serve_routes
from tests.support.events import make_event
from tests.support.processes import fetch_url, run_service


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with run_service(tmp_path_factory.mktemp("service"), "serve") as service:
        yield service


def test_ingest_acknowledged_event_survives_sigkill(tmp_path, hubbub):
    with run_service(tmp_path, "serve") as service:
        status, response = service.post_events(
            encode_events([make_event(1), make_event(2)]) + b"\nnonsense\n"
        )
        service.process.kill()
        service.process.wait()

    assert status == 200
    response = json.loads(response)
    assert (response["accepted"], response["errors"][0]["line"]) == (2, 4)
    store_status = json.loads(hubbub("status", "--json").stdout)
    assert (store_status["posts"], store_status["rejected"]) == (2, 1)


def test_metrics_count_events_and_alerts_without_user_names(service):
    flood = [
        make_event(index, "thorn", f"buy {index}", offset_s=1 + index / 2, room="#flooded")
        for index in range(40)
    ]
    service.post_events(encode_events(flood))

    _, metrics = service.request("/metrics")

    assert 'hubbub_events_total{community="default",kind="post",room="#flooded"} 40.0' in metrics
    assert 'hubbub_alerts_total{kind="flood",severity="warning"} 1.0' in metrics
    assert "thorn" not in metrics


@pytest.mark.skipif(not shutil.which("promtool"), reason="Prometheus is not installed")
def test_metrics_pass_promtool_check(service):
    service.post_events(encode_events([make_event(1, room='#odd "name"\\\n')]))
    _, metrics = service.request("/metrics")
    promtool = subprocess.run(["promtool", "check", "metrics"], input=metrics, text=True)
    assert promtool.returncode == 0


@pytest.mark.parametrize(
    ("headers", "expected_status"),
    [
        ({"Origin": "https://elsewhere.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "elsewhere.example"}, 403),
        ({"Content-Type": "text/plain"}, 415),
    ],
)
def test_ingest_rejects_cross_site_requests(service, headers, expected_status):
    body = encode_events([make_event(1, room="#refused")])
    assert service.post_events(body, headers)[0] == expected_status
    assert "#refused" not in service.request("/metrics")[1]


def test_ingest_rejects_forget_events(service):
    status, response = service.post_events(encode_events([make_event(1, kind="forget")]))
    assert status == 400
    assert "only the operator" in response


def test_ingest_rejects_oversized_body(service):
    assert service.post_events(b" " * (MAX_REQUEST_BYTES + 1))[0] == 413


def test_serve_reports_port_in_use(service, hubbub):
    port = service.address.rpartition(":")[2]
    stderr = hubbub("serve", "--port", port, exit_code=2).stderr
    assert f"port {port}" in stderr
    assert "--port" in stderr


@pytest.mark.parametrize(
    ("bad_line_count", "expected_status", "expected_message"),
    [(2_000_000, 413, "limit is 500,000"), (400_000, 400, "Line 2: "), (1_001, 400, "Line 2: ")],
)
def test_ingest_rejects_whole_body_with_too_many_invalid_lines(
    service, bad_line_count, expected_status, expected_message
):
    response = service.post_events(
        encode_events([make_event(1, room="#seq")]) + b"1\n" * bad_line_count
    )
    assert response[0] == expected_status
    assert expected_message in response[1]
    assert "#seq" not in service.request("/metrics")[1]


def test_ingest_rejects_overlong_line_and_accepts_the_rest(service):
    _, response = service.post_events(b"1" * 4_000_001 + b"\n" + encode_events([make_event(9)]))
    assert json.loads(response) == {
        "accepted": 1,
        "rejected": 1,
        "errors": [{"line": 1, "cause": "the line is longer than 4,000,000 bytes"}],
    }


def test_healthz_responds_while_large_body_is_parsed(monkeypatch):
    statuses = []

    def probe_health(body):
        with socket.create_connection(("127.0.0.1", URL(address).port), 20) as client:
            client.sendall(b"GET /healthz HTTP/1.0\r\nHost: localhost\r\n\r\n")
            statuses.append(client.recv(1_000).split()[1])
        raise web.HTTPBadRequest

    monkeypatch.setattr(ingest, "_parse_body", probe_health)
    sink = create_http_sink(IngestQueue(), threading.Event())
    with serve_routes(
        0, [ingest.build_ingest_route(sink), *build_monitoring_routes(CollectorRegistry())]
    ) as address:
        fetch_url(f"{address}/api/events", b"1" * 100_000, {"Content-Type": ingest.CONTENT_TYPE})
    assert statuses == [b"200"]


@pytest.mark.parametrize(
    "request_end",
    [
        b"Content-Length: 100\r\n\r\n{",
        b"Content-Length: 5\r\nContent-Encoding: gzip\r\n\r\nplain",
        b"Transfer-Encoding: chunked\r\n\r\nnonsense\r\n",
    ],
)
def test_server_logs_no_traceback_for_malformed_request(service, request_end):
    with socket.create_connection(("127.0.0.1", URL(service.address).port)) as client:
        client.sendall(
            b"POST /api/events HTTP/1.1\r\nHost: localhost\r\n"
            b"Content-Type: application/x-ndjson\r\n" + request_end
        )
        assert service.request("/healthz")[0] == 200
    assert service.post_events(encode_events([make_event(1)]))[0] == 200
    assert "Traceback" not in service.read_output()
