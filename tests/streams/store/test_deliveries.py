import math
import sqlite3
from contextlib import closing
from datetime import timedelta
from importlib.resources import files

import pytest

from streams.delivery.settings import Destination
from streams.store.database import open_store_exclusive
from streams.store.deliveries import Outbox, list_delivery_statuses, subscribe_destinations
from streams.store.erasure import erase_expired_data
from streams.store.schema import migrate_schema
from streams.store.writer import ResultWriter
from tests.support.alerts import make_alert
from tests.support.events import START_TIME

DESTINATIONS = {"hook": Destination("webhook", url_env="UNUSED")}


@pytest.fixture
def db(tmp_path):
    with open_store_exclusive(tmp_path) as db:
        yield db


def write_alerts(db, *alerts):
    with db:
        ResultWriter(db).write_results(alerts)


def drain_outbox(db, now_s=0.0):
    """Mark every delivery that is due at `now_s` as sent, and return their alerts."""
    outbox, sent_alerts = Outbox(db, "hook", 300), []
    while delivery := outbox.get_next_delivery(now_s):
        outbox.mark_delivery_done(delivery.alert, now_s, refused=False)
        sent_alerts.append(delivery.alert)
    return sent_alerts


def test_outbox_doubles_interval_between_updates(db):
    sent_at_minutes = []
    with subscribe_destinations(db, DESTINATIONS, None):
        for minute in range(180):
            write_alerts(db, make_alert(revision=minute))
            sent_at_minutes += [minute for _ in drain_outbox(db, minute * 60)]

    assert sent_at_minutes == [0, 5, 15, 35, 75, 155]
    assert drain_outbox(db, math.inf) == [make_alert(revision=179)]


def test_outbox_sends_severity_increase_immediately(db):
    with subscribe_destinations(db, DESTINATIONS, None):
        write_alerts(db, make_alert())
        drain_outbox(db)
        write_alerts(db, make_alert(revision=2, severity="critical"))

    assert drain_outbox(db) == [make_alert(revision=2, severity="critical")]


def test_outbox_keeps_revision_written_during_request(db):
    outbox = Outbox(db, "hook", 300)
    with subscribe_destinations(db, DESTINATIONS, None):
        write_alerts(db, make_alert())
        in_flight_alert = outbox.get_next_delivery(0).alert
        write_alerts(db, make_alert(revision=2))
        outbox.mark_delivery_done(in_flight_alert, 0, refused=False)

    assert drain_outbox(db, 300) == [make_alert(revision=2)]


def test_outbox_ignores_revision_rewritten_after_crash(db):
    with subscribe_destinations(db, DESTINATIONS, None):
        write_alerts(db, make_alert(revision=5))
        drain_outbox(db)
        write_alerts(db, make_alert(revision=4), make_alert(revision=5))

    assert drain_outbox(db, math.inf) == []


def test_subscription_enqueues_in_transaction_of_alert(db):
    with subscribe_destinations(db, DESTINATIONS, None):
        ResultWriter(db).write_results([make_alert()])
        assert db.execute("SELECT count(*) FROM deliveries").fetchone() == (1,)
        db.rollback()

    assert db.execute("SELECT count(*) FROM deliveries").fetchone() == (0,)


def test_subscription_enqueues_only_within_its_block(db):
    write_alerts(db, make_alert("before"))
    with subscribe_destinations(db, DESTINATIONS, None):
        write_alerts(db, make_alert("during"))
    write_alerts(db, make_alert("after"))

    assert drain_outbox(db) == [make_alert("during")]


def test_outbox_returns_matching_alerts_by_descending_severity(db):
    filtered_destinations = {
        "hook": Destination("webhook", url_env="UNUSED", communities=("libera", "libera"))
    }
    expected = [make_alert("critical", severity="critical"), make_alert("warning")]
    with subscribe_destinations(db, filtered_destinations, None):
        write_alerts(
            db,
            make_alert("info", severity="info"),
            make_alert("other-community", community="oftc"),
            *expected[::-1],
        )

    assert drain_outbox(db) == expected


def test_subscription_skips_alerts_closed_before_cutoff(db):
    recent_alert = make_alert("recent", closes=START_TIME + timedelta(days=2, microseconds=5))
    with subscribe_destinations(db, DESTINATIONS, (START_TIME + timedelta(days=1)).timestamp()):
        write_alerts(db, make_alert("old"), recent_alert)

    assert drain_outbox(db) == [recent_alert]


def test_delivery_totals_survive_retention(db):
    with subscribe_destinations(db, DESTINATIONS, None):
        write_alerts(db, make_alert("a"), make_alert("b"))
    Outbox(db, "hook", 300).mark_delivery_done(make_alert("a"), 0, refused=True)
    drain_outbox(db)
    with db:
        erase_expired_data(db, (START_TIME + timedelta(days=1)).timestamp())

    assert db.execute("SELECT count(*) FROM deliveries").fetchone() == (0,)
    assert [(status.sent, status.refused) for status in list_delivery_statuses(db)] == [(1, 1)]


def test_migration_preserves_delivery_totals():
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(files("streams.store").joinpath("migrations/0001_initial.sql").read_text())
        db.executescript(
            """PRAGMA user_version = 1;
            INSERT INTO deliveries (destination, community, id, revision, level, messages, refusals)
            VALUES ('hook', 'libera', 'a', 1, 1, 2, 1), ('hook', 'libera', 'b', 1, 1, 3, 0);"""
        )
        migrate_schema(db)
        assert [(status.sent, status.refused) for status in list_delivery_statuses(db)] == [(5, 1)]
