"""The output of every simulator: events with their ground truth."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec

from models.core.events import Event


class GroundTruth(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """The labels of an event. Fields that do not apply are omitted from the JSON."""

    parent: str | None = None
    # The id of the conversation's first post.
    conversation: str | None = None
    topic: str | None = None
    # The author's group. Visitors, bots and spammers have none.
    group: int | None = None
    # The kind of injected incident, and its number, which all its events share.
    incident: str | None = None
    incident_number: int | None = None
    # False for a benign incident that only resembles an attack.
    harmful: bool = False

    def with_conversation(self, conversation: str) -> GroundTruth:
        return msgspec.structs.replace(self, conversation=conversation)

    def with_group(self, group: int | None) -> GroundTruth:
        return msgspec.structs.replace(self, group=group)


class LabeledEvent(NamedTuple):
    """An event and its ground truth."""

    event: Event
    truth: GroundTruth


def limit_posts(stream: Iterable[LabeledEvent], max_posts: int | None) -> Iterator[LabeledEvent]:
    """Yield from `stream` through its `max_posts`-th post, or all of it for None."""
    post_count = 0
    for labeled_event in stream:
        yield labeled_event
        if labeled_event.event.kind == "post":
            post_count += 1
            if post_count == max_posts:
                return
