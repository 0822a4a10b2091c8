"""One conversation in a chat room: a question, replies from other members, and thanks."""

from typing import NamedTuple

from simulator.chat.rooms import ChatMember, ChatRoom
from simulator.engine import Process, Simulation
from simulator.ground_truth import GroundTruth
from simulator.topics import ADDENDA, ADVICE, FOLLOW_UPS, OPENINGS, THANKS, Question

MEAN_POSTS = 14
MEAN_GAP_S = 16.0
_MIN_GAP_S = 3.0
_ADDENDUM_PROBABILITY = 0.15
_NEW_PARTICIPANT_PROBABILITY = 0.12
# The probability that a member leaves their other conversations on joining a new one.
_SWITCH_PROBABILITY = 0.75
_MAX_RECRUIT_ATTEMPTS = 12
_OTHER_GROUP_WEIGHT = 0.08


class _EmittedPost(NamedTuple):
    id: str
    author: ChatMember


class ConversationProcess:
    """Generates the posts of one conversation that `asker` starts in `room`."""

    def __init__(
        self,
        simulation: Simulation,
        room: ChatRoom,
        asker: ChatMember,
        addressing_probability: float,
    ) -> None:
        self._simulation = simulation
        self._rng = simulation.rng
        self._room = room
        self._asker = asker
        self._addressing_probability = addressing_probability
        self._question = Question.sample_from(self._rng.choose_item(room.topics), self._rng)
        self._participants: list[ChatMember] = []
        self._posts: list[_EmittedPost] = []

    def run_conversation(self) -> Process:
        """Emit the conversation's posts, yielding the delay in seconds before each reply."""
        if self._asker not in self._room.members:
            return
        self._add_participant(self._asker)
        self._emit_post(self._asker, OPENINGS, None)
        for _ in range(int(self._rng.gammavariate(2, (MEAN_POSTS - 1) / 2))):
            yield self._sample_gap_s()
            if not self._emit_next_post():
                break
        yield self._sample_gap_s()
        if self._asker in self._participants and self._posts[-1].author is not self._asker:
            self._emit_post(self._asker, THANKS, self._posts[-1])
        for member in self._participants:
            member.conversations = [
                participants
                for participants in member.conversations
                if participants is not self._participants
            ]

    def _sample_gap_s(self) -> float:
        return _MIN_GAP_S + self._rng.sample_delay(MEAN_GAP_S - _MIN_GAP_S)

    def _emit_next_post(self) -> bool:
        """Emit the next post if an author is found, and return False if nobody is left to reply."""
        latest_post = self._posts[-1]
        other_participants = [
            member for member in self._participants if member is not latest_post.author
        ]
        draw = self._rng.random()
        if draw < _ADDENDUM_PROBABILITY and len(other_participants) < len(self._participants):
            self._emit_post(latest_post.author, ADDENDA, latest_post)
        elif other_participants and draw < 1 - _NEW_PARTICIPANT_PROBABILITY:
            author = self._rng.choose_item(other_participants)
            self._emit_post(author, FOLLOW_UPS if author is self._asker else ADVICE, latest_post)
        elif new_participant := self._find_new_participant():
            self._add_participant(new_participant)
            self._emit_post(new_participant, ADVICE, latest_post)
        else:
            return bool(other_participants)
        return True

    def _find_new_participant(self) -> ChatMember | None:
        """Sample a new participant, usually from the asker's group, or return None.

        A visitor has no group, so all members have equal weight.
        """
        group = self._asker.group
        for _ in range(_MAX_RECRUIT_ATTEMPTS if self._room.members else 0):
            member = self._rng.choose_item(self._room.members)
            weight = 1 if group in (None, member.group) else _OTHER_GROUP_WEIGHT
            is_new = member not in self._participants and member is not self._posts[-1].author
            if is_new and self._rng.random() < weight * member.reply_probability:
                return member
        return None

    def _add_participant(self, member: ChatMember) -> None:
        """Add `member` to the participants, usually removing them from other conversations."""
        if self._rng.random() < _SWITCH_PROBABILITY:
            member.leave_conversations()
        member.join_conversation(self._participants)

    def _emit_post(
        self, author: ChatMember, templates: tuple[str, ...], parent: _EmittedPost | None
    ) -> None:
        """Emit a post by `author` from one of `templates`, as a reply to `parent` if given."""
        text = self._question.generate_chat_line(templates, self._rng)
        if (
            parent
            and parent.author is not author
            and self._rng.random() < self._addressing_probability
        ):
            text = f"{parent.author.username}: {text}"
        self._posts.append(_EmittedPost(self._simulation.next_id, author))
        truth = GroundTruth(
            parent.id if parent else None,
            self._posts[0].id,
            self._question.topic.name,
            author.group,
        )
        self._simulation.emit_event(self._room.name, author.username, truth, text=text)
        author.post_count += 1
