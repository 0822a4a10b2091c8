"""Agreement between the online model's topic assignments and the simulators' planted topics."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated, NamedTuple

import typer
from sklearn.metrics import normalized_mutual_info_score

from benchmarks.tables import print_table
from benchmarks.topics.adapters import prepare_batches, run_online_model
from simulator import chat, forum
from simulator.ground_truth import LabeledEvent
from simulator.topics import TOPICS

_LATE_TOPIC_AFTER_POSTS = 5000
# A planted topic is detected once one model topic has this precision over all of its posts, and
# this recall over the planted topic's last `_RECALL_WINDOW_POSTS` posts.
_DETECTION_THRESHOLD = 0.8
_RECALL_WINDOW_POSTS = 20
_UNASSIGNED = -1


class _TopicAssignment(NamedTuple):
    """The true and the predicted topic of one post."""

    planted_topic: str
    model_topic: int


def measure_topic_recovery(seed_count: Annotated[int, typer.Option("--seeds")] = 5) -> None:
    """Print the NMI on 10,000 simulated posts, and the delay in detecting a topic added halfway."""
    rows = []
    for seed in range(1, seed_count + 1):
        parameters = chat.ChatParameters(seed=seed, late_topic_after=_LATE_TOPIC_AFTER_POSTS)
        chat_assignments = _assign_topics(chat.generate_events(parameters))
        forum_assignments = _assign_topics(forum.generate_events(forum.ForumParameters(seed=seed)))
        delay = _count_posts_until_detection(chat_assignments, TOPICS[parameters.topics].name)
        rows.append(
            (seed, _format_nmi(chat_assignments), _format_nmi(forum_assignments), delay or "never")
        )
    headers = ["Seed>", "NMI, chat>", "NMI, forum>", "Posts until the late subject has a topic>"]
    print_table(headers, rows, "Planted topics")


def _assign_topics(stream: Iterable[LabeledEvent]) -> list[_TopicAssignment]:
    """Run the online model on `stream`, and return an assignment per post with a planted topic.

    A post that the model gives no topic is included, as `_UNASSIGNED`.
    """
    labelled_events = list(stream)
    batches = prepare_batches([event for event, _ in labelled_events])
    run_online_model(batches)
    model_topics = [topic for batch in batches for topic in batch.list_topics()]
    return [
        _TopicAssignment(truth.topic, _UNASSIGNED if model_topic is None else model_topic)
        for (_, truth), model_topic in zip(labelled_events, model_topics, strict=True)
        if truth.topic
    ]


def _format_nmi(assignments: Iterable[_TopicAssignment]) -> str:
    """Format the normalised mutual information of the planted and model topics in `assignments`."""
    return f"{normalized_mutual_info_score(*zip(*assignments, strict=True)):.3f}"


def _count_posts_until_detection(
    assignments: Iterable[_TopicAssignment], planted_topic: str
) -> int | None:
    """Return how many posts `planted_topic` has when it is detected, or None if it never is."""
    predictions = []  # for the posts of `planted_topic`
    post_counts = Counter[int]()
    for assignment in assignments:
        post_counts[assignment.model_topic] += 1
        if assignment.planted_topic == planted_topic:
            predictions.append(assignment.model_topic)
            ((top_topic, count),) = Counter(predictions[-_RECALL_WINDOW_POSTS:]).most_common(1)
            is_precise = (
                predictions.count(top_topic) >= _DETECTION_THRESHOLD * post_counts[top_topic]
            )
            if is_precise and count >= _DETECTION_THRESHOLD * _RECALL_WINDOW_POSTS:
                return len(predictions)
    return None
