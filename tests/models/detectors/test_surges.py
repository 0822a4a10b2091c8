from datetime import timedelta

from tests.models.detectors.scenario import ScenarioBuilder


def add_day(scenario: ScenarioBuilder, busy_hour=None) -> ScenarioBuilder:
    for hour in range(24):
        scenario.add_background_posts(
            *((100, 6) if hour == busy_hour else (1, 600))
        ).add_background_posts(5, 600)
    return scenario


def test_surge_reports_daily_peak_once_and_peak_at_new_hour():
    scenario = ScenarioBuilder()
    for _ in range(4):
        add_day(scenario, busy_hour=8)
    (first,) = scenario.detect_alerts()
    assert first.opened < scenario.events[0].ts + timedelta(days=1)

    _, alert = add_day(scenario, busy_hour=20).detect_alerts()

    assert (alert.kind, alert.severity, alert.users) == ("surge", "info", [])
    assert alert.evidence["observed"] > 90 and alert.evidence["usual"] == 1


def test_surge_ignores_constantly_high_post_rate():
    assert not ScenarioBuilder().add_background_posts(1_000, gap_s=5).detect_alerts()


def test_surge_ignores_single_high_volume_account():
    scenario = (
        add_day(ScenarioBuilder()).add_background_posts(10, gap_s=3).add_random_posts("nettle", 100)
    )
    assert [alert.kind for alert in scenario.detect_alerts()] == ["flood"]


def test_surge_is_unaffected_by_outlier_timestamps():
    scenario = add_day(add_day(ScenarioBuilder()), busy_hour=5)
    (expected,) = scenario.detect_alerts()
    scenario.events[0].ts -= timedelta(days=20_000)
    scenario.events[30].ts += timedelta(days=20_000)
    assert scenario.detect_alerts() == [expected]
