"""The API over a real store, with the monitor in this process."""

import json
import re
import urllib.error
import urllib.request
from contextlib import contextmanager
from datetime import timedelta
from urllib.parse import urlencode

import pytest

from models.core.durations import DAY_S
from streams.analyses.console import SPAMMERS
from streams.app.settings import Settings
from streams.runtime.admin_events import make_admin_event
from streams.runtime.embedded import EmbeddedRuntime
from streams.store import search
from streams.store.database import open_store, open_store_exclusive
from streams.store.verdicts import load_verdicts
from streams.web.api import routes
from streams.web.console import build_console_routes
from streams.web.server import serve_routes
from tests.support.events import make_event


class ApiHarness:
    def __init__(self, db, address):
        self.db = db
        self.runtime = EmbeddedRuntime(db, Settings())
        self._address = address

    def submit_events(self, events):
        self.runtime.submit(events)
        self.runtime.flush_state()

    def send_request(self, path, body=None, content_type="application/json", **parameters):
        url = f"{self._address}/api/{path}?{urlencode(parameters)}"
        data = body and json.dumps(body).encode()
        request = urllib.request.Request(url, data, {"Content-Type": content_type})
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(request) as response:
                return response.status, json.load(response)
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def get_json(self, path, **parameters):
        status, document = self.send_request(path, **parameters)
        assert status == 200, document
        return document


@pytest.fixture
def api(tmp_path):
    with (
        open_store_exclusive(tmp_path) as db,
        serve_routes(0, build_console_routes(tmp_path)) as address,
    ):
        yield ApiHarness(db, address)


def make_post(event_id, user="wren", text="hello", offset_s=None, **fields):
    return make_event(
        event_id,
        user,
        text,
        offset_s=event_id if offset_s is None else offset_s,
        room="#tea",
        **fields,
    )


def make_flood(user="thorn", first_id=1_000):
    return [
        make_post(first_id + index, user, f"buy {index}", offset_s=first_id + index / 2)
        for index in range(40)
    ]


def get_post_ids(document):
    return [int(post["id"]) for post in document["posts"]]


