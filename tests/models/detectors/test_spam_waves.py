from datetime import timedelta

import msgspec
import pytest

from models.detectors.incidents import MAX_SAMPLES, MAX_USERS
from tests.models.detectors.scenario import REGULARS, SPAM_TEXT, ScenarioBuilder


@pytest.fixture
def scenario():
    return ScenarioBuilder().add_background_posts()


def list_wave_users(scenario: ScenarioBuilder):
    return [alert.users for alert in scenario.detect_alerts("spam-wave")]


@pytest.mark.parametrize("gap_s", [1, 600, 8 * 3600])
def test_spam_wave_opens_at_third_newcomer_with_same_text(scenario: ScenarioBuilder, gap_s):
    users = scenario.generate_usernames(3)
    assert not scenario.add_event_per_user(users[:2], SPAM_TEXT, after_s=gap_s).detect_alerts()
    assert list_wave_users(scenario.add_event(users[2], SPAM_TEXT, after_s=gap_s)) == [users]


def test_spam_wave_ignores_duplicates_outside_window(scenario: ScenarioBuilder):
    assert not scenario.add_event_per_user(
        scenario.generate_usernames(6), SPAM_TEXT, after_s=2 * 86_400
    ).detect_alerts()


def test_spam_wave_merges_several_texts_and_rooms_into_one_alert(scenario: ScenarioBuilder):
    users, spam_lines = (
        scenario.generate_usernames(12),
        [scenario.generate_text() for _ in range(4)],
    )
    for index, user in enumerate(users):
        for line in spam_lines[index % 2 :]:
            scenario.add_event(user, line, room=f"#{index % 3}")
        scenario.add_background_posts(5)

    (alert,) = scenario.detect_alerts()

    assert (alert.users, alert.severity) == (users, "critical")
    assert alert.summary == "12 new accounts posted the same text in 3 rooms."
    assert scenario.detect_alerts(batch_size=7) == [alert]


def test_spam_wave_matches_despite_random_suffixes_and_addressees(scenario: ScenarioBuilder):
    users = scenario.generate_usernames(8)
    for user, addressee in zip(users, REGULARS, strict=False):
        scenario.add_event(user, f"{addressee}: {SPAM_TEXT} {scenario.generate_word()}")
    assert list_wave_users(scenario) == [users]


def test_spam_wave_matches_homoglyphs_and_samples_original_text(scenario: ScenarioBuilder):
    users, texts = scenario.generate_usernames(3), ["free coins", "frее cоins", "FRЕЕ COINS"]
    for user, text in zip(users, texts, strict=True):
        scenario.add_event(user, text)
    (alert,) = scenario.detect_alerts()
    assert [sample["text"] for sample in alert.evidence["samples"]] == texts


def test_spam_wave_matches_same_link_in_different_texts(scenario: ScenarioBuilder):
    users = scenario.generate_usernames(4)
    scenario.add_event(users[0], f"{scenario.generate_text()} https://www.coins.example/win/")
    scenario.add_event(users[1], f"{scenario.generate_text()} coins.example/win")
    scenario.add_event(users[2], scenario.generate_text(), links=("http://coins.example/win#top",))
    scenario.add_event(users[3], f"{scenario.generate_text()} https://coins.example/win")
    assert list_wave_users(scenario) == [users]


def test_spam_wave_threshold_doubles_for_same_site(scenario: ScenarioBuilder):
    users = scenario.generate_usernames(6)
    for user in users:
        assert not scenario.detect_alerts()
        scenario.add_event(
            user, f"{scenario.generate_text()} https://coins.example/{scenario.generate_word()}"
        )
    assert list_wave_users(scenario) == [users]


def test_spam_wave_is_detected_in_edits(scenario: ScenarioBuilder):
    users = scenario.generate_usernames(3)
    for user in users:
        scenario.add_event(user, scenario.generate_text()).add_event(
            user, SPAM_TEXT, kind="edit", target=scenario.events[-1].id
        )
    assert list_wave_users(scenario) == [users]


def test_spam_wave_counts_numbered_accounts_separately(scenario: ScenarioBuilder):
    users = ["spam1", "spam2", "spam3"]
    assert list_wave_users(scenario.add_event_per_user(users, SPAM_TEXT)) == [users]


def test_spam_wave_excludes_regular_who_quotes_it(scenario: ScenarioBuilder):
    users = scenario.generate_usernames(4)
    assert list_wave_users(
        scenario.add_event_per_user([*users[:3], "wren", users[3]], SPAM_TEXT)
    ) == [users]


