"""The interfaces of a runtime, embedded or on Kafka, and of its listeners."""

from collections.abc import Sequence
from typing import Protocol

from models.core.events import Event
from models.core.results import Result
from streams.core.rejected import RejectedLine


class ResultListener(Protocol):
    """Receives results and rejected lines after they are stored. Its methods must not block.

    Events arrive as `ProcessedEvents`.
    """

    def on_results(self, results: Sequence[Result]) -> None: ...

    def on_rejected(self, lines: Sequence[RejectedLine]) -> None: ...


class Runtime(Protocol):
    """Runs the monitor on submitted events. All methods must be called from one thread."""

    def submit(self, events: Sequence[Event], *, wait: bool = True) -> None:
        """Make `events` and all earlier events durable. One without an id gets its log position.

        Without `wait`, `events` themselves may become durable only during the next call, and the
        caller can prepare that call while they are processed.
        """

    def reject(self, lines: Sequence[RejectedLine]) -> None:
        """Record input `lines` that could not be parsed."""

    def run_due_tasks(self) -> None:
        """Run one time slice of the due tasks. Call it between batches, and often when idle."""
