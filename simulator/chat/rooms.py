"""Chat rooms, their members, and the members' joins and leaves."""

from dataclasses import dataclass, field

from models.core.durations import HOUR_S
from simulator.diurnal import compute_activity_level
from simulator.engine import Process, Simulation
from simulator.ground_truth import GroundTruth
from simulator.topics import TopicVocabulary

_MEAN_SESSION_S = 4 * HOUR_S
_MEAN_ABSENCE_AT_PEAK_S = HOUR_S


@dataclass(eq=False, slots=True)
class ChatMember:
    username: str
    group: int | None = None
    # The probability of joining a conversation when sampled as a candidate.
    reply_probability: float = 1.0
    post_count: int = 0
    # The participant list of each conversation that this member is in.
    conversations: list[list[ChatMember]] = field(default_factory=list)

    def join_conversation(self, participants: list[ChatMember]) -> None:
        participants.append(self)
        self.conversations.append(participants)

    def leave_conversations(self) -> None:
        while self.conversations:
            self.conversations.pop().remove(self)


@dataclass(eq=False, slots=True)
class ChatRoom:
    name: str
    topics: list[TopicVocabulary]
    members: list[ChatMember] = field(default_factory=list)


def join_room(
    simulation: Simulation, room: ChatRoom, member: ChatMember, truth: GroundTruth
) -> None:
    """Add `member` to `room`, and emit the join event."""
    room.members.append(member)
    simulation.emit_event(room.name, member.username, truth, kind="join")


def leave_room(
    simulation: Simulation,
    room: ChatRoom,
    member: ChatMember,
    truth: GroundTruth,
    reason: str | None = None,
) -> None:
    """Remove `member` from `room` and from all conversations, and emit the leave event."""
    room.members.remove(member)
    member.leave_conversations()
    simulation.emit_event(room.name, member.username, truth, kind="leave", text=reason)


def simulate_presence(simulation: Simulation, member: ChatMember, rooms: list[ChatRoom]) -> Process:
    """Alternate `member` between sessions of several hours in `rooms` and absences, forever.

    The first session starts before the log, so it has no join events.
    """
    truth = GroundTruth(group=member.group)
    for room in rooms:
        room.members.append(member)
    while True:
        yield simulation.rng.sample_delay(_MEAN_SESSION_S)
        # A netsplit may have removed the member from a room, and will rejoin them.
        for room in rooms:
            if member in room.members:
                leave_room(simulation, room, member, truth)
        yield simulation.rng.sample_delay(
            _MEAN_ABSENCE_AT_PEAK_S / compute_activity_level(simulation.now_s)
        )
        for room in rooms:
            if member not in room.members:
                join_room(simulation, room, member, truth)
