"""Tests of the Grafana dashboards and their generator."""

import json
import shutil
import subprocess
import urllib.parse
from contextlib import ExitStack, suppress

import pytest

from deploy.grafana import generate
from tests.support.kafka_broker import require_java_and_maven
from tests.support.kafka_harness import Broker, find_free_ports
from tests.support.processes import fetch_url, run_service, wait_until

# The monitor with this destination receives no events, so it sends no notifications.
DESTINATION_SETTINGS = '[notify.team]\nservice = "webhook"\nurl = "http://127.0.0.1:{port}/"'


def iter_panel_queries():
    """Yield each panel's PromQL queries, with Grafana's variables substituted."""
    for path in generate.DASHBOARD_DIRECTORY.iterdir():
        for panel in json.loads(path.read_text())["panels"]:
            for target in panel["targets"]:
                yield target["expr"].replace("$__rate_interval", "1m").replace("$community", ".+")


def has_data(prometheus_url, query):
    """Return whether `query` has a non-NaN value. Fail if Prometheus rejects it as invalid."""
    with suppress(OSError):
        status, body = fetch_url(
            f"{prometheus_url}/api/v1/query?{urllib.parse.urlencode({'query': query})}"
        )
        assert status != 400, body
        results = json.loads(body)["data"]["result"] if status == 200 else []
        return any(series["value"][1] != "NaN" for series in results)
    return False


def test_render_dashboards_matches_committed_files():
    committed = {path.name: path.read_text() for path in generate.DASHBOARD_DIRECTORY.iterdir()}
    assert committed == generate.render_dashboards()


@pytest.mark.skipif(not shutil.which("prometheus"), reason="no Prometheus")
def test_panel_queries_all_return_data(tmp_path):
    """A real Prometheus scrapes the demo, a Kafka worker, and a monitor with a destination."""
    require_java_and_maven()
    broker_port, prometheus_port, webhook_port = find_free_ports(3)
    with ExitStack() as stack:

        def start_service(*command, settings=""):
            directory = tmp_path / command[0]
            directory.mkdir()
            (directory / "hubbub.toml").write_text(settings)
            service = stack.enter_context(
                run_service(directory, *command, "--config", "hubbub.toml")
            )
            return service.address.removeprefix("http://")

        broker_address = stack.enter_context(Broker(tmp_path, broker_port)).address
        destination = DESTINATION_SETTINGS.format(port=webhook_port)
        targets = {
            "hubbub": [
                start_service("demo", "--speed", 20),
                start_service("serve", settings=destination),
            ],
            "hubbub-workers": [start_service("worker", "--kafka", broker_address)],
        }
        jobs = [
            {"job_name": job_name, "static_configs": [{"targets": addresses}]}
            for job_name, addresses in targets.items()
        ]
        config = tmp_path / "prometheus.yml"
        config.write_text(json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": jobs}))
        address = f"127.0.0.1:{prometheus_port}"
        command = ["prometheus", f"--config.file={config}", f"--web.listen-address={address}"]
        command += [f"--storage.tsdb.path={tmp_path / 'tsdb'}", "--log.level=error"]
        stack.callback(stack.enter_context(subprocess.Popen(command)).kill)

        queries = list(iter_panel_queries())
        assert len(queries) > 20
        for query in queries:
            print(query)
            wait_until(lambda query=query: has_data(f"http://{address}", query), 120)
