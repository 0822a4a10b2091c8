"""Subgroup discovery over the store's accounts, with the features that the live rules use."""

import sqlite3
from collections.abc import Collection, Sequence

from models.batch import Batch
from models.core.events import Verdict
from models.detectors.settings import format_rule_toml
from models.features.account_features import ATTRIBUTE_PREFIX, FEATURES, AccountProfile
from models.features.extractor import FeatureExtractor
from models.features.new_account_tracker import NewAccountTracker
from models.features.registry import AccountRegistry
from models.features.settings import ProbationSettings
from models.subgroups.config import SearchConfig
from streams.analyses.subgroups import FeatureTable, SubgroupReport, describe_rows
from streams.core.errors import Hint, UserError
from streams.store.event_log import iter_event_batches
from streams.store.posts import list_parent_authors
from streams.store.rooms import list_communities
from streams.store.verdicts import load_verdicts


def describe_accounts(
    db: sqlite3.Connection,
    community: str,
    settings: ProbationSettings,
    verdict: Verdict,
    config: SearchConfig,
    *,
    ignored: Collection[str] = (),
    judged_only: bool = False,
) -> SubgroupReport:
    """Find the patterns that distinguish the accounts of `community` that have `verdict`.

    An account without a verdict counts as `ok`, since moderators seldom mark harmless accounts.
    `judged_only` excludes those accounts, and `ignored` names the features to exclude.
    """
    for name in ignored:
        if name not in FEATURES and not name.startswith(ATTRIBUTE_PREFIX):
            raise UserError(f"There is no feature {name}. The features are {', '.join(FEATURES)}.")
    verdicts = load_verdicts(db, community)
    profiles = load_account_profiles(db, community, settings) if verdicts else []
    profiles = [profile for profile in profiles if profile.user in verdicts or not judged_only]
    labels = [verdicts.get(profile.user, "ok") for profile in profiles]
    if "spam" not in labels:
        raise UserError(
            f"Nobody who has posted in {community} is banned or marked as spam, so there is "
            "nothing to compare.",
            Hint.RECORD_VERDICTS,
        )
    if "ok" not in labels:
        raise UserError(f"All these accounts in {community} are spam: none is left to compare.")
    table = {
        name: values
        for name, values in build_feature_table(profiles).items()
        if name not in ignored
    }
    is_target = [label == verdict for label in labels]
    description = describe_rows(table, f"verdict = {verdict}", is_target, config)
    if verdict == "spam":
        communities = (community,) if len(list_communities(db)) > 1 else ()
        for pattern in description.patterns:
            pattern.settings = format_rule_toml(pattern.when, communities)
    return description


def load_account_profiles(
    db: sqlite3.Connection, community: str, settings: ProbationSettings
) -> list[AccountProfile]:
    """Replay the events of `community`, and return the profile of each account that has posted.

    An account that is still on probation has its features as of the last event.
    """
    extractor, registry, tracker = FeatureExtractor(), AccountRegistry(), NewAccountTracker()
    profiles: dict[str, AccountProfile] = {}
    for events in iter_event_batches(db, community, 0):
        batch = Batch(events)
        batch.parent_users = list_parent_authors(db, community, events)
        extractor.extract_features(batch)
        for change in tracker.track_batch(batch, registry.record_batch(batch), settings):
            profiles.setdefault(change.profile.user, change.profile)
    return list(profiles.values())


def build_feature_table(profiles: Sequence[AccountProfile]) -> FeatureTable:
    """Return one column per feature of `profiles`, without the constant columns."""
    attribute_names = {
        name
        for profile in profiles
        for name in profile.static_features
        if name.startswith(ATTRIBUTE_PREFIX)
    }
    table = {
        name: [profile.get_feature(name) for profile in profiles]
        for name in [*FEATURES, *sorted(attribute_names)]
    }
    return {name: values for name, values in table.items() if len(set(values)) > 1}
