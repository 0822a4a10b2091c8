import msgspec
import pytest

from models.batch import Batch
from models.core.durations import HOUR_S
from models.detectors.rules import RuleModel
from models.detectors.settings import AlertSettings, Rule
from models.features.extractor import FeatureExtractor
from models.features.settings import ProbationSettings
from models.subgroups.conditions import Condition
from tests.support.events import make_event

LINK_TEXT = "cheap tea at https://shop.example/x"
HAS_LINK = Rule((Condition("links", at_least=1),))
SINGLE_LINK_POST = Rule((Condition("links", at_least=1), Condition("posts", below=2)))
CENTURY_S = 100 * 365 * 24 * HOUR_S


def make_rule_model(*rules, exempt=()):
    return RuleModel("default", rules, ProbationSettings(), AlertSettings(exempt=exempt))


def process_events(rules, *events):
    batch = Batch(events)
    FeatureExtractor().extract_features(batch)
    rules.update(batch)
    return list(batch.alerts.values())


def list_alerted_users(rules, *events):
    return [user for alert in process_events(rules, *events) for user in alert.users]


def test_rule_monotonic_match_alerts_immediately_and_once():
    rules = make_rule_model(HAS_LINK)

    (alert,) = process_events(rules, make_event(1, "moss"), make_event(2, "ads", LINK_TEXT))

    assert (alert.kind, alert.users) == ("rule", ["ads"])
    assert alert.summary == "A new account matches the rule “links >= 1”."
    assert [sample["text"] for sample in alert.evidence["samples"]] == [LINK_TEXT]
    assert not process_events(rules, make_event(3, "ads", LINK_TEXT))


def test_rule_matches_within_idle_timeout_share_incident():
    posts = [
        make_event(index, f"ads{index}", LINK_TEXT, offset_s=offset_s)
        for index, offset_s in enumerate([0, 60, HOUR_S])
    ]

    assert [alert.users for alert in process_events(make_rule_model(HAS_LINK), *posts)] == [
        ["ads0", "ads1"],
        ["ads2"],
    ]


def test_rule_with_upper_bound_is_deferred_to_end_of_probation():
    rules = make_rule_model(SINGLE_LINK_POST)
    assert not process_events(
        rules,
        make_event(1, "ads", LINK_TEXT),
        make_event(2, "wren", LINK_TEXT),
        make_event(3, "wren"),
    )

    later_events = [make_event(index, "moss", offset_s=2 * HOUR_S + index) for index in (4, 5)]
    (alert,) = process_events(rules, *later_events)

    assert alert.users == ["ads"]
    assert alert.closes > later_events[-1].ts


def test_rule_probation_survives_outlier_timestamp():
    outlier = make_event(2, "moss", offset_s=CENTURY_S)

    assert not process_events(
        make_rule_model(SINGLE_LINK_POST),
        make_event(1, "wren", LINK_TEXT),
        outlier,
        make_event(3, "wren"),
    )


def test_rule_ignores_account_after_probation():
    past_post_limit = [make_event(index) for index in range(10)]
    past_window = [make_event(20, "moss"), make_event(21, "moss", LINK_TEXT, offset_s=2 * HOUR_S)]

    assert not process_events(
        make_rule_model(HAS_LINK), *past_post_limit, make_event(10, text=LINK_TEXT), *past_window
    )


def test_rule_added_later_ignores_existing_accounts_even_after_rename():
    model_without_rules, model_with_rule = make_rule_model(), make_rule_model(HAS_LINK)
    process_events(
        model_without_rules,
        make_event(1, "wren"),
        make_event(2, "wren", None, kind="rename", target="wren_"),
    )
    model_with_rule.restore_snapshot(model_without_rules.create_snapshot())

    posts = (
        make_event(3, "wren", LINK_TEXT),
        make_event(4, "wren_", LINK_TEXT),
        make_event(5, "ads", LINK_TEXT),
    )
    assert list_alerted_users(model_with_rule, *posts) == ["ads"]


def test_rule_exempts_moderators_and_bots():
    events = [
        make_event(1, "mod", None, kind="join", attrs={"moderator": True}),
        *(
            make_event(index, user, LINK_TEXT)
            for index, user in enumerate(["mod", "ci-7", "ads"], 2)
        ),
    ]

    assert list_alerted_users(make_rule_model(HAS_LINK, exempt=("ci-*",)), *events) == ["ads"]


def test_rule_applies_only_to_listed_communities():
    other_community_rule = msgspec.structs.replace(HAS_LINK, communities=("oftc",))

    assert not process_events(
        make_rule_model(other_community_rule), make_event(1, "ads", LINK_TEXT)
    )


def test_rule_model_forget_erases_account_on_probation():
    rules = make_rule_model(HAS_LINK, SINGLE_LINK_POST)
    process_events(
        rules, make_event(1, "zyxw", LINK_TEXT, attrs={"email": "z@qpon.example", "id": 10**30})
    )
    assert b"qpon" in rules.create_snapshot()

    rules.forget_user("zyxw")

    assert not any(
        identifier in rules.create_snapshot() for identifier in (b"zyxw", b"qpon", b"shop")
    )
    assert not process_events(
        rules, *(make_event(index, "moss", offset_s=2 * HOUR_S + index) for index in (2, 3))
    )


@pytest.mark.parametrize(
    ("condition", "error_pattern"),
    [
        ({"feature": "link", "at_least": 1}, "is none of"),
        ({"feature": "links"}, "exactly one test"),
        ({"feature": "links", "at_least": 3, "below": 2}, "no number"),
        ({"feature": "links", "equals": "1"}, "is a count"),
        ({"feature": "words", "equals": "tea"}, "is a set"),
        ({"feature": "tld", "below": 3}, "is text"),
        ({"feature": "words", "has": "Tea"}, "lower case"),
    ],
)
def test_rule_rejects_unsatisfiable_condition(condition, error_pattern):
    with pytest.raises(msgspec.ValidationError, match=error_pattern):
        msgspec.convert({"when": [condition]}, Rule)
