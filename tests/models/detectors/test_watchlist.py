import pytest

from tests.models.detectors.scenario import ScenarioBuilder

TERMS = 'watch.terms = ["free coins", "fail", "scam*", "c++", "詐欺"]'


@pytest.mark.parametrize(
    ("text", "term"),
    [
        ("get FREE  coins!", "free coins"),
        ("frее cоins", "free coins"),
        ("fr\u200bee 𝐜𝐨𝐢𝐧𝐬", "free coins"),
        ("a scammer", "scam*"),
        ("I like c++.", "c++"),
        ("これは詐欺です", "詐欺"),
        ("carefree coins", None),
        ("fall, failure", None),
    ],
)
def test_watched_term_matches_whole_words_of_skeleton(text, term):
    alerts = ScenarioBuilder(TERMS).add_event("wren", text).detect_alerts()
    matches = [(alert.evidence["term"], alert.evidence["samples"][0]["text"]) for alert in alerts]
    assert matches == ([(term, text)] if term else [])


def test_watched_term_updates_one_alert_with_its_conversation():
    scenario = (
        ScenarioBuilder(TERMS)
        .add_event("wren", "any news?")
        .add_event("moss", "free coins", reply_to="0")
    )
    (alert,) = scenario.add_event("fern", "free coins?", reply_to="1").detect_alerts()
    assert (alert.severity, alert.users) == ("info", ["moss", "fern"])
    assert alert.evidence["conversations"] == [{"room": "#tea", "conversation": "0"}]


def test_watched_term_is_detected_in_edit():
    assert (
        ScenarioBuilder(TERMS)
        .add_event("wren", "hi")
        .add_event("wren", "free coins", kind="edit", target="0")
        .detect_alerts()
    )


def test_watched_user_reports_each_new_contact_once():
    def list_contacts():
        return [alert.users for alert in scenario.detect_alerts() if "talked with" in alert.summary]

    scenario = (
        ScenarioBuilder('watch.users = ["Nettle"]')
        .add_event("wren", "hi")
        .add_event("nettle", "hi", reply_to="0")
    )
    assert "A watched user spoke." in [alert.summary for alert in scenario.detect_alerts()]
    assert list_contacts() == [["nettle", "wren"]]

    scenario.add_event("wren", "again", reply_to="1", after_s=7_200)
    assert len(list_contacts()) == 1

    scenario.add_event("moss", "hello", reply_to="1")
    assert list_contacts()[1:] == [["moss", "nettle"]]
