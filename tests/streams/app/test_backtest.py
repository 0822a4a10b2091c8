from datetime import timedelta

import pytest
from msgspec.structs import replace

from streams.app.backtest import AlertBacktest
from streams.app.settings import Settings
from tests.models.detectors.scenario import ScenarioBuilder


def test_report_days_ignore_an_outlier_timestamp():
    events = ScenarioBuilder().add_background_posts(25, gap_s=3_600).events
    outlier = replace(events[0], id="outlier", ts=events[0].ts.replace(year=1970))
    report = AlertBacktest(Settings(), [outlier, *events]).build_report()
    assert report.days == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(("offset_hours", "expected_days"), [(0, 1), (12, 1.5), (240, 2)])
def test_report_days_are_the_union_of_the_communities_intervals(offset_hours, expected_days):
    events = ScenarioBuilder().add_background_posts(25, gap_s=3_600).events
    offset = timedelta(hours=offset_hours)
    shifted_events = [replace(post, community="other", ts=post.ts + offset) for post in events]
    report = AlertBacktest(Settings(), events + shifted_events).build_report()
    assert report.days == pytest.approx(expected_days, abs=0.01)
