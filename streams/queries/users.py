"""One person's record, under all of their names."""

import sqlite3
from collections import Counter, defaultdict
from datetime import UTC, datetime
from heapq import nlargest
from typing import NamedTuple

import msgspec

from models.core.durations import DAY_S
from models.core.events import Verdict
from models.core.results import Post
from models.timelines.aliases import AliasResolver
from models.timelines.view import DayActivity, aggregate_by_day
from streams.analyses.interests import INTERESTS, InterestsByUser, load_or_refresh_interests
from streams.analyses.prediction import FORECASTS, Forecasts
from streams.analyses.settings import AnalysisConfig
from streams.core.errors import NotFoundError
from streams.queries.name_resolution import resolve_person
from streams.store import users
from streams.store.analyses import AnalysisAge, list_analysis_names
from streams.store.posts import load_posts
from streams.store.rooms import count_posts, load_room_ids
from streams.store.users import UserEvent
from streams.store.verdicts import load_verdicts

_MAX_LATEST_POSTS = 30
_MAX_POSTS_TO_ANALYSE_ON_READ = 100_000


class Partner(msgspec.Struct):
    user: str
    replies_to: int  # from the person to this partner
    replies_from: int


class UserHistory(msgspec.Struct):
    """A person's history. Each of their own events counts as being seen."""

    user: str
    aliases: list[str]
    other_holders: list[str]  # of the name in `user`, at other times
    first_seen: datetime | None
    last_seen: datetime | None
    posts: int
    timeline: list[DayActivity]
    partners: list[Partner]  # by descending reply count


class UserRecord(NamedTuple):
    history: UserHistory
    latest_posts: list[Post]  # the last to arrive first
    # These two concern the name that was asked for.
    linked_names: list[str]
    verdict: Verdict | None
    # The community's stored analyses, which know the person as `history.user`.
    interests: tuple[InterestsByUser, AnalysisAge] | None
    forecasts: tuple[Forecasts, AnalysisAge] | None


def load_user_record(
    db: sqlite3.Connection, community: str, name: str, *, exact: bool = False
) -> UserRecord:
    """Return the record of the person who holds `name`. Unless `exact`, a similar name matches."""
    aliases = users.load_aliases(db, community)
    if exact and name not in aliases.intervals_by_name and not users.has_user(db, community, name):
        raise NotFoundError(f"There is no user {name} in {community}.")
    person = resolve_person(db, community, name, aliases)
    intervals = aliases.get_person_intervals(person)
    events = [*users.iter_user_events(db, community, interval) for interval in intervals]
    post_seqs = (event.seq for event in events if event.kind == "post")
    return UserRecord(
        history=_build_history(db, community, person, aliases, events),
        latest_posts=load_posts(db, nlargest(_MAX_LATEST_POSTS, post_seqs)),
        linked_names=users.list_linked_names(db, community, name),
        verdict=load_verdicts(db, community, [name]).get(name),
        interests=INTERESTS.load_result(db, community, InterestsByUser),
        forecasts=FORECASTS.load_result(db, community, Forecasts),
    )


def refresh_user_analyses(
    db: sqlite3.Connection, community: str, settings: AnalysisConfig, *, force: bool
) -> bool:
    """Update the interests and forecasts if `force`, or if a small community lacks them.

    Return whether they were updated. That takes seconds, so a query otherwise shows stored results.
    """
    is_missing = not {INTERESTS.name, FORECASTS.name} <= list_analysis_names(db, community)
    if not (force or (is_missing and count_posts(db, community) <= _MAX_POSTS_TO_ANALYSE_ON_READ)):
        return False
    load_or_refresh_interests(db, community, settings, settings.interests)
    FORECASTS.load_or_refresh_result(db, community, settings, Forecasts)
    return True


def _build_history(
    db: sqlite3.Connection,
    community: str,
    person: str,
    aliases: AliasResolver,
    events: list[UserEvent],
) -> UserHistory:
    room_names = {room_id: name for name, room_id in load_room_ids(db, community).items()}
    posts = [event for event in events if event.kind == "post"]
    post_counts = Counter(
        (int(post.time_s // DAY_S), room_names[post.room_id], post.topic) for post in posts
    )
    times_s = [event.time_s for event in events]
    holders = {interval.person for interval in aliases.intervals_by_name.get(person, ())}
    return UserHistory(
        user=person,
        aliases=sorted(
            {interval.name for interval in aliases.get_person_intervals(person)} - {person}
        ),
        other_holders=sorted(holders - {person}),
        first_seen=datetime.fromtimestamp(min(times_s), UTC) if events else None,
        last_seen=datetime.fromtimestamp(max(times_s), UTC) if events else None,
        posts=len(posts),
        timeline=aggregate_by_day(post_counts.items()),
        partners=_count_partners(db, person, posts, aliases),
    )


def _count_partners(
    db: sqlite3.Connection, person: str, posts: list[UserEvent], aliases: AliasResolver
) -> list[Partner]:
    posts_by_room: defaultdict[int, list[UserEvent]] = defaultdict(list)
    for post in posts:
        posts_by_room[post.room_id].append(post)
    replies_to: Counter[str] = Counter()
    replies_from: Counter[str] = Counter()
    for room_id, room_posts in posts_by_room.items():
        parents = users.iter_parent_authors(db, room_id, room_posts)
        replies_to.update(aliases.resolve_person(*parent) for parent in parents)
        replies = users.iter_reply_authors(db, room_id, room_posts)
        replies_from.update(aliases.resolve_person(*reply) for reply in replies)
    totals = replies_to + replies_from
    partners = sorted(totals.keys() - {person, ""}, key=lambda user: (-totals[user], user))
    return [Partner(user, replies_to[user], replies_from[user]) for user in partners]
