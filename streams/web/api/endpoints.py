"""The API's endpoints. Each takes a request's parameters, calls a query and renders the result."""

import sqlite3
from collections import Counter
from datetime import datetime
from typing import Annotated

import msgspec
from msgspec.structs import asdict

from models.core.events import Verdict
from models.core.results import ALERT_KINDS
from models.interests.results import Interests
from models.interests.settings import parse_window
from models.topics.reports import TopicReport
from streams.analyses.console import (
    CLUSTERS,
    MAPS,
    SPAMMERS,
    TRENDS,
    RecentClusters,
    SpammerReport,
    TopicMaps,
)
from streams.analyses.interests import INTERESTS
from streams.app.moderation import enqueue_verdicts
from streams.queries import alerts, rooms
from streams.queries.search import search_community
from streams.queries.status import load_overview
from streams.queries.topics import rank_topics
from streams.queries.users import load_user_record
from streams.store.alerts import AlertFilter
from streams.store.rooms import count_posts_by_community, list_rooms
from streams.web.api.documents import (
    JsonDocument,
    render_age,
    render_alert_summary,
    render_analysis,
    render_post,
    render_spammer_report,
)

_MAX_INTEREST_GROUPS = 60
_MAX_INTEREST_EDGES = 3_000


class CommunityParameters(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """A request's parameters. The router fills in `community` if the store has only one."""

    community: str = ""


class RoomParameters(CommunityParameters):
    room: str


class ChatPageParameters(RoomParameters):
    at: datetime | None = None
    around: str | None = None
    before: str | None = None
    after: str | None = None
    conversation: str | None = None
    limit: Annotated[int, msgspec.Meta(ge=1, le=500)] = 100


class AlertListParameters(CommunityParameters):
    kind: str | None = None
    before: str | None = None
    limit: Annotated[int, msgspec.Meta(ge=1, le=200)] = 40


class AlertParameters(CommunityParameters):
    id: str


class UserParameters(CommunityParameters):
    user: str


class SearchParameters(CommunityParameters):
    q: Annotated[str, msgspec.Meta(max_length=200)]
    cursor: Annotated[int, msgspec.Meta(ge=1)] | None = None
    limit: Annotated[int, msgspec.Meta(ge=1, le=200)] = 50


class VerdictParameters(CommunityParameters):
    verdict: Verdict
    users: Annotated[list[str], msgspec.Meta(min_length=1, max_length=1_000)]


def get_communities(db: sqlite3.Connection) -> JsonDocument:
    post_counts = count_posts_by_community(db).items()
    return {"communities": [{"name": name, "posts": count} for name, count in post_counts]}


def get_rooms(db: sqlite3.Connection, parameters: CommunityParameters) -> JsonDocument:
    return {"rooms": list_rooms(db, parameters.community)}


def get_overview(db: sqlite3.Connection, parameters: CommunityParameters) -> JsonDocument:
    overview = load_overview(db, parameters.community)
    return overview._asdict() | {"alerts": list(map(render_alert_summary, overview.alerts))}


def get_chat(db: sqlite3.Connection, parameters: ChatPageParameters) -> JsonDocument:
    community, room = parameters.community, parameters.room
    anchor = rooms.PageAnchor(parameters.at, parameters.around, parameters.before, parameters.after)
    page = rooms.load_chat_page(
        db, community, room, parameters.limit, anchor, parameters.conversation
    )
    return {
        "posts": list(map(render_post, page.posts)),
        "has_earlier": page.has_earlier,
        "has_later": page.has_later,
        "replies": rooms.count_replies(page.posts),
        "topics": rank_topics(db, community, Counter(post.topic for post in page.posts)),
        "activity": rooms.load_page_activity(db, community, room, page),
    }


def get_timing(db: sqlite3.Connection, parameters: RoomParameters) -> JsonDocument:
    return {"timing": rooms.load_room_timing(db, parameters.community, parameters.room)}


def get_alerts(db: sqlite3.Connection, parameters: AlertListParameters) -> JsonDocument:
    community, kind, before = parameters.community, parameters.kind, parameters.before
    alert_filter = AlertFilter(
        community=community,
        kinds=[] if kind is None else [alerts.validate_kind(kind)],
        opened_before=None if before is None else alerts.load_alert(db, community, before).alert,
    )
    judged_alerts = alerts.list_alerts(db, alert_filter, "newest", parameters.limit + 1)
    return {
        "alerts": list(map(render_alert_summary, judged_alerts[: parameters.limit])),
        "has_earlier": len(judged_alerts) > parameters.limit,
        "kinds": ALERT_KINDS,
    }


def get_alert(db: sqlite3.Connection, parameters: AlertParameters) -> JsonDocument:
    judged = alerts.load_alert(db, parameters.community, parameters.id)
    return asdict(judged.alert) | {
        "open": judged.is_open,
        "verdict": judged.verdict,
        "verdicts": judged.account_verdicts,
        "context": [
            {"room": room, "posts": list(map(render_post, posts))}
            for room, posts in alerts.load_context(db, judged.alert).items()
        ],
    }


def post_verdicts(db: sqlite3.Connection, parameters: VerdictParameters) -> JsonDocument:
    users = list(dict.fromkeys(parameters.users))
    enqueue_verdicts(db, parameters.community, users, parameters.verdict)
    return {"marked": len(users)}


def get_user(db: sqlite3.Connection, parameters: UserParameters) -> JsonDocument:
    record = load_user_record(db, parameters.community, parameters.user, exact=True)
    history, latest_posts = record.history, record.latest_posts
    topic_counts: Counter[int | None] = Counter()
    for day in history.timeline:
        topic_counts.update(day.topics)
    interests = forecast = None
    if record.interests:
        result, age = record.interests
        interests = render_age(age) | {
            "group": result.find_group_id(history.user),
            "neighbours": result.get_neighbours(history.user),
        }
    if record.forecasts and (user_forecast := record.forecasts[0].get_forecast(history.user)):
        forecast = render_analysis((user_forecast, record.forecasts[1]))
    return {
        "user": parameters.user,
        "name": latest_posts[0].event.name if latest_posts else None,
        "linked_names": record.linked_names,
        "verdict": record.verdict,
        "posts_read": history.posts,
        "has_earlier": history.posts > len(latest_posts),
        "timeline": history.timeline,
        "topics": rank_topics(db, parameters.community, topic_counts),
        "partners": history.partners,
        "posts": list(map(render_post, latest_posts)),
        "interests": interests,
        "forecast": forecast,
    }


def get_interests(db: sqlite3.Connection, parameters: CommunityParameters) -> JsonDocument:
    stored = INTERESTS.load_result(db, parameters.community, Interests)
    if stored is None:
        return {"interests": None}
    result, age = stored
    summary = {
        "users": result.users,
        "min_posts": result.settings.min_posts,
        "window": str(parse_window(result.settings.window)),
        "approximate": result.approximate,
        "threshold": result.threshold,
        "group_count": len(result.groups),
        "groups": result.groups[:_MAX_INTEREST_GROUPS],
        "edges": result.edges[:_MAX_INTEREST_EDGES],
    }
    return {"interests": render_age(age) | summary}


def get_spammers(db: sqlite3.Connection, parameters: CommunityParameters) -> JsonDocument:
    stored = SPAMMERS.load_result(db, parameters.community, SpammerReport)
    return {"spammers": render_spammer_report(stored)}


def get_topics(db: sqlite3.Connection, parameters: CommunityParameters) -> JsonDocument:
    clusters = render_analysis(CLUSTERS.load_result(db, parameters.community, RecentClusters))
    if clusters:
        del clusters["bases"]  # only the next fit needs them
    return {
        "trends": render_analysis(TRENDS.load_result(db, parameters.community, TopicReport)),
        "maps": render_analysis(MAPS.load_result(db, parameters.community, TopicMaps)),
        "clusters": clusters,
    }


def get_search(db: sqlite3.Connection, parameters: SearchParameters) -> JsonDocument:
    result = search_community(
        db, parameters.community, parameters.q, parameters.limit, parameters.cursor
    )
    posts = [render_post(post) | {"text": excerpt} for post, excerpt in result.posts]
    return result._asdict() | {"posts": posts}
