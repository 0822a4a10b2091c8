"""The simulators as one live source, which starts with simulated history."""

import heapq
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import chain, dropwhile, takewhile

from msgspec.structs import replace

from models.core.durations import DAY_S
from models.core.events import Event
from simulator import chat, forum, paper
from simulator.topics import make_room_names
from streams.core.batching import iter_batches
from streams.sources.base import SourceSink

DEMO_COMMUNITY = "demo"

# More than a day, so that the last hours have a baseline.
_CHAT_HISTORY = timedelta(hours=33)
_FORUM_HISTORY = timedelta(days=30)
_ROOM_COUNT = 3
_INITIAL_INCIDENT_COUNT = 3
# The paper's users arrive in the first region, which is half an hour, and stay for a year.
_PAPER_DURATION_S, _PAPER_REGION_COUNT = 365 * DAY_S, 365 * 48


class SimulatorSource:
    """Chat rooms, forum boards, and a room of the `paper` model, whose groups show in its timing.

    Events before `live_from` are emitted at once, and the rest at `speed` times real time. Those
    up to `history_end` are skipped, since an earlier run has covered that period.
    """

    name = "simulator"

    def __init__(self, seed: int, live_from: datetime, speed: float, history_end: datetime) -> None:
        self.first_room = f"#{make_room_names(_ROOM_COUNT)[0]}"
        self._seed = seed
        self._live_from = live_from
        self._speed = speed
        self._history_end = history_end

    def run(self, sink: SourceSink) -> None:
        sink.report_status(None)
        merged_events = heapq.merge(
            self._simulate_chat(),
            self._simulate_initial_incidents(),
            self._simulate_forum(),
            self._simulate_paper_room(),
            key=lambda event: event.ts,
        )
        events = dropwhile(lambda event: event.ts <= self._history_end, merged_events)
        history = []
        while (event := next(events)).ts < self._live_from:
            history.append(event)
        live_batches = iter_batches(chain([event], events), self._speed, sink.stop_event)
        for batch in chain(iter_batches(history, None, sink.stop_event), live_batches):
            if batch:
                sink.put(batch)

    def _simulate_chat(self) -> Iterator[Event]:
        parameters = chat.ChatParameters(
            seed=self._seed,
            community=DEMO_COMMUNITY,
            start=self._live_from - _CHAT_HISTORY,
            posts=None,
            rooms=_ROOM_COUNT,
            users=150,
            # Simulated posts are similar, so without addressing their conversations would merge.
            addressing=0.7,
        )
        return (event for event, _ in chat.generate_events(parameters))

    def _simulate_initial_incidents(self) -> Iterator[Event]:
        """Yield a spam wave and a flood in the first minute. The chat's own are too rare."""
        parameters = chat.ChatParameters(
            seed=self._seed + 1,
            community=DEMO_COMMUNITY,
            start=self._live_from,
            posts=300,
            rooms=_ROOM_COUNT,
            incidents_per_hour=240,
        )
        for event, ground_truth in chat.generate_events(parameters):
            if (
                ground_truth.harmful
                and (ground_truth.incident_number or 0) <= _INITIAL_INCIDENT_COUNT
            ):
                yield event

    def _simulate_forum(self) -> Iterator[Event]:
        parameters = forum.ForumParameters(
            seed=self._seed,
            community=DEMO_COMMUNITY,
            start=self._live_from - _FORUM_HISTORY,
            days=_FORUM_HISTORY.days,
            posts=2_000,
            users=30,
            rooms=_ROOM_COUNT,
        )
        events = (
            replace(event, room=f"forum/{event.room}")
            for event, _ in forum.generate_events(parameters)
        )
        return takewhile(lambda event: event.ts < self._live_from, events)

    def _simulate_paper_room(self) -> Iterator[Event]:
        parameters = paper.PaperParameters(
            seed=self._seed,
            community=DEMO_COMMUNITY,
            start=self._live_from - _CHAT_HISTORY,
            posts=None,
            duration_s=_PAPER_DURATION_S,
            regions=_PAPER_REGION_COUNT,
            users=15,
            groups=3,
            min_gap_s=8,
            gap_mean_s=50,
        )
        return (event for event, _ in paper.generate_events(parameters))