def test_chat_pages_are_contiguous_when_timestamps_tie(api):
    api.submit_events([make_post(index, offset_s=index // 10 * 60) for index in range(1, 48)])

    backwards = [api.get_json("chat", room="#tea", limit=7)]
    while backwards[0]["has_earlier"]:
        backwards.insert(
            0, api.get_json("chat", room="#tea", limit=7, before=get_post_ids(backwards[0])[0])
        )
    forwards = backwards[:1]
    while forwards[-1]["has_later"]:
        forwards.append(
            api.get_json("chat", room="#tea", limit=7, after=get_post_ids(forwards[-1])[-1])
        )

    for pages in (backwards, forwards):
        assert [post_id for page in pages for post_id in get_post_ids(page)] == list(range(1, 48))


def test_chat_centres_page_on_time_or_post(api):
    api.submit_events([make_post(index) for index in range(1, 30)])
    at = make_post(10).ts.isoformat()
    assert get_post_ids(api.get_json("chat", room="#tea", at=at, limit=4)) == [8, 9, 10, 11]
    assert get_post_ids(api.get_json("chat", room="#tea", around="20", limit=3)) == [19, 20, 21]


def test_chat_filters_by_conversation(api):
    first_posts = [make_post(1, "wren", thread="a"), make_post(2, "moss", thread="b")]
    replies = [
        make_post(index, f"user{index % 4}", reply_to=str(index - 2), thread="ba"[index % 2])
        for index in range(3, 9)
    ]
    api.submit_events(first_posts + replies)

    page = api.get_json("chat", room="#tea", conversation="2", around="4")

    assert get_post_ids(page) == [2, 4, 6, 8]
    assert ["user0", "moss", 1] in page["replies"]
    assert api.get_json("user", user="user0")["partners"] == [
        {"user": "user2", "replies_to": 1, "replies_from": 1},
        {"user": "moss", "replies_to": 1, "replies_from": 0},
    ]


def test_user_matches_cli_after_rename_and_late_reply(api, hubbub, tmp_path):
    api.submit_events(
        [
            make_post(1, "moss"),
            make_post(2, "wren", reply_to="1"),
            make_post(3, "wren", None, kind="rename", target="robin"),
            make_post(4, "robin", thread="new"),
            *(
                make_post(index, "sedge", offset_s=60 * index, thread="other")
                for index in range(5, 600)
            ),
            make_post(600, "fern", offset_s=3 * DAY_S, reply_to="4"),
        ]
    )

    cli_document = json.loads(hubbub("user", "robin", "--data", tmp_path, "--json").stdout)
    api_document = api.get_json("user", user="robin")

    assert cli_document["posts"] == api_document["posts_read"] == 2
    assert cli_document["partners"] == api_document["partners"]
    assert api_document["partners"] == [
        {"user": "fern", "replies_to": 0, "replies_from": 1},
        {"user": "moss", "replies_to": 1, "replies_from": 0},
    ]


def test_overview_baseline_excludes_days_before_first_event_of_room(api):
    old_room_events = [
        make_event(index, room="#old", offset_s=index * DAY_S) for index in range(-9, 0)
    ]
    posts_per_day = {0: 1, 1: 4, 2: 150}
    tea_room_events = [
        make_post(
            1_000 * day + index, f"user{index}", offset_s=day * DAY_S + index - (day == 0) * 3_600
        )
        for day, count in posts_per_day.items()
        for index in range(count)
    ]
    api.submit_events(old_room_events + tea_room_events)

    overview = api.get_json("overview")

    assert overview["rooms"][0]["activity"]["usual"][-1] == 2  # the median of 0 and 4
    assert (overview["activity"]["posts"][-1], overview["activity"]["usual"][-1]) == (150, 3)


def test_alert_includes_context_and_reflects_posted_verdict(api):
    api.submit_events([make_post(990, "wren", "quiet here"), *make_flood()])
    (summary,) = api.get_json("alerts", kind="flood")["alerts"]

    alert = api.get_json("alert", id=summary["id"])
    status, _ = api.send_request("verdicts", {"users": alert["users"], "verdict": "spam"})
    api.runtime.run_due_tasks()

    assert status == 202
    assert alert["context"][0]["posts"][0]["text"] == "quiet here"
    assert alert["verdict"] is None
    assert api.get_json("alert", id=summary["id"])["verdict"] == "spam"
    assert load_verdicts(api.db, "default") == {"thorn": "spam"}


def test_alerts_are_paginated_newest_first(api):
    api.submit_events(
        [post for index in (1, 2, 3) for post in make_flood(f"thorn{index}", 10_000 * index)]
    )
    first_page = api.get_json("alerts", kind="flood", limit=2)
    second_page = api.get_json("alerts", kind="flood", before=first_page["alerts"][-1]["id"])
    users = [alert["users"] for alert in first_page["alerts"] + second_page["alerts"]]
    assert users == [["thorn3"], ["thorn2"], ["thorn1"]]
    assert (first_page["has_earlier"], second_page["has_earlier"]) == (True, False)


@pytest.mark.parametrize(
    ("body", "content_type", "expected_status"),
    [
        ({"users": ["wren"], "verdict": "spam"}, "text/plain", 415),
        ({"users": ["wren"], "verdict": "forget"}, "application/json", 400),
        ({"users": ["wren", "nobody"], "verdict": "spam"}, "application/json", 400),
    ],
)
def test_verdicts_invalid_request_stores_nothing(api, body, content_type, expected_status):
    api.submit_events([make_post(1)])
    assert api.send_request("verdicts", body, content_type)[0] == expected_status
    api.runtime.run_due_tasks()
    assert load_verdicts(api.db, "default") == {}


@pytest.mark.parametrize(
    ("query", "expected_ids"),
    [
        ("KETTLE", [2, 1]),
        ("kettle moss", [2]),
        ("ЧАЙ", [3]),
        ("100%", [4]),
        ('"a\\b"', [4]),
        ("[x]*", [4]),
        ("%", [4]),
        ("room", []),
    ],
)
def test_search_matches_literally_and_ignores_case(api, query, expected_ids):
    texts = {1: "the kettle", 2: "Kettle on", 3: "чай готов", 4: '100% "a\\b" [x]*'}
    api.submit_events(
        [make_post(index, "moss" if index == 2 else "wren", text) for index, text in texts.items()]
    )
    assert get_post_ids(api.get_json("search", q=query)) == expected_ids


def test_search_cursor_returns_every_match_once(api, monkeypatch):
    monkeypatch.setattr(search, "_SCAN_TIMEOUT_S", 0)
    monkeypatch.setattr(search, "_SCAN_CHUNK_EVENTS", 7)
    api.submit_events(
        [make_post(index, text="oolong" if index % 3 else "assam") for index in range(1, 40)]
    )

    pages = [api.get_json("search", q="oolong", limit=4)]
    while cursor := pages[-1]["cursor"]:
        pages.append(api.get_json("search", q="oolong", limit=4, cursor=cursor))

    assert [post_id for page in pages for post_id in get_post_ids(page)] == [
        index for index in range(39, 0, -1) if index % 3
    ]


def test_api_omits_erased_user_from_every_response(api):
    api.submit_events([make_post(1), *make_flood()])
    assert api.get_json("search", q="Tho")["users"] == ["thorn"]

    api.submit_events([make_admin_event("default", "thorn", "forget", None)])

    pages = [api.get_json(path, room="#tea") for path in ("chat", "timing")]
    pages += [api.get_json("overview"), api.get_json("alerts"), api.get_json("search", q="buy")]
    pages += [api.get_json("alert", id=alert["id"]) for alert in api.get_json("alerts")["alerts"]]
    assert not re.search(r"thorn|buy \d", json.dumps(pages))
    assert api.get_json("search", q="tho")["users"] == []
    assert api.send_request("user", user="thorn")[0] == 404


def test_spammers_is_null_until_computed_and_then_reports_staleness(api):
    api.submit_events([make_post(1)])
    assert api.get_json("spammers") == {"spammers": None}

    SPAMMERS.refresh_result(api.db, "default", Settings())
    initial_report = api.get_json("spammers")["spammers"]
    api.submit_events([make_post(2)])

    assert initial_report.keys() == {"computed", "current", "description", "why_not"}
    assert "marked as spam" in initial_report["why_not"]
    assert initial_report["why_not"].endswith(
        "compare. Record verdicts with `hubbub mark USER spam`."
    )
    assert (initial_report["current"], api.get_json("spammers")["spammers"]["current"]) == (
        True,
        False,
    )


@pytest.mark.parametrize(
    ("path", "parameters", "expected_status", "expected_message"),
    [
        ("overview", {}, 400, "several communities"),
        ("overview", {"community": "none"}, 404, "no community none"),
        ("chat", {"community": "other"}, 400, "`room`"),
        ("chat", {"community": "other", "room": "#x"}, 404, "no room #x"),
        ("chat", {"community": "other", "room": "#tea", "at": "soon"}, 400, "at"),
        ("chat", {"community": "other", "room": "#tea", "around": "9"}, 404, "no post 9"),
        ("alerts", {"community": "other", "limit": "0"}, 400, "limit"),
        ("alerts", {"community": "other", "knd": "flood"}, 400, "knd"),
        ("alerts", {"community": "other", "kind": "flod"}, 400, "The kinds are flood"),
        ("search", {"community": "other", "q": " "}, 400, "words"),
    ],
)
def test_api_reports_cause_of_invalid_request(
    api, path, parameters, expected_status, expected_message
):
    api.submit_events([make_post(1), make_post(1, community="other")])
    response = api.send_request(path, **parameters)
    assert response[0] == expected_status
    assert expected_message in response[1]


def test_api_tolerates_outlier_timestamps(api):
    year_s = timedelta(days=365).total_seconds()
    api.submit_events(
        [
            make_post(1, offset_s=-100 * year_s),
            make_post(2, offset_s=6_000 * year_s),
            make_post(3),
            make_post(4),
        ]
    )
    assert api.get_json("overview")["posts"] == 4
    assert sum(api.get_json("overview")["activity"]["posts"]) == 2
    for post_id in "123":
        assert api.get_json("chat", room="#tea", around=post_id, limit=1)["activity"]


def test_api_queries_scan_no_large_table(api, monkeypatch):
    statements = []

    @contextmanager
    def open_traced_store(data_directory):
        with open_store(data_directory) as db:
            db.set_trace_callback(statements.append)
            yield db

    monkeypatch.setattr(routes, "open_store", open_traced_store)
    api.submit_events([make_post(1), *make_flood()])
    (alert, *_) = api.get_json("alerts")["alerts"]
    for path in ("overview", "rooms", "interests", "topics", "spammers"):
        api.get_json(path)
    api.get_json("alert", id=alert["id"])
    api.get_json("chat", room="#tea", around="1", conversation="1")
    api.get_json("timing", room="#tea")
    api.get_json("user", user="wren")
    api.get_json("search", q="hello")

    steps = {
        step
        for statement in statements
        if statement.lstrip().startswith(("SELECT", "WITH"))
        # The trace writes infinity as `Inf`, which SQLite cannot parse.
        for *_, step in api.db.execute("EXPLAIN QUERY PLAN " + statement.replace("Inf", "9e999"))
    }
    large_tables = "(events|own|other|alerts|activity|views)"
    # An index that narrows the events to a room and no further is as slow as a scan.
    slow_step_pattern = (
        rf"SCAN {large_tables}\b|SEARCH {large_tables} .*(AUTOMATIC|(by_time|events_1) \(room=\?\))"
    )
    assert any("events_by_time" in step for step in steps)
    assert [step for step in steps if re.match(slow_step_pattern, step)] == []
