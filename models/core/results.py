"""The monitor's output types. Each result is serialized as one line of JSON with a `type` tag."""

from datetime import datetime
from typing import Any, Literal, get_args

import msgspec

from models.core.events import Event

# Not a `type` statement, because `get_args` and Typer need the `Literal` itself.
Severity = Literal["info", "warning", "critical"]
type GroupMethod = Literal["replies", "connect", "color-merge", "likelihood"]

# The mildest first.
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
ALERT_KINDS = (
    *("flood", "repeat", "mention-spam", "spam-wave", "join-wave", "rule"),
    *("surge", "topic-burst", "watch"),
)


class Result(msgspec.Struct, tag_field="type", gc=False):
    """The base class of all results."""

    community: str


class Decision(Result, tag=False):
    """A post's parent, conversation and topic, as assigned on arrival: a line of `posts.jsonl`."""

    room: str
    id: str
    ts: datetime
    user: str
    parent: str | None
    confidence: float
    conversation: str
    topic: int | None


# What the models decide about a post. Batches, results and the store derive their columns from it.
DECISION_FIELDS = Decision.__struct_fields__[Decision.__struct_fields__.index("parent") :]


class Post(Decision, tag="post", tag_field="type"):
    """A post's `Decision`, together with its source event."""

    event: Event


class AcceptedEvent(Result, tag="event"):
    """An accepted event of any kind other than `post`."""

    event: Event


class Alert(Result, tag="alert"):
    """One incident. It is republished with the same `id` whenever it is updated."""

    id: str
    kind: str
    severity: Severity
    rooms: list[str]
    users: list[str]
    opened: datetime
    updated: datetime
    closes: datetime
    summary: str
    evidence: dict[str, Any]
    # The number of events that changed the alert. It distinguishes an update from a redelivery.
    revision: int


class View(Result):
    """A summary of a model's state, which replaces the previous view with the same type and key."""

    @property
    def key(self) -> str:
        """Return the view's identifier, which is unique within its community and type."""
        return ""


class TimingView(View, tag="timing"):
    """A room's user pairs, clustered by minimum gap. A `red` gap is too short for a reply."""

    room: str
    centres_s: list[float]
    threshold_s: float | None
    red: list[tuple[str, str]]
    blue: list[tuple[str, str]]

    @property
    def key(self) -> str:
        return self.room


class GroupsView(View, tag="groups"):
    """A room's user groups according to `method`. They are valid only if `supported` is true."""

    room: str
    method: GroupMethod
    supported: bool
    groups: list[list[str]]

    @property
    def key(self) -> str:
        return f"{self.room}\n{self.method}"
