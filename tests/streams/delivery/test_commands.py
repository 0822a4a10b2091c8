"""End-to-end tests of which commands deliver alerts."""

import json

from models.core.events import encode_events
from tests.support.events import make_event
from tests.support.processes import run_service, wait_until
from tests.support.webhook_server import SECRET, StubResponse, run_webhook_server

CONFIG_TEMPLATE = """
[notify.mods]
service = "webhook"
url = "{url}"

[[rules]]
when = [{{ feature = "links", at_least = 1 }}]
"""


def encode_link_post(day, user):
    return encode_events([make_event(day, user, f"https://{user}.example", offset_s=day * 86_400)])


def test_commands_deliver_only_when_enabled_and_resume_after_kill(hubbub, tmp_path):
    config_arguments = "--config", "hubbub.toml"
    (tmp_path / "notified.jsonl").write_bytes(encode_link_post(1, "notified"))
    (tmp_path / "unnotified.jsonl").write_bytes(encode_link_post(2, "unnotified"))
    with run_webhook_server() as server:
        (tmp_path / "hubbub.toml").write_text(CONFIG_TEMPLATE.format(url=server.url))
        hubbub("replay", "notified.jsonl", "--notify", *config_arguments)
        assert len(server.requests) == 1

        server.default_response = StubResponse(503)
        with run_service(tmp_path, "serve", *config_arguments) as service:
            service.post_events(encode_link_post(3, "live"))
            wait_until(lambda: "HTTP 503" in service.read_output())
            service.process.kill()
            service.process.wait()
        assert SECRET not in service.read_output()
        request_count = len(server.requests)

        server.default_response = StubResponse(200)
        hubbub("replay", "unnotified.jsonl", *config_arguments)
        assert len(server.requests) == request_count
        with run_service(tmp_path, "serve", *config_arguments):
            wait_until(lambda: len(server.requests) > request_count)

    assert {request.body["users"][0] for request in server.requests} == {"notified", "live"}
    status = json.loads(hubbub("status", "--json").stdout)
    assert status["alerts"] == 3
    assert [(delivery["sent"], delivery["waiting"]) for delivery in status["delivery"]] == [(2, 0)]
