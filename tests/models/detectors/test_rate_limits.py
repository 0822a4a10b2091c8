import pytest

from streams.app.settings import Settings
from streams.monitor.monitor import Monitor
from tests.models.detectors.scenario import REGULARS, SPAM_TEXT, ScenarioBuilder


def test_flood_raises_one_alert_with_evidence():
    scenario = ScenarioBuilder().add_background_posts().add_random_posts("nettle", 30)

    (alert,) = scenario.detect_alerts()

    assert (alert.kind, alert.severity, alert.users) == ("flood", "warning", ["nettle"])
    assert alert.summary == "One account made 10 posts in 10 s."
    assert (alert.evidence["observed"], alert.evidence["usual"]) == (10, 1)
    assert alert.evidence["samples"][-1]["text"] == scenario.events[-1].text
    assert alert.updated == scenario.events[-1].ts < alert.closes


def test_flood_after_alert_closes_opens_new_alert():
    scenario = (
        ScenarioBuilder()
        .add_random_posts("nettle", 9)
        .add_background_posts(20)
        .add_random_posts("nettle", 9)
    )
    first, second = scenario.detect_alerts()
    assert first.id != second.id and first.closes < second.opened


def test_flood_by_several_accounts_raises_one_alert():
    scenario = ScenarioBuilder().add_background_posts()
    attackers = scenario.generate_usernames(5)
    for _ in range(10):
        for user in attackers:
            scenario.add_random_posts(user, 1, after_s=0.1)
    assert [alert.users for alert in scenario.detect_alerts()] == [attackers]


def test_flood_ignores_post_rate_below_limits():
    assert (
        not ScenarioBuilder()
        .add_background_posts()
        .add_random_posts("nettle", 15, after_s=4)
        .detect_alerts()
    )


def test_flood_allows_regular_a_paste_but_not_sustained_posting():
    assert (
        not ScenarioBuilder()
        .add_background_posts()
        .add_random_posts("wren", 60, after_s=0.2)
        .detect_alerts()
    )
    assert (
        ScenarioBuilder().add_background_posts().add_random_posts("wren", 60).detect_alerts("flood")
    )


def test_flood_prevents_reputation_gain():
    scenario = ScenarioBuilder().add_random_posts("nettle", 500, after_s=2)
    (alert,) = scenario.detect_alerts()
    assert alert.updated == scenario.events[-1].ts


@pytest.mark.parametrize(
    ("posts", "summaries"), [(9, []), (25, ["One account made 25 posts in 60 s."])]
)
def test_flood_uses_per_minute_limit_at_minute_resolution(posts, summaries):
    scenario = ScenarioBuilder()
    scenario.now_s = 0
    assert [
        alert.summary
        for alert in scenario.add_random_posts("nettle", posts, after_s=0).detect_alerts()
    ] == summaries


@pytest.mark.parametrize("attrs", [{"bot": True}, {"moderator": True}, {"bot": "true"}])
def test_flood_exempts_moderators_and_bots(attrs):
    assert not ScenarioBuilder().add_random_posts("nettle", 20, attrs=attrs).detect_alerts()


def test_flood_exempts_only_listed_or_flagged_accounts():
    exempt_toml = 'exempt = ["Feed*", "[m]x"]'
    assert (
        not ScenarioBuilder(exempt_toml)
        .add_random_posts("feed42", 20)
        .add_random_posts("[m]x", 20)
        .detect_alerts()
    )
    assert (
        ScenarioBuilder(exempt_toml)
        .add_random_posts("nettle", 20, name="Feed", attrs={"bot": "false"})
        .detect_alerts()
    )


def test_flood_exemption_follows_latest_verdict():
    scenario = (
        ScenarioBuilder()
        .add_event("nettle", kind="verdict", target="ok", room="")
        .add_random_posts("nettle", 20)
    )
    assert not scenario.detect_alerts()
    assert (
        scenario.add_event("nettle", kind="ban")
        .add_random_posts("nettle", 20)
        .detect_alerts("flood")
    )


