"""Evaluate the conversation model on labelled logs, and on a log with explicit reply links.

python -m benchmarks.conversations.quality DATA/ubuntu-dev DATA/linux-dev --replies matrix.jsonl.gz
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from msgspec.structs import replace

from benchmarks.conversations.corpus import read_corpus
from benchmarks.conversations.evaluation import predict_links, print_metrics
from benchmarks.conversations.metrics import compute_calibration_error
from benchmarks.logs import read_events
from models.conversations.weights import Weights, load_weights
from models.core.events import Event


def main(
    corpora: list[Path],
    replies_path: Annotated[Path | None, typer.Option("--replies")] = None,
    weights_path: Annotated[Path | None, typer.Option("--weights")] = None,
) -> None:
    """Print the metrics of the shipped weights, or of --weights, on each of CORPORA.

    A corpus is the path of two files, without `.events.jsonl.gz` and `.gold.jsonl.gz`.
    """
    weights = load_weights(weights_path) if weights_path else load_weights()
    print_metrics({corpus.name: read_corpus(corpus) for corpus in corpora}, weights)
    if replies_path:
        _print_reply_accuracy(read_events(replies_path), weights)


def _print_reply_accuracy(events: Sequence[Event], weights: Weights) -> None:
    """Mask the explicit reply links of `events`, and print how many the model predicts.

    A reply's thread and mentions are masked too. The readers have already removed quoted parents.
    """
    masked_events = [
        replace(event, reply_to=None, thread=None, mentions=()) if event.reply_to else event
        for event in events
    ]
    links = predict_links(masked_events, weights)
    baseline_parents = _link_to_latest_other_author(events)
    replies = [event for event in events if event.reply_to and event.kind == "post"]
    outcomes = [
        (links[post.id].confidence, links[post.id].parent == post.reply_to) for post in replies
    ]
    accuracy = np.mean(outcomes, 0)[1]
    baseline_accuracy = np.mean([baseline_parents[post.id] == post.reply_to for post in replies])
    print(f"\nAccuracy on {len(replies)} masked reply links: {accuracy:.1%}.")
    print(f"Calibration error: {compute_calibration_error(outcomes):.1f}.")
    print(f"Accuracy of the baseline, the latest post by another user: {baseline_accuracy:.1%}.")


def _link_to_latest_other_author(events: Sequence[Event]) -> dict[str, str | None]:
    """Map each post id in `events` to the latest post by another user in its room, or to None."""
    parent_ids: dict[str, str | None] = {}
    latest_posts: dict[str, Event] = {}
    for event in events:
        if event.kind != "post":
            continue
        previous = latest_posts.get(event.room)
        if previous is None:
            parent_ids[event.id] = None
        elif previous.user == event.user:
            parent_ids[event.id] = parent_ids[previous.id]
        else:
            parent_ids[event.id] = previous.id
        latest_posts[event.room] = event
    return parent_ids


if __name__ == "__main__":
    typer.run(main)
