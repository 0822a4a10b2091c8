"""Alerts with their verdicts and context, and the precision of each kind."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec

from models.core.events import Verdict
from models.core.results import ALERT_KINDS, Alert, Post
from streams.core.errors import NotFoundError, UserError
from streams.store import alerts, posts
from streams.store.alerts import AlertFilter, AlertOrder
from streams.store.rooms import load_room_ids
from streams.store.verdicts import load_verdicts
lazy from models.detectors.incidents import Sample

_CONTEXT_POSTS_BEFORE, _CONTEXT_POSTS_AFTER = 6, 8
_MAX_CONTEXT_ROOMS = 3
_MAX_CONVERSATIONS, _MAX_CONVERSATION_POSTS = 3, 20


class JudgedAlert(NamedTuple):
    alert: Alert
    # The verdicts on those of the alert's accounts that have one.
    account_verdicts: Mapping[str, Verdict]

    @property
    def is_open(self) -> bool:
        return self.alert.closes > datetime.now(UTC)

    @property
    def verdict(self) -> Verdict | None:
        """The verdict on most of the judged accounts. A tie counts against the alert."""
        counts = Counter(self.account_verdicts.values())
        if not counts or self.alert.severity == "info":
            return None
        return "spam" if counts["spam"] > counts["ok"] else "ok"


class KindPrecision(msgspec.Struct):
    """The counts of one kind's alerts. One without a verdict is neither right nor wrong."""

    kind: str
    alerts: int
    right: int
    wrong: int
    precision: float | None


class ConversationExcerpt(NamedTuple):
    room: str
    conversation: str
    posts: list[Post]


class AlertFollower:
    """Polls the store for the alerts that match `alert_filter` and have changed."""

    def __init__(self, db: sqlite3.Connection, alert_filter: AlertFilter) -> None:
        self._db = db
        self._filter = alert_filter
        self._revisions: dict[tuple[str, str], int] = {}

    def poll_changes(self) -> list[JudgedAlert]:
        """Return the alerts that are new or have grown since the last call, the oldest first."""
        changed = []
        for community, alert_id, revision in alerts.list_alert_revisions(self._db, self._filter):
            if self._revisions.get((community, alert_id)) != revision and (
                alert := alerts.find_alert(self._db, community, alert_id)
            ):
                self._revisions[community, alert_id] = alert.revision
                changed.append(alert)
        return attach_verdicts(self._db, changed)


def validate_kind(kind: str) -> str:
    if kind not in ALERT_KINDS:
        raise UserError(
            f"There is no kind of alert {kind}. The kinds are {', '.join(ALERT_KINDS)}."
        )
    return kind


def list_alerts(
    db: sqlite3.Connection,
    alert_filter: AlertFilter,
    order: AlertOrder = "oldest",
    limit: int | None = None,
) -> list[JudgedAlert]:
    return attach_verdicts(db, list(alerts.iter_alerts(db, alert_filter, order, limit)))


def load_alert(db: sqlite3.Connection, community: str, alert_id: str) -> JudgedAlert:
    alert = alerts.find_alert(db, community, alert_id)
    if alert is None:
        raise NotFoundError(f"There is no alert {alert_id} in {community}.")
    return attach_verdicts(db, [alert])[0]


def attach_verdicts(db: sqlite3.Connection, unjudged: list[Alert]) -> list[JudgedAlert]:
    users: defaultdict[str, set[str]] = defaultdict(set)
    for alert in unjudged:
        users[alert.community].update(alert.users)
    verdicts = {community: load_verdicts(db, community, users[community]) for community in users}
    return [judge_alert(alert, verdicts[alert.community]) for alert in unjudged]


def judge_alert(alert: Alert, verdicts: Mapping[str, Verdict]) -> JudgedAlert:
    """Pair `alert` with those of its community's `verdicts` that concern it."""
    return JudgedAlert(alert, {user: verdicts[user] for user in alert.users if user in verdicts})


def compute_precisions(judged_alerts: Iterable[JudgedAlert]) -> list[KindPrecision]:
    """Return each kind's precision. An `info` alert accuses nobody, so it has no verdict."""
    counts: defaultdict[str, Counter[Verdict | None]] = defaultdict(Counter)
    for judged in judged_alerts:
        counts[judged.alert.kind][judged.verdict] += 1
    precisions = []
    for kind, verdict_counts in sorted(counts.items()):
        right, wrong = verdict_counts["spam"], verdict_counts["ok"]
        precision = right / (right + wrong) if right + wrong else None
        precisions.append(KindPrecision(kind, verdict_counts.total(), right, wrong, precision))
    return precisions


def load_context(db: sqlite3.Connection, alert: Alert) -> dict[str, list[Post]]:
    """Return the posts around each room's first sample, or around the opening if there is none."""
    room_ids = load_room_ids(db, alert.community)
    cursors: dict[str, posts.PageCursor] = {}
    for sample in msgspec.convert(alert.evidence.get("samples", []), list[Sample]):
        if sample.room in room_ids and sample.room not in cursors:
            cursor = posts.find_cursor(db, room_ids[sample.room], sample.id)
            cursors[sample.room] = cursor or posts.PageCursor.from_time(sample.ts)
    opening = posts.PageCursor.from_time(alert.opened)
    cursors = cursors or {room: opening for room in alert.rooms if room in room_ids}
    counts = _CONTEXT_POSTS_BEFORE, _CONTEXT_POSTS_AFTER
    return {
        room: posts.load_page(db, room_ids[room], cursor, *counts).posts
        for room, cursor in list(cursors.items())[:_MAX_CONTEXT_ROOMS]
    }


def load_conversations(db: sqlite3.Connection, alert: Alert) -> list[ConversationExcerpt]:
    """Return the latest conversations in the alert's evidence, around its last update."""
    excerpts = []
    for entry in alert.evidence.get("conversations", [])[-_MAX_CONVERSATIONS:]:
        room, conversation = entry["room"], entry["conversation"]
        excerpt = posts.list_conversation_posts(
            db, alert.community, room, conversation, alert.updated, _MAX_CONVERSATION_POSTS
        )
        excerpts.append(ConversationExcerpt(room, conversation, excerpt))
    return excerpts
