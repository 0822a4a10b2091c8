"""Evaluation of a set of weights on labelled logs, with an ablation and a baseline."""

import re
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from benchmarks.conversations.corpus import LabelledLog
from benchmarks.conversations.metrics import PredictedLink, compute_metrics
from models.batch import Batch
from models.conversations.model import ConversationModel
from models.conversations.weights import Weights
from models.core.events import Event
from models.features.time_resolution import TimeResolutionModel

_NICK_PATTERN = re.compile(r"@?([\w\[\]\\`^{|}-]+)(\s*[:,>;]+)?\s*")


def print_metrics(corpora: Mapping[str, Sequence[LabelledLog]], weights: Weights) -> None:
    """Print a Markdown table of metrics with three rows for each of `corpora`.

    They score `weights` on the original text, `weights` on the text without usernames, and the
    previous-post baseline.
    """
    rows = {}
    for name, logs in corpora.items():
        rows[name] = compute_metrics(logs, [predict_links(log.events, weights) for log in logs])
        rows[f"{name}, names removed"] = compute_metrics(
            logs, [predict_links(_remove_addressing(log.events), weights) for log in logs]
        )
        rows[f"{name}, previous post"] = compute_metrics(
            logs, [_link_to_previous_posts(log.events) for log in logs]
        )
    metric_names = list(next(iter(rows.values())))
    print("| |", " | ".join(metric_names), "|")
    print("| --- " * (len(metric_names) + 1) + "|")
    for name, row in rows.items():
        print(f"| {name} |", " | ".join(f"{value:.1f}" for value in row.values()), "|")


def predict_links(events: Sequence[Event], weights: Weights) -> dict[str, PredictedLink]:
    """Run the conversation model with `weights` on `events`, and return the links by post id."""
    batch = Batch(events)
    TimeResolutionModel("").update(batch)
    ConversationModel("", weights).update(batch)
    return {
        event.id: PredictedLink(parent or event.id, confidence)
        for event, parent, confidence in zip(events, batch.parents, batch.confidences, strict=True)
        if event.kind == "post"
    }


def _link_to_previous_posts(events: Sequence[Event]) -> dict[str, PredictedLink]:
    """Link each post in `events` to the previous post, and the first post to itself."""
    post_ids = [event.id for event in events if event.kind == "post"]
    return {
        post_id: PredictedLink(parent_id, 1)
        for post_id, parent_id in zip(post_ids, post_ids[:1] + post_ids, strict=False)
    }


def _remove_addressing(events: Sequence[Event]) -> list[Event]:
    """Remove from the texts of `events` each nick seen so far, with its trailing punctuation.

    This simulates the many rooms whose users do not address each other by name. It is independent
    of the model's name matcher, so that the ablation is a valid test of the model.
    """
    nicks: set[str] = set()

    def remove_known_nick(match: re.Match[str]) -> str:
        return "" if match[1].lower() in nicks else match[0]

    stripped_events = []
    for event in events:
        nicks.update(nick.lower() for nick in (event.user, event.target) if nick)
        if event.text:
            event = replace(event, text=_NICK_PATTERN.sub(remove_known_nick, event.text).strip())
        stripped_events.append(event)
    return stripped_events
