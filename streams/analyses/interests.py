"""The interest group analysis, and the comparison of two users."""

import sqlite3
from functools import partial

import msgspec

from models.interests.results import Interests, Neighbour, PairSimilarity
from models.interests.settings import InterestSettings, parse_window
from streams.analyses.analysis import Analysis
from streams.analyses.settings import AnalysisConfig
from streams.core.errors import UserError
from streams.store.analyses import AnalysisAge, load_analysis
lazy from models.interests import correlation
lazy from models.interests.groups import find_interests
lazy from streams.analyses.history import load_history

_ANALYSIS_NAME = "interests"


class GroupMembers(msgspec.Struct):
    id: int
    members: list[str]


class InterestsByUser(msgspec.Struct):
    """The fields of `Interests` that a user query needs. Decoding skips the others."""

    settings: InterestSettings
    approximate: bool
    groups: list[GroupMembers]
    neighbours: dict[str, msgspec.Raw]

    def find_group_id(self, user: str) -> int | None:
        return next((group.id for group in self.groups if user in group.members), None)

    def get_neighbours(self, user: str) -> list[Neighbour]:
        return msgspec.json.decode(self.neighbours.get(user, b"[]"), type=list[Neighbour])


def _compute_interests(
    name: str,
    override: InterestSettings | None,
    db: sqlite3.Connection,
    community: str,
    settings: AnalysisConfig,
) -> Interests:
    """Compute interest groups with the settings `override`, or else with `settings.interests`.

    Group ids carry over from the result stored under `name`, or else from the default result.
    """
    stored = (
        load_analysis(db, community, stored_name, Interests)
        for stored_name in (name, _ANALYSIS_NAME)
    )
    previous, _ = next(filter(None, stored), (None, None))
    return find_interests(load_history(db, community), override or settings.interests, previous)


INTERESTS = Analysis(_ANALYSIS_NAME, partial(_compute_interests, _ANALYSIS_NAME, None))


def load_or_refresh_interests(
    db: sqlite3.Connection, community: str, settings: AnalysisConfig, requested: InterestSettings
) -> tuple[Interests, AnalysisAge]:
    """Return the stored groups if they are current and match `requested`, or else new ones."""
    # Other settings use another name, so that their result does not replace the default one.
    name = _ANALYSIS_NAME if requested == settings.interests else "interests with options"
    analysis = Analysis(name, partial(_compute_interests, name, requested))
    return analysis.load_or_refresh_result(
        db,
        community,
        settings,
        Interests,
        lambda stored, age: age.current and stored.settings == requested,
    )


def compare_users(
    db: sqlite3.Connection, community: str, pair: tuple[str, str], settings: InterestSettings
) -> PairSimilarity:
    """Return the similarity of the timelines of the two users in `pair`."""
    history = load_history(db, community)
    for user in pair:
        if user not in history.names.users:
            raise UserError(f"{user} has not posted, so there is no timeline to compare.")
    first_id, second_id = map(history.names.users.index, pair)
    return correlation.compare_users(history, first_id, second_id, parse_window(settings.window))