def test_reputation_persists_across_rename():
    scenario = (
        ScenarioBuilder().add_background_posts().add_event("wren", kind="rename", target="jenny")
    )
    assert not scenario.add_random_posts("jenny", 15, after_s=0.3).detect_alerts()


def test_repeat_ignores_invisible_suffixes():
    scenario = ScenarioBuilder().add_background_posts()
    for text in ("what a nice run", "what a nice run \U000e0000", "what a nice run \u034f") * 2:
        scenario.add_event("nettle", text, after_s=5)
    (alert,) = scenario.detect_alerts()
    assert (alert.kind, alert.evidence["observed"]) == ("repeat", 6)


def test_repeat_across_rooms_raises_one_alert():
    scenario = ScenarioBuilder()
    for room in "abcdef":
        text = f"{SPAM_TEXT} https://coins.example {scenario.generate_word()}"
        scenario.add_event("nettle", text, room=room, after_s=61)
    (alert,) = scenario.detect_alerts()
    assert (alert.kind, alert.rooms[-1]) == ("repeat", "f")


def test_repeat_reclassified_as_flood_keeps_alert_id():
    scenario = ScenarioBuilder().add_event_per_user(["nettle"] * 5, SPAM_TEXT)
    (before,) = scenario.detect_alerts()
    (after,) = scenario.add_event_per_user(["nettle"] * 7, SPAM_TEXT).detect_alerts()
    assert (before.kind, after.kind, after.id) == ("repeat", "flood", before.id)
    assert after.revision > before.revision


def test_repeat_ignores_recurring_line_in_pasted_code():
    scenario = ScenarioBuilder()
    for _ in range(5):
        scenario.add_event("nettle", "return error.OutOfMemory;", after_s=4).add_random_posts(
            "nettle", 2, after_s=4
        )
    assert not scenario.detect_alerts()


def test_repeat_ignores_edits():
    scenario = (
        ScenarioBuilder()
        .add_event("nettle", SPAM_TEXT)
        .add_event_per_user(["nettle"] * 12, SPAM_TEXT, kind="edit", target="0")
    )
    assert not scenario.detect_alerts()


def test_repeat_ignores_redelivered_events():
    (post,) = ScenarioBuilder().add_event("nettle", SPAM_TEXT).events
    assert len(Monitor(Settings()).process_events([post] * 12)) == 1


def test_repeat_limit_is_higher_in_repetitive_room():
    def detect_repeats(scenario: ScenarioBuilder):
        return scenario.add_event_per_user(
            ["nettle"] * 5, "go team go go", after_s=5
        ).detect_alerts("repeat")

    assert detect_repeats(ScenarioBuilder().add_background_posts(50))
    assert not detect_repeats(
        ScenarioBuilder()
        .add_background_posts(50)
        .add_event_per_user(REGULARS * 3, "what a goal", after_s=2)
    )


def test_mention_spam_reports_post_mentioning_many_users():
    (alert,) = (
        ScenarioBuilder()
        .add_background_posts()
        .add_event("nettle", " ".join(REGULARS) + " look here")
        .detect_alerts()
    )
    assert (alert.kind, alert.evidence["observed"]) == ("mention-spam", 10)


def test_mention_spam_sums_mentions_over_one_minute():
    scenario = ScenarioBuilder()
    for _ in range(3):
        scenario.add_event(
            "nettle",
            scenario.generate_text(),
            mentions=tuple(scenario.generate_usernames(4)),
            after_s=10,
        )
    assert scenario.detect_alerts("mention-spam")


def test_mention_spam_ignores_individual_replies_and_regulars_thanks():
    scenario = ScenarioBuilder().add_background_posts()
    for user in REGULARS:
        scenario.add_event(
            "nettle", f"{user}: {scenario.generate_text()}", mentions=(user,), after_s=4
        )
    assert not scenario.add_event("wren", "thanks to " + ", ".join(REGULARS[1:8])).detect_alerts()
