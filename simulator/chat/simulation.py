"""A realistic chat community.

Members belong to groups, each with a home room, and mostly reply within their own group.
Conversations overlap in each room, members switch between them, and visitors join to ask one
question. Activity follows the time of day.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from models.core.durations import MINUTE_S
from simulator.chat.conversation import MEAN_GAP_S, MEAN_POSTS, ConversationProcess
from simulator.chat.incidents import inject_incidents
from simulator.chat.rooms import ChatMember, ChatRoom, join_room, leave_room, simulate_presence
from simulator.diurnal import repeat_diurnally
from simulator.engine import Process, Simulation
from simulator.ground_truth import GroundTruth, LabeledEvent, limit_posts
from simulator.parameters import SimulationParameters
from simulator.topics import TOPICS, assign_topics_to_rooms, make_room_names
from simulator.usernames import generate_usernames

_USERS_PER_LIVE_CONVERSATION = 10
_VISITOR_PROBABILITY = 0.04
_SECOND_ROOM_PROBABILITY = 0.4


@dataclass(frozen=True, kw_only=True)
class ChatParameters(SimulationParameters):
    # None gives an infinite stream.
    posts: int | None = 10_000
    # The number of regular members, excluding visitors and the accounts of incidents.
    users: int = 120
    groups: int = 8
    rooms: int = 4
    topics: int = 12
    # One additional topic is introduced after this many posts.
    late_topic_after: int | None = None
    # The fraction of replies that begin with the name of the parent's author.
    addressing: float = 0.4
    # The combined rate of attacks and benign incidents. 0 disables them.
    incidents_per_hour: float = 3.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.validate_range("posts", 1)
        self.validate_range("users", 2)
        self.validate_range("groups", 1)
        self.validate_range("rooms", 1)
        self.validate_range("late_topic_after", 1)
        self.validate_range("topics", 1, len(TOPICS) - (self.late_topic_after is not None))
        self.validate_range("addressing", 0, 1)
        self.validate_range("incidents_per_hour", 0, 3600)


def generate_events(parameters: ChatParameters) -> Iterator[LabeledEvent]:
    """Return the labeled events of the chat that `parameters` describe, in time order."""
    return limit_posts(_ChatCommunity(parameters).run_processes(), parameters.posts)


class _ChatCommunity:
    def __init__(self, parameters: ChatParameters) -> None:
        self._parameters = parameters
        self._simulation = Simulation(parameters)
        self._rng = self._simulation.rng
        self._usernames = generate_usernames(self._rng)
        topics = assign_topics_to_rooms(parameters.topics, parameters.rooms)
        self._rooms = [
            ChatRoom(f"#{name}", room_topics)
            for name, room_topics in zip(make_room_names(parameters.rooms), topics, strict=True)
        ]

    def run_processes(self) -> Iterator[LabeledEvent]:
        """Start the member, conversation and incident processes, and yield their events."""
        parameters, simulation = self._parameters, self._simulation
        for index, username in enumerate(islice(self._usernames, parameters.users)):
            self._add_member(username, index % parameters.groups)
        live_conversations = parameters.users / _USERS_PER_LIVE_CONVERSATION
        gap_s = MEAN_POSTS * MEAN_GAP_S / live_conversations
        simulation.start_process(repeat_diurnally(simulation, gap_s, self._start_conversation))
        if parameters.incidents_per_hour:
            simulation.start_process(
                inject_incidents(simulation, self._rooms, parameters.incidents_per_hour)
            )

        stream = simulation.run_processes()
        if parameters.late_topic_after is not None:
            yield from limit_posts(stream, parameters.late_topic_after)
            self._introduce_late_topic()
        yield from stream

    def _add_member(self, username: str, group: int) -> None:
        """Add `username` to `group`, its home room and, at random, a second room."""
        member = ChatMember(username, group, reply_probability=self._rng.uniform(0.2, 1))
        rooms = [self._rooms[group % len(self._rooms)]]
        second_room = self._rng.choose_item(self._rooms)
        if second_room not in rooms and self._rng.random() < _SECOND_ROOM_PROBABILITY:
            rooms.append(second_room)
        self._simulation.start_process(simulate_presence(self._simulation, member, rooms))

    def _introduce_late_topic(self) -> None:
        """Assign the next unused topic to half of the new conversations in one room."""
        parameters = self._parameters
        home_rooms = min(parameters.rooms, parameters.groups, parameters.users)
        topics = self._rooms[parameters.topics % home_rooms].topics
        topics += [TOPICS[parameters.topics]] * len(topics)

    def _start_conversation(self) -> None:
        """Start a conversation in a random room, by a member or occasionally a visitor."""
        room = self._rng.choose_item(self._rooms)
        if self._rng.random() < _VISITOR_PROBABILITY:
            self._simulation.start_process(self._simulate_visitor(room))
        elif room.members:
            pair = self._rng.choose_item(room.members), self._rng.choose_item(room.members)
            asker = max(
                pair, key=lambda member: (not member.conversations, member.reply_probability)
            )
            self._simulation.start_process(self._simulate_conversation(room, asker))

    def _simulate_conversation(self, room: ChatRoom, asker: ChatMember) -> Process:
        return ConversationProcess(
            self._simulation, room, asker, self._parameters.addressing
        ).run_conversation()

    def _simulate_visitor(self, room: ChatRoom) -> Process:
        """Emit a legitimate newcomer's join to `room`, one conversation, and the leave.

        Without visitors, account age alone would identify the spammers.
        """
        visitor = ChatMember(next(self._usernames), reply_probability=0)
        join_room(self._simulation, room, visitor, GroundTruth())
        yield self._rng.uniform(10, MINUTE_S)
        yield from self._simulate_conversation(room, visitor)
        yield self._rng.sample_delay(2 * MINUTE_S)
        leave_room(self._simulation, room, visitor, GroundTruth())
