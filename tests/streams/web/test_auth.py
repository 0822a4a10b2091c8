import urllib.error
import urllib.request
from contextlib import contextmanager

import pytest
from prometheus_client import CollectorRegistry

from streams.core.errors import UserError
from streams.store.database import open_store_exclusive
from streams.web.console import build_console_routes
from streams.web.server import build_monitoring_routes, serve_routes

TOKEN = "correct-horse-battery"
AUTH_HEADERS = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture
def start_server(tmp_path, monkeypatch):
    """Return a context manager that starts a server and yields a request function."""

    @contextmanager
    def start_on_host(host, token=""):
        monkeypatch.setenv("HUBBUB_TOKEN", token)
        routes = [*build_monitoring_routes(CollectorRegistry()), *build_console_routes(tmp_path)]
        with open_store_exclusive(tmp_path), serve_routes(0, routes, host) as address:
            assert address.startswith("http://127.0.0.")
            yield lambda path, headers=(), body=None: _open_url(address + path, dict(headers), body)

    return start_on_host


def _open_url(url, headers, body):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(urllib.request.Request(url, body, headers)) as response:
            return response
    except urllib.error.HTTPError as error:
        return error


@pytest.mark.parametrize("host", ["0.0.0.0", "127.0.0.2", ""])
def test_server_requires_token_on_non_loopback_host(start_server, host):
    with pytest.raises(UserError, match="HUBBUB_TOKEN"), start_server(host, " "):
        pass


def test_serve_without_token_fails_before_creating_store(hubbub, tmp_path, monkeypatch):
    monkeypatch.delenv("HUBBUB_TOKEN", raising=False)
    assert "HUBBUB_TOKEN" in hubbub("serve", "--host", "127.0.0.2", exit_code=2).stderr
    assert not (tmp_path / "hubbub-data").exists()


@pytest.mark.parametrize("host", ["127.0.0.2", "127.0.0.1"])
def test_auth_requires_token_on_all_data_routes(start_server, host):
    invalid_headers = ["Bearer wrong", "Bearer ", f"Basic {TOKEN}", f"Bearer {TOKEN}x", "Bearer é"]
    with start_server(host, TOKEN) as send_request:
        for path in ("/metrics", "/readyz", "/api/communities"):
            assert send_request(path).status == 401
            assert {
                send_request(path, {"Authorization": header}).status for header in invalid_headers
            } == {401}
            assert send_request(path, AUTH_HEADERS | {"Host": "console:8750"}).status == 200
        assert (
            send_request("/api/verdicts", {"Content-Type": "application/json"}, b"{}").status == 401
        )
        assert (
            send_request(
                "/api/communities", AUTH_HEADERS | {"Origin": "http://other.example"}
            ).status
            == 403
        )
        for path in ("/healthz", "/", "/static/main.js"):
            assert send_request(path).status == 200


@pytest.mark.parametrize(
    ("headers", "expected_status"),
    [
        ({"Host": "localhost:9000"}, 200),
        ({"Host": "[::1]:9000"}, 200),
        ({"Host": "localhost"}, 200),
        ({"Host": "rebound.example"}, 403),
        ({"Host": "127.0.0.1.rebound.example:80"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ],
)
def test_auth_without_token_accepts_only_loopback_host_and_same_origin(
    start_server, headers, expected_status
):
    with start_server("127.0.0.1") as send_request:
        assert send_request("/api/communities", headers).status == expected_status


def test_auth_allows_cross_site_navigation_with_strict_csp(start_server):
    with start_server("127.0.0.1") as send_request:
        response = send_request("/", {"Sec-Fetch-Site": "cross-site"})
    policy = response.headers["Content-Security-Policy"]
    assert response.status == 200
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
