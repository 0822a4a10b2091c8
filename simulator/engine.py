"""A discrete-event simulation: one clock, one random generator, and cooperative processes.

A process is a generator. It emits events through the `Simulation`, and yields delays in seconds.
"""

import heapq
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import count
from random import Random
from typing import Any

from models.core.events import Event
from simulator.ground_truth import GroundTruth, LabeledEvent
from simulator.parameters import SimulationParameters

type Process = Iterator[float]


class SimulationRandom(Random):
    """A seeded random generator, with the draws that processes make for every post."""

    def choose_item[Item](self, items: Sequence[Item]) -> Item:
        """Return a uniformly random element of `items`, in a third of the time of `choice`."""
        return items[int(self.random() * len(items))]

    def choose_skewed[Item](self, items: Sequence[Item]) -> Item:
        """Return a random element of `items`, from the first quarter with probability 0.5."""
        return items[int(self.random() ** 2 * len(items))]

    def sample_delay(self, mean_s: float) -> float:
        """Return an exponentially distributed delay with mean `mean_s`."""
        return mean_s * self.expovariate(1)


class Simulation:
    """The clock, random generator and process queue of one run."""

    def __init__(self, parameters: SimulationParameters) -> None:
        self.rng = SimulationRandom(parameters.seed)
        self.now_s = parameters.start_s
        self._community = parameters.community
        prefix = parameters.id_prefix
        self._ids = (f"{prefix}{number}" for number in count(1))
        self.next_id = next(self._ids)
        # A min-heap of (resume time, process number, process). Ties resume in start order.
        self._queue: list[tuple[float, int, Process]] = []
        self._process_numbers = count()
        self._emitted: list[LabeledEvent] = []

    def start_process(self, process: Process) -> None:
        """Schedule `process` to start at the current time."""
        heapq.heappush(self._queue, (self.now_s, next(self._process_numbers), process))

    def emit_event(self, room: str, user: str, truth: GroundTruth, **fields: Any) -> str:
        """Emit an event at the current time, and return its id. `fields` are passed to `Event`."""
        event = Event(
            id=self.next_id,
            ts=datetime.fromtimestamp(int(self.now_s * 1000) / 1000, UTC),
            community=self._community,
            room=room,
            user=user,
            **fields,
        )
        self._emitted.append(LabeledEvent(event, truth))
        self.next_id = next(self._ids)
        return event.id

    def run_processes(self) -> Iterator[LabeledEvent]:
        """Run all processes to completion, and yield their events in time order."""
        while self._queue:
            self.now_s, process_number, process = heapq.heappop(self._queue)
            delay_s = next(process, None)
            if delay_s is not None:
                heapq.heappush(self._queue, (self.now_s + delay_s, process_number, process))
            yield from self._emitted
            self._emitted.clear()
