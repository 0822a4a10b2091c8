"""A forum with known interest groups and topics.

Each group has its own boards and topics, and its members mostly reply to its threads. The trending
words of each topic drift over the simulated period.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from models.core.durations import DAY_S, HOUR_S, MINUTE_S
from simulator.diurnal import MEAN_ACTIVITY_LEVEL, repeat_diurnally
from simulator.engine import Process, Simulation
from simulator.forum.accounts import ForumAccount, make_legitimate_account
from simulator.forum.spam import inject_incidents
from simulator.ground_truth import GroundTruth, LabeledEvent, limit_posts
from simulator.parameters import SimulationParameters
from simulator.topics import (
    ADDENDA,
    ADVICE,
    FOLLOW_UPS,
    OPENINGS,
    TITLES,
    TOPICS,
    Question,
    TopicVocabulary,
    assign_topics_to_rooms,
    capitalize_first,
    make_room_names,
)
from simulator.usernames import generate_usernames

_MEAN_REPLIES = 9
_MEAN_REPLY_GAP_S = 3 * HOUR_S
_ASKER_REPLY_PROBABILITY = 0.2
_TRENDING_WEIGHT = 3


@dataclass(frozen=True, kw_only=True)
class ForumParameters(SimulationParameters):
    posts: int = 10_000
    # The number of group members, excluding the accounts of incidents.
    users: int = 60
    groups: int = 3
    rooms: int = 6
    topics: int = 12
    # The approximate duration of the log.
    days: int = 180
    # The fraction of replies drawn from the thread's group. The rest are drawn from all members.
    loyalty: float = 0.95
    # The fraction of a topic's trending words that are replaced by the end of the log.
    drift: float = 0.5
    # The number of incidents, which cycle through spammers, waves and benign newcomers.
    incidents: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("posts", "users", "rooms"):
            self.validate_range(name, 1)
        self.validate_range("days", 1, 36_500)
        self.validate_range("groups", 1)
        self.validate_range("topics", 1, len(TOPICS))
        self.validate_range("loyalty", 0, 1)
        self.validate_range("drift", 0, 1)
        self.validate_range("incidents", 0)


class _BoardTopic(NamedTuple):
    room: str
    topic: TopicVocabulary


class _ForumMember(NamedTuple):
    account: ForumAccount
    group: int


def generate_events(parameters: ForumParameters) -> Iterator[LabeledEvent]:
    """Return the labeled events of the forum that `parameters` describe, in time order."""
    return limit_posts(_ForumCommunity(parameters).run_processes(), parameters.posts)


class _ForumCommunity:
    def __init__(self, parameters: ForumParameters) -> None:
        self._parameters = parameters
        self._simulation = Simulation(parameters)
        self._rng = self._simulation.rng
        self._usernames = generate_usernames(self._rng)
        self._members = [
            _ForumMember(
                make_legitimate_account(self._simulation, username, 400 * DAY_S),
                index % parameters.groups,
            )
            for index, username in enumerate(islice(self._usernames, parameters.users))
        ]
        self._groups = [
            self._members[group :: parameters.groups] for group in range(parameters.groups)
        ]
        self._interests = _assign_interests(parameters)

    def run_processes(self) -> Iterator[LabeledEvent]:
        """Start the thread and incident processes, and return an iterator over their events."""
        parameters, simulation = self._parameters, self._simulation
        duration_s = parameters.days * DAY_S
        thread_count = parameters.posts / (1 + _MEAN_REPLIES)
        peak_gap_s = MEAN_ACTIVITY_LEVEL * duration_s / thread_count
        simulation.start_process(
            repeat_diurnally(
                simulation, peak_gap_s, lambda: simulation.start_process(self._simulate_thread())
            )
        )
        rooms = make_room_names(parameters.rooms)
        simulation.start_process(
            inject_incidents(simulation, rooms, self._usernames, parameters.incidents, duration_s)
        )
        return simulation.run_processes()

    def _simulate_thread(self) -> Process:
        """Emit the posts of one thread, yielding the delay in seconds before each reply."""
        rng = self._rng
        asker = rng.choose_item(self._members)
        room, topic = rng.choose_item(self._interests[asker.group])
        question = Question.sample_from(self._apply_drift(topic), rng)
        thread = self._simulation.next_id
        thread_fields = {
            "thread": thread,
            "title": capitalize_first(question.generate_sentence(TITLES, rng)),
            "tags": (topic.name, *rng.sample(topic.tags, rng.randrange(3))),
        }

        def emit_post(member: _ForumMember, templates: tuple[str, ...], parent: str | None) -> str:
            text = question.generate_paragraph((templates, ADDENDA), rng)
            truth = GroundTruth(parent, thread, topic.name, member.group)
            user, attrs = member.account
            return self._simulation.emit_event(
                room, user, truth, text=text, attrs=attrs, **thread_fields
            )

        latest_id = emit_post(asker, OPENINGS, None)
        for _ in range(round(rng.gammavariate(2, _MEAN_REPLIES / 2))):
            yield 2 * MINUTE_S + rng.sample_delay(_MEAN_REPLY_GAP_S)
            member = self._choose_replier(asker, may_be_asker=latest_id != thread)
            latest_id = emit_post(member, FOLLOW_UPS if member is asker else ADVICE, latest_id)

    def _choose_replier(self, asker: _ForumMember, may_be_asker: bool) -> _ForumMember:
        """Return the author of the next reply in a thread that `asker` started."""
        if self._rng.random() >= self._parameters.loyalty:
            return self._rng.choose_item(self._members)
        if may_be_asker and self._rng.random() < _ASKER_REPLY_PROBABILITY:
            return asker
        return self._rng.choose_item(self._groups[asker.group])

    def _apply_drift(self, topic: TopicVocabulary) -> TopicVocabulary:
        """Return `topic` with half of its words upweighted, in a window that slides over time."""
        parameters = self._parameters
        progress = min(1, (self._simulation.now_s - parameters.start_s) / (parameters.days * DAY_S))

        def weight_words(words: tuple[str, ...]) -> tuple[str, ...]:
            window_size = len(words) // 2
            window_start = round(progress * parameters.drift * window_size)
            return words + words[window_start : window_start + window_size] * _TRENDING_WEIGHT

        return replace(
            topic,
            components=weight_words(topic.components),
            symptoms=weight_words(topic.symptoms),
            fixes=weight_words(topic.fixes),
        )


def _assign_interests(parameters: ForumParameters) -> list[list[_BoardTopic]]:
    """Return each group's (board, topic) pairs: whole boards if there are enough for all."""
    topics_by_room = assign_topics_to_rooms(parameters.topics, parameters.rooms)
    partitions = [
        [_BoardTopic(room, topic) for topic in room_topics]
        for room, room_topics in zip(make_room_names(parameters.rooms), topics_by_room, strict=True)
    ]
    if parameters.groups > len(partitions):
        partitions = [[interest] for partition in partitions for interest in partition]
    step = min(parameters.groups, len(partitions))
    return [
        [interest for partition in partitions[group % step :: step] for interest in partition]
        for group in range(parameters.groups)
    ]
