import pytest

from models.batch import Batch
from models.features.account_features import FEATURES
from models.features.extractor import FeatureExtractor
from models.features.new_account_tracker import NewAccountTracker, ProfileChange
from models.features.registry import AccountRegistry
from models.features.settings import ProbationSettings
from tests.support.events import START_TIME, make_event


def track_events(*events, parent_users=None, **options) -> list[ProfileChange]:
    batch = Batch(events)
    batch.parent_users = parent_users or batch.parent_users
    FeatureExtractor().extract_features(batch)
    return list(
        NewAccountTracker().track_batch(
            batch, AccountRegistry().record_batch(batch), ProbationSettings(), **options
        )
    )


def test_profile_computes_every_feature():
    spam_text = "Cheap tea today #deal https://www.Shop.example/a?b"
    attrs = {"email": "ad77@Mail.example", "verified": False}
    events = [
        make_event(0, "moss", spam_text, attrs={"email": "moss@post.example"}),
        make_event(1, "ads2027", None, kind="join", name="Best Tea 4u", attrs=attrs),
        make_event(3, "ads2027", spam_text, tags=("Tea", "free")),
        make_event(4, "ads2027", spam_text, room="#coffee", links=("http://user@other.test:80/",)),
        make_event(5, "moss", "stop that"),
    ]

    profile = track_events(*events, parent_users=[None, None, None, "ads2027", "ads2027"])[
        -1
    ].profile

    assert {name: profile.get_feature(name) for name in [*FEATURES, "attrs.verified"]} == {
        "name_length": 7,
        "name_digits": 4,
        "display_name_length": 11,
        "display_name_digits": 1,
        "display_name_words": 3,
        "email_length": 17,
        "email_digits": 2,
        "domain": "mail.example",
        "tld": "example",
        "domain_accounts": 1,
        "tld_accounts": 2,
        "first_post_delay_s": 14,
        "posts": 2,
        "rooms": 2,
        "links": 3,
        "tags": 4,
        "repeats": 1,
        "copies": 1,
        "replies_received": 1,
        "tags_per_post": 2,
        "characters_per_post": len(spam_text),
        "link_hosts": {"shop.example", "other.test"},
        "tag_names": {"tea", "free", "deal"},
        "words": {"cheap", "tea", "today"},
        "attrs.verified": False,
    }


@pytest.mark.parametrize(
    ("registered", "delay_s"),
    [
        ("2026-03-02T10:00:00+01:00", 3_600),
        ("2026-03-02", 36_000),
        (START_TIME.timestamp() - 5, 5),
        (str(int(START_TIME.timestamp()) - 5), 5),
        ("last spring", None),
        (True, None),
        (1e300, None),
    ],
)
def test_first_post_delay_is_measured_from_registration(registered, delay_s):
    (change,) = track_events(make_event(0, attrs={"registered": registered}))

    assert change.profile.get_feature("first_post_delay_s") == delay_s


def test_tracker_finalizes_oldest_profiles_above_max_profiles():
    changes = track_events(
        *(make_event(index, f"user{index}") for index in range(6)), max_profiles=3
    )

    assert [change.profile.user for change in changes if change.is_final] == ["user0", "user1"]
