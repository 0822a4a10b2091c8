from models.batch import Batch
from models.detectors.incidents import MAX_INCIDENTS, IncidentTracker
from tests.support.events import make_event

KEY = "flood", "#tea"


def report_and_publish(incidents, *events):
    batch = Batch(events)
    for reported_event in events:
        incidents.report_event(KEY, reported_event, "warning", idle_timeout_s=60).set_explanation(
            "Too much.", observed=1
        )
    incidents.publish_alerts("c", batch)
    return list(batch.alerts.values())


def test_incident_keeps_one_id_until_it_closes():
    incidents = IncidentTracker()
    (initial_alert,) = report_and_publish(incidents, make_event(0, offset_s=0))
    (updated_alert,) = report_and_publish(
        incidents, make_event(1, "moss", offset_s=50), make_event(2, offset_s=110)
    )
    (next_alert,) = report_and_publish(incidents, make_event(3, offset_s=171))

    assert initial_alert.id == updated_alert.id != next_alert.id
    assert (initial_alert.revision, updated_alert.revision) == (1, 3)
    assert (initial_alert.users, updated_alert.users) == (["wren"], ["wren", "moss"])
    assert updated_alert.closes == make_event(0, offset_s=170).ts
    assert report_and_publish(incidents) == []


def test_incident_late_event_updates_opened_but_not_updated():
    (alert,) = report_and_publish(
        IncidentTracker(), make_event(0, offset_s=100), make_event(1, offset_s=70)
    )
    assert (alert.opened, alert.updated) == (
        make_event(0, offset_s=70).ts,
        make_event(0, offset_s=100).ts,
    )


def test_forget_user_removes_user_from_later_alerts():
    incidents = IncidentTracker()
    report_and_publish(incidents, make_event(0, "nettle", "a secret"), make_event(1))
    incidents.forget_user("nettle")
    (alert,) = report_and_publish(incidents, make_event(2))
    assert "nettle" not in repr(alert) and "secret" not in repr(alert)


def test_incident_tracker_limits_incident_count():
    incidents = IncidentTracker()
    for index in range(2 * MAX_INCIDENTS):
        incidents.report_event(("flood", str(index)), make_event(index), "warning", 60)
    assert len(incidents.latest_by_key) <= MAX_INCIDENTS
