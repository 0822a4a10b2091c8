from tests.models.detectors.scenario import REGULARS, ScenarioBuilder


def make_topic_scenario(authors, topic):
    scenario = ScenarioBuilder()
    for block in range(40):
        scenario.add_background_posts(10, topic=block % 3)
    for index in range(60):
        text = f"the outage {scenario.generate_text()}"
        scenario.add_event(authors[index % len(authors)], text, after_s=31, topic=topic)
    return scenario


def test_topic_burst_reports_rare_topic_once_with_keywords():
    scenario = make_topic_scenario(REGULARS, topic=7)
    (alert,) = scenario.detect_alerts()
    assert (alert.kind, alert.severity, alert.users) == ("topic-burst", "info", [])
    assert (alert.evidence["topic"], alert.evidence["words"]) == (7, ["outage"])
    assert scenario.detect_alerts(batch_size=13) == [alert]


def test_topic_burst_ignores_baseline_topic():
    assert not make_topic_scenario(REGULARS, topic=1).detect_alerts()


def test_topic_burst_requires_minimum_author_count():
    assert not make_topic_scenario(REGULARS[:3], topic=7).detect_alerts()
