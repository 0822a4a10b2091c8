"""Renders query results as the API's JSON documents."""

from typing import Any

import msgspec
from msgspec.structs import asdict

from models.core.results import Post
from streams.analyses.console import SpammerReport
from streams.queries.alerts import JudgedAlert
from streams.store.analyses import AnalysisAge

type JsonDocument = dict[str, Any]

_MAX_TEXT_CHARS = 2_000
_MAX_SUMMARY_USERS = 3
_VERDICT_ADVICE = "Record verdicts with `hubbub mark USER spam`."
_SUMMARY_FIELDS = "id", "kind", "severity", "rooms", "opened", "updated", "closes", "summary"


def render_post(post: Post) -> JsonDocument:
    event, text = post.event, post.event.text
    return {
        "room": post.room,
        "id": post.id,
        "ts": post.ts,
        "user": post.user,
        "name": event.name,
        "text": text and text[:_MAX_TEXT_CHARS] + "…" * (len(text) > _MAX_TEXT_CHARS),
        "action": event.action,
        "title": event.title,
        "tags": event.tags,
        "parent": post.parent,
        "confidence": post.confidence,
        "conversation": post.conversation,
        "topic": post.topic,
    }


def render_alert_summary(judged: JudgedAlert) -> JsonDocument:
    """Render an alert without its evidence, and with only its first accounts."""
    alert = judged.alert
    return {field: getattr(alert, field) for field in _SUMMARY_FIELDS} | {
        "users": alert.users[:_MAX_SUMMARY_USERS],
        "user_count": len(alert.users),
        "open": judged.is_open,
        "verdict": judged.verdict,
    }


def render_age(age: AnalysisAge) -> JsonDocument:
    return {"computed": age.computed, "current": age.current}


def render_analysis(stored: tuple[msgspec.Struct, AnalysisAge] | None) -> JsonDocument | None:
    """Render a stored result with its age, or None if the analysis has not run."""
    return None if stored is None else render_age(stored[1]) | asdict(stored[0])


def render_spammer_report(stored: tuple[SpammerReport, AnalysisAge] | None) -> JsonDocument | None:
    """Render `stored` as `render_analysis` does, with advice in `why_not` if it needs verdicts."""
    document = render_analysis(stored)
    if document and document.pop("needs_verdicts"):
        document["why_not"] += f" {_VERDICT_ADVICE}"
    return document
