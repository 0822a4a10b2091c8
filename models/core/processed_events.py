"""The results of consecutive events as columns, and conversion to and from one result each."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

from models.core.events import Event
from models.core.results import DECISION_FIELDS, AcceptedEvent, Post, Result

_PARENT_COLUMN = DECISION_FIELDS.index("parent")


class ProcessedEvents(Result):
    """Consecutive events of one community, and what was decided about each post among them.

    The monitor returns this in place of a `Post` or `AcceptedEvent` for each event, except for a
    `forget`, which is always an `AcceptedEvent`. It has no JSON form: see `expand_results`.
    """

    events: Sequence[Event]
    times_s: Sequence[float]
    # A column for each of `DECISION_FIELDS`. Only the rows of posts are meaningful.
    decisions: Sequence[Sequence[Any]]

    def to_results(self) -> list[Post | AcceptedEvent]:
        """Return one result for each event."""
        community, events = self.community, self.events
        keys = (map(attrgetter(name), events) for name in ("community", "room", "id", "ts", "user"))
        results: list[Post | AcceptedEvent] = list(
            map(Post, *keys, *self.decisions, events, strict=True)
        )
        for row in [row for row, event in enumerate(events) if event.kind != "post"]:
            results[row] = AcceptedEvent(community, events[row])
        return results

    def count_events(self) -> Counter[tuple[str, str]]:
        """Return the number of events of each `(room, kind)`."""
        return Counter([(event.room, event.kind) for event in self.events])

    def count_conversation_starts(self) -> Counter[str]:
        """Return the number of posts without a parent in each room."""
        rows = zip(self.events, self.decisions[_PARENT_COLUMN], strict=True)
        return Counter([e.room for e, parent in rows if parent is None and e.kind == "post"])


def expand_results(results: Iterable[Result]) -> list[Result]:
    """Return `results` with each `ProcessedEvents` replaced by one result for each event."""
    return [
        *(result.to_results() if type(result) is ProcessedEvents else (result,))
        for result in results
    ]


def pack_results(results: Iterable[Result]) -> Iterator[Result]:
    """Yield `results` with each run of one community's events as a `ProcessedEvents`."""
    for community, run in groupby(results, _get_packed_community):
        if community is None:
            yield from run
            continue
        rows: list[Any] = list(run)
        events = [row.event for row in rows]
        decisions = [[getattr(row, name, None) for row in rows] for name in DECISION_FIELDS]
        yield ProcessedEvents(community, events, [e.ts.timestamp() for e in events], decisions)


def _get_packed_community(result: Result) -> str | None:
    """Return the community of `result` if it belongs in a `ProcessedEvents`, otherwise None."""
    is_packed = type(result) is Post or (
        type(result) is AcceptedEvent and result.event.kind != "forget"
    )
    return result.community if is_packed else None
