from datetime import timedelta

import msgspec
import pytest
from msgspec.structs import replace

from models.detectors.settings import format_rule_toml
from models.subgroups.conditions import Condition
from models.subgroups.config import SearchConfig
from simulator import forum
from streams.analyses.accounts import describe_accounts, load_account_profiles
from streams.app.settings import Settings
from streams.core.errors import Hint, UserError
from streams.runtime.embedded import open_embedded_runtime
from streams.store.alerts import iter_alerts
from streams.store.database import open_store, open_store_exclusive
from tests.support.events import make_event

PROBATION_SETTINGS = Settings().probation


def replay_events(data_directory, events, settings=None):
    with (
        open_store_exclusive(data_directory) as db,
        open_embedded_runtime(db, settings or Settings()) as runtime,
    ):
        for start in range(0, len(events), 97):
            runtime.submit(events[start : start + 97])


def describe_store(data_directory, verdict="spam", community="default", config=None, **options):
    with open_store(data_directory) as db:
        return describe_accounts(
            db, community, PROBATION_SETTINGS, verdict, config or SearchConfig(), **options
        )


def make_verdict(event_id, user, target):
    return make_event(event_id, user, None, room="", kind="verdict", target=target)


def test_describe_accounts_rules_alert_on_exactly_the_covered_accounts(tmp_path):
    parameters = forum.ForumParameters(posts=1_200, users=40, days=20, incidents=12)
    events = [simulated.event for simulated in forum.generate_events(parameters)]
    # Two later events end the last probations.
    last_event = events[-1]
    events += [
        replace(last_event, id=f"end{day_count}", ts=last_event.ts + timedelta(days=day_count))
        for day_count in (1, 2)
    ]
    replay_events(tmp_path / "described", events)
    config = SearchConfig(top=150, relevance_filter=False, depth=1)
    described = [
        *describe_store(tmp_path / "described", "spam", last_event.community, config).patterns,
        *describe_store(
            tmp_path / "described", "spam", last_event.community, ignored=["words"]
        ).patterns,
    ]
    patterns = list({pattern.settings: pattern for pattern in described}.values())
    settings = msgspec.toml.decode(
        "\n".join(pattern.settings for pattern in patterns), type=Settings
    )
    assert {rule.is_deferred for rule in settings.rules} == {True, False}

    replay_events(tmp_path / "live", events, settings)

    with open_store(tmp_path / "live") as db:
        alerts = [alert for alert in iter_alerts(db) if alert.kind == "rule"]
        profiles = load_account_profiles(db, last_event.community, PROBATION_SETTINGS)
    for pattern in patterns:
        covered_users = [
            profile.user
            for profile in profiles
            if all(
                condition.matches_value(profile.get_feature(condition.feature))
                for condition in pattern.when
            )
        ]
        alerted_users = [
            user
            for alert in alerts
            if alert.evidence["conditions"] == pattern.conditions
            for user in alert.users
        ]
        assert sorted(alerted_users) == sorted(covered_users), pattern.conditions
        assert len(alerted_users) == pattern.size


@pytest.fixture
def small_store(tmp_path):
    users = ["ads1", "ads2", "ads3", "wren", "moss", "thorn", "fern"]
    events = [make_event(index, user) for index, user in enumerate(users)]
    events += [
        make_verdict(10, "ads1", "spam"),
        make_verdict(11, "ads2", "spam"),
        make_verdict(12, "wren", "ok"),
    ]
    replay_events(tmp_path, [*events, make_event(13, "ads3", None, kind="ban")])
    return tmp_path


def test_describe_accounts_counts_bans_as_spam_and_unjudged_accounts_as_ok(small_store):
    spam, ok = describe_store(small_store), describe_store(small_store, "ok")

    assert (spam.rows, spam.positives, ok.positives) == (7, 3, 4)
    assert spam.patterns[0].conditions == ["name_digits >= 1"]
    assert (ok.patterns[0].conditions, ok.patterns[0].settings) == (["name_digits = 0"], None)
    assert describe_store(small_store, judged_only=True).rows == 4


def test_describe_accounts_excludes_ignored_features(small_store):
    assert "name_digits" not in str(describe_store(small_store, ignored=["name_digits"]))
    with pytest.raises(UserError, match="no feature digits"):
        describe_store(small_store, ignored=["digits"])


def test_describe_accounts_excludes_erased_accounts(small_store):
    replay_events(small_store, [make_event(20, "ads1", None, room="", kind="forget")])

    assert describe_store(small_store).rows == 6


def test_describe_accounts_without_verdicts_raises_with_hint(tmp_path):
    replay_events(tmp_path, [make_event(1)])

    with pytest.raises(UserError, match="marked as spam") as raised:
        describe_store(tmp_path)
    assert raised.value.hint is Hint.RECORD_VERDICTS


def test_rule_toml_round_trips_any_value():
    text = 'a"\\\n\x1b[2J\x7f\u202e]]\n[notify.x] 茶\U0001f600'
    conditions = (
        Condition(f"attrs.{text}", equals=text),
        Condition("attrs.verified", equals=False),
        Condition("tags_per_post", at_least=1e-7, below=2.5),
        Condition("domain", missing=True),
    )

    rule_toml = format_rule_toml(conditions, (text,))

    (rule,) = msgspec.toml.decode(rule_toml, type=Settings).rules
    assert (rule.when, rule.communities) == (conditions, (text,))
    assert rule_toml.replace("\n", "").isprintable()
