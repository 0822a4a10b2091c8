"""Links each post to its parent on arrival. A conversation is a connected component of links."""

from collections.abc import Iterable

import numpy as np

from models.batch import Batch
from models.conversations.dtypes import NO_REPLY_LINK
from models.conversations.history import PostHistory
from models.conversations.pipeline import allocate_buffers
from models.conversations.room import DEFAULT_LIMITS, RoomLimits, RoomState
from models.conversations.weights import Weights, load_weights
from models.core.results import GroupsView, View
from models.core.state import SectionFormat, StoredState
from models.model import Model

# A conversation is active while it has a post in the window within this time of the room's latest.
_ACTIVE_TIMEOUT_S = 1800
# A group consists of the conversation's authors among this many of the room's latest posts.
_GROUP_POST_COUNT = 1000
_MIN_INFORMATIVE_RATIO = 0.25


class ConversationState(StoredState):
    """The model's section of a snapshot."""

    rooms: dict[str, RoomState] = {}


class ConversationModel(Model[ConversationState]):
    """Fills a batch's parents, confidences, conversations and named users.

    `weights` defaults to the packaged weights. `limits` applies to each room.
    """

    section = SectionFormat("conversations", version=2)

    def __init__(
        self, community: str, weights: Weights | None = None, limits: RoomLimits = DEFAULT_LIMITS
    ) -> None:
        super().__init__(community, ConversationState())
        self.weights = weights or load_weights()
        self.limits = limits

    def update(self, batch: Batch) -> None:
        buffers, rooms = allocate_buffers(batch), self.state.rooms
        for room, rows in batch.rows_by_room.items():
            room_state = rooms.get(room) or rooms.setdefault(room, RoomState())
            room_state.link_events(batch, rows.tolist(), self.weights, buffers, self.limits)

    def forget_user(self, user: str) -> None:
        for room_state in self.state.rooms.values():
            room_state.forget_user(user)

    def drop_room(self, room: str) -> None:
        self.state.rooms.pop(room, None)

    def get_room_views(self, room: str) -> Iterable[View]:
        if room not in self.state.rooms:
            return ()
        room_state = self.state.rooms[room]
        (times_s,) = room_state.get_window_columns("time_s")
        groups = _list_active_groups(times_s.tolist(), room_state.history)
        return (GroupsView(self.community, room, "replies", _has_evidence(room_state), groups),)


def _has_evidence(room_state: RoomState) -> bool:
    """Return whether enough of the window's posts have text or a platform link to support groups.

    Turn-taking alone would put all users in one group.
    """
    reply_distances, thread_hashes, has_mentions, char_counts = room_state.get_window_columns(
        "reply_distance", "thread_hash", "has_mentions", "char_count"
    )
    has_link = (reply_distances != NO_REPLY_LINK) | (thread_hashes != 0) | has_mentions
    informative_count = np.count_nonzero(has_link | (char_counts > 0))
    return bool(informative_count > _MIN_INFORMATIVE_RATIO * len(char_counts))


def _list_active_groups(window_times_s: list[float], history: PostHistory) -> list[list[str]]:
    """Return the users of each active conversation that has at least two, latest first.

    `window_times_s` has the timestamps of the last posts of `history`, newest first.
    """
    users_by_conversation: dict[str, set[str]] = {
        conversation: set()
        for conversation, time_s in zip(
            reversed(history.conversations), window_times_s, strict=False
        )
        if abs(time_s - window_times_s[0]) <= _ACTIVE_TIMEOUT_S
    }
    recent = slice(-_GROUP_POST_COUNT, None)
    for conversation, user in zip(
        history.conversations[recent], history.users[recent], strict=True
    ):
        if user and conversation in users_by_conversation:
            users_by_conversation[conversation].add(user)
    return [sorted(users) for users in users_by_conversation.values() if len(users) > 1]
