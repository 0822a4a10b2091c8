"""Account features. Most are those of Atzmueller et al. 2009."""

from enum import Enum

import msgspec

from models.core.events import Attribute
from models.core.state import StoredState
from models.subgroups.conditions import Condition, FeatureValue

ATTRIBUTE_PREFIX = "attrs."


class FeatureKind(Enum):
    """A feature's type, and how it can change after the first post. Values appear in errors."""

    FIXED_TEXT = "text"
    FIXED_NUMBER = "a number"
    RISING_COUNT = "a count"
    MEAN = "a mean"
    GROWING_SET = "a set"


FEATURES = {
    "name_length": FeatureKind.FIXED_NUMBER,
    "name_digits": FeatureKind.FIXED_NUMBER,
    "display_name_length": FeatureKind.FIXED_NUMBER,
    "display_name_digits": FeatureKind.FIXED_NUMBER,
    "display_name_words": FeatureKind.FIXED_NUMBER,
    "email_length": FeatureKind.FIXED_NUMBER,
    "email_digits": FeatureKind.FIXED_NUMBER,
    "domain": FeatureKind.FIXED_TEXT,
    "tld": FeatureKind.FIXED_TEXT,
    "domain_accounts": FeatureKind.FIXED_NUMBER,
    "tld_accounts": FeatureKind.FIXED_NUMBER,
    "first_post_delay_s": FeatureKind.FIXED_NUMBER,
    "posts": FeatureKind.RISING_COUNT,
    "rooms": FeatureKind.RISING_COUNT,
    "links": FeatureKind.RISING_COUNT,
    "tags": FeatureKind.RISING_COUNT,
    "repeats": FeatureKind.RISING_COUNT,
    "copies": FeatureKind.RISING_COUNT,
    "replies_received": FeatureKind.RISING_COUNT,
    "tags_per_post": FeatureKind.MEAN,
    "characters_per_post": FeatureKind.MEAN,
    "link_hosts": FeatureKind.GROWING_SET,
    "tag_names": FeatureKind.GROWING_SET,
    "words": FeatureKind.GROWING_SET,
}


class AccountProfile(StoredState):
    """The features of an account on probation. The `dict[str, None]` fields are ordered sets."""

    user: str
    first_post_s: float
    static_features: dict[str, Attribute] = msgspec.field(name="fixed")
    posts: int = 0
    links: int = 0
    tags: int = 0
    repeats: int = 0
    copies: int = 0
    replies_received: int = 0
    # None if the posts carry only metadata.
    character_count: int | None = msgspec.field(default=None, name="characters")
    rooms: dict[str, None] = {}
    link_hosts: dict[str, None] = {}
    tag_names: dict[str, None] = {}
    words: dict[str, None] = {}
    fingerprints: list[int] = []

    def get_feature(self, feature: str) -> FeatureValue:
        """Return the value of `feature`, or None if it is missing."""
        if feature == "rooms":
            return len(self.rooms)
        if feature == "tags_per_post":
            return self.tags / self.posts
        if feature == "characters_per_post":
            return None if self.character_count is None else self.character_count / self.posts
        if FEATURES.get(feature) is FeatureKind.GROWING_SET:
            return frozenset(getattr(self, feature))
        if FEATURES.get(feature) is FeatureKind.RISING_COUNT:
            return int(getattr(self, feature))
        return self.static_features.get(feature)


def is_monotonic(condition: Condition) -> bool:
    """Return whether `condition`, once true for an account, stays true until probation ends."""
    kind = FEATURES.get(condition.feature)
    if kind is FeatureKind.RISING_COUNT:
        return condition.is_interval and condition.below is None
    return kind is not FeatureKind.MEAN


def validate_condition(condition: Condition) -> None:
    """Raise `ValueError` if no account can satisfy `condition`, which would disable its rule."""
    feature = condition.feature
    if feature.startswith(ATTRIBUTE_PREFIX):
        if condition.has is not None:
            raise ValueError(f"`{feature}` is not a set, so `has` can never match")
        return
    if feature not in FEATURES:
        raise ValueError(f"`{feature}` is none of {', '.join(FEATURES)} or {ATTRIBUTE_PREFIX}NAME")
    kind = FEATURES[feature]
    if kind is FeatureKind.GROWING_SET:
        is_compatible = condition.has is not None
    elif kind is FeatureKind.FIXED_TEXT:
        is_compatible = condition.missing or isinstance(condition.equals, str)
    else:
        is_compatible = condition.has is None and not isinstance(condition.equals, str)
    if not is_compatible:
        raise ValueError(f"`{feature}` is {kind.value}, so `{condition}` can never match")
    if any(text != text.lower() for text in (condition.has, condition.equals) if type(text) is str):
        raise ValueError(f"`{feature}` is stored in lower case, so `{condition}` can never match")