def test_spam_wave_threshold_is_unaffected_by_spammer_becoming_regular(scenario: ScenarioBuilder):
    users = scenario.generate_usernames(3)
    scenario.add_event_per_user([users[0]] * 8, SPAM_TEXT, after_s=300).add_event_per_user(
        users[1:], SPAM_TEXT
    )
    assert list_wave_users(scenario) == [users]


def test_spam_wave_group_survives_outlier_timestamp(scenario: ScenarioBuilder):
    users = scenario.generate_usernames(4)
    scenario.add_event_per_user(users, SPAM_TEXT)
    scenario.events[-2].ts += timedelta(days=30_000)
    assert list_wave_users(scenario) == [[users[0], users[1], users[3]]]


def test_spam_wave_requires_more_accounts_for_short_text(scenario: ScenarioBuilder):
    users = scenario.generate_usernames(12)
    assert not scenario.add_event_per_user(users[:4], "you all stink").detect_alerts()
    assert list_wave_users(scenario.add_event_per_user(users[4:], "you all stink")) == [users]


def test_spam_wave_ignores_infrequent_identical_greetings(scenario: ScenarioBuilder):
    assert not scenario.add_event_per_user(
        scenario.generate_usernames(20), "hello everyone", after_s=900
    ).detect_alerts()


def test_spam_wave_ignores_newcomers_imitating_regulars(scenario: ScenarioBuilder):
    assert not scenario.add_event_per_user(
        REGULARS[:4] + scenario.generate_usernames(8), SPAM_TEXT
    ).detect_alerts()


def test_spam_wave_ignores_link_first_posted_by_regular(scenario: ScenarioBuilder):
    assert not scenario.add_event_per_user(
        ["wren", *scenario.generate_usernames(4)], "https://tea.example/faq"
    ).detect_alerts()


def test_spam_wave_ignores_imitation_at_startup():
    scenario = ScenarioBuilder()
    assert not scenario.add_event_per_user(
        scenario.generate_usernames(40), SPAM_TEXT
    ).detect_alerts()


@pytest.mark.parametrize(
    ("text", "gap_s"), [(SPAM_TEXT, 600), (f"{SPAM_TEXT} https://c.example", 1)]
)
def test_spam_wave_reports_slow_or_linked_duplicates_at_startup(text, gap_s):
    scenario = ScenarioBuilder()
    users = scenario.generate_usernames(3)
    assert list_wave_users(scenario.add_event_per_user(users, text, after_s=gap_s)) == [users]


def test_spam_wave_ignores_templated_sentences_at_startup():
    scenario = ScenarioBuilder()
    for user, noun in zip(
        scenario.generate_usernames(4), ["oven", "chain", "lens", "tent"], strict=True
    ):
        scenario.add_event(
            user, f"what about the {noun}? that can affect the whole result", room=noun
        )
    assert not scenario.detect_alerts()


def test_spam_wave_counts_reconnect_nicks_as_one_author(scenario: ScenarioBuilder):
    assert not scenario.add_event_per_user(
        ["nettle", "nettle_", "nettle__"], SPAM_TEXT, after_s=600
    ).detect_alerts()


def test_spam_wave_ignores_commit_bot_with_numbered_nicks(scenario: ScenarioBuilder):
    for index in range(20):
        scenario.add_event(
            f"commits{index}", "[teapot] wren pushed 1 new commit to master:", after_s=400
        )
        scenario.add_event(f"commits{index}", f"teapot/master: {scenario.generate_text()}")
    assert not scenario.detect_alerts()


def test_spam_wave_threshold_doubles_for_authors_with_other_content(scenario: ScenarioBuilder):
    for user in scenario.generate_usernames(4):
        scenario.add_event(user, scenario.generate_text(), after_s=3600)
        scenario.add_event(user, "E: Could not get the lock, is another process using it?")
    assert not scenario.detect_alerts()


def test_spam_wave_alert_size_is_bounded(scenario: ScenarioBuilder):
    (alert,) = scenario.add_event_per_user(
        scenario.generate_usernames(MAX_USERS + 200), SPAM_TEXT * 20, after_s=0.1
    ).detect_alerts()
    assert (len(alert.users), len(alert.evidence["samples"])) == (MAX_USERS, MAX_SAMPLES)
    assert alert.evidence["users_capped"] and alert.updated == scenario.events[-1].ts
    assert len(msgspec.json.encode(alert)) < 15_000
