from datetime import UTC, datetime, timedelta

import pytest

from models.core.results import Alert
from streams.app.settings import Settings
from streams.queries.alerts import KindPrecision, compute_precisions, list_alerts
from streams.runtime.embedded import open_embedded_runtime
from streams.store.alerts import AlertFilter
from streams.store.database import open_store_exclusive
from streams.store.verdicts import load_verdicts
from streams.store.writer import ResultWriter
from tests.models.detectors.scenario import ScenarioBuilder
from tests.support.events import START_TIME, make_event
from tests.support.stored_events import store_events


def test_compute_precisions_counts_bans_and_latest_verdicts(tmp_path):
    scenario = ScenarioBuilder()
    for user in ("banned", "pardoned", "marked", "unjudged"):
        scenario.add_random_posts(user, 10, room=f"#{user}")
    scenario.add_event_per_user(["banned", "pardoned"], kind="ban")
    scenario.add_event_per_user(["pardoned", "marked"], kind="verdict", target="ok", room="")
    scenario.add_event("marked", kind="verdict", target="spam", room="")
    scenario.add_event("unjudged", kind="ban", community="elsewhere")

    with open_store_exclusive(tmp_path) as db:
        with open_embedded_runtime(db, Settings()) as runtime:
            runtime.submit(scenario.events)
        verdicts = load_verdicts(db, "default")
        judged_alerts = list_alerts(db, AlertFilter())

    assert verdicts == {"banned": "spam", "pardoned": "ok", "marked": "spam"}
    assert compute_precisions(judged_alerts) == [KindPrecision("flood", 4, 2, 1, 2 / 3)]


def make_alert(alert_id, opened_s, **fields):
    """Return a closed flood alert that opened `opened_s` after `START`, overridden by `fields`."""
    opened = START_TIME + timedelta(seconds=opened_s)
    defaults = {
        "community": "default",
        "kind": "flood",
        "severity": "warning",
        "rooms": ["#tea"],
        "users": ["wren"],
        "updated": opened,
        "closes": datetime(2020, 1, 1, tzinfo=UTC),
    }
    return Alert(
        id=alert_id, opened=opened, summary="", evidence={}, revision=1, **defaults | fields
    )


LAST_UPDATE = START_TIME + timedelta(hours=1, milliseconds=500)
# In order of opening. `b1` and `b2` open at the same time.
ALERTS = {
    alert.id: alert
    for alert in [
        make_alert("a1", 0, updated=LAST_UPDATE),
        make_alert("a2", 10, kind="surge", severity="info", rooms=["#Küche", "#jam"], users=[]),
        make_alert("b1", 20, kind="spam-wave", severity="critical", users=["moss", "Éva"]),
        make_alert("b2", 20, closes=datetime(2999, 1, 1, tzinfo=UTC)),
        make_alert("c1", 30, community="other"),
    ]
}


@pytest.fixture(scope="module")
def alert_db(tmp_path_factory):
    with open_store_exclusive(tmp_path_factory.mktemp("alerts")) as db:
        store_events(db, [make_event(1), make_event(1, community="other")])
        with db:
            ResultWriter(db).write_results(ALERTS.values())
        yield db


@pytest.mark.parametrize(
    ("conditions", "expected_ids"),
    [
        ({}, "a1 a2 b1 b2 c1"),
        ({"community": "other"}, "c1"),
        ({"community": "absent"}, ""),
        ({"id_prefix": "b"}, "b1 b2"),
        ({"id_prefix": "b1"}, "b1"),
        ({"id_prefix": "1"}, ""),
        ({"id_prefix": "%"}, ""),
        ({"kinds": ["surge"]}, "a2"),
        ({"kinds": ["surge", "spam-wave"]}, "a2 b1"),
        ({"min_severity": "warning"}, "a1 b1 b2 c1"),
        ({"min_severity": "critical"}, "b1"),
        ({"room": "#jam"}, "a2"),
        ({"room": "KÜCHE"}, "a2"),
        ({"room": "#ja"}, ""),
        ({"user": "moss"}, "b1"),
        ({"user": "éVA"}, "b1"),
        ({"user": "tea"}, ""),
        ({"updated_since": START_TIME + timedelta(seconds=20)}, "a1 b1 b2 c1"),
        ({"updated_since": LAST_UPDATE}, "a1"),
        ({"updated_since": LAST_UPDATE + timedelta(milliseconds=100)}, ""),
        ({"only_open": True}, "b2"),
        ({"opened_before": ALERTS["b1"]}, "a1 a2"),
        ({"opened_before": ALERTS["b2"]}, "a1 a2 b1"),
        ({"community": "default", "room": "tea", "user": "wren", "id_prefix": "b"}, "b2"),
    ],
)
def test_alert_filter_selects_alerts_that_meet_all_conditions(alert_db, conditions, expected_ids):
    matches = list_alerts(alert_db, AlertFilter(**conditions))
    assert [match.alert.id for match in matches] == expected_ids.split()
