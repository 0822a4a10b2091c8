"""The base class of the models, and the contract that they satisfy.

A model belongs to one community and learns from its events in arrival order. Its results may
depend on that order and on nothing else: not on batch boundaries, restarts, a wall clock, `hash()`
or set iteration order. Time windows compare timestamps in both directions, because events can
arrive late. Every table has a size limit. The monitor's contract test checks this for all models.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import ClassVar

from models.batch import Batch
from models.core.expiry import Expiry
from models.core.redactions import Redactions
from models.core.results import View
from models.core.state import SectionFormat, StoredState, decode_state, encode_state


class Model[State: StoredState](ABC):
    """An online model. `state` holds all that it has learned, as msgspec data and numpy arrays."""

    section: ClassVar[SectionFormat]

    def __init__(self, community: str, state: State) -> None:
        self.community = community
        self.state = state

    @abstractmethod
    def update(self, batch: Batch) -> None:
        """Learn from the events of `batch`, and write this model's columns of `batch`."""

    @abstractmethod
    def forget_user(self, user: str) -> None:
        """Erase all state that names `user` or quotes their posts."""

    @abstractmethod
    def drop_room(self, room: str) -> None:
        """Delete the state of `room`. The monitor limits the room count, so models need not."""

    def enforce_limits(self) -> None:  # noqa: B027
        """Apply the deferred size limits. The monitor calls this at fixed event counts."""

    def expire_posts(self, expiry: Expiry) -> None:  # noqa: B027
        """Erase what is quoted from the posts whose timestamps `expiry` covers."""

    def redact(self, redactions: Redactions) -> None:  # noqa: B027
        """Erase the titles in `redactions`, and its room names where `drop_room` leaves them."""

    def get_room_views(self, room: str) -> Iterable[View]:
        """Return the views of `room`, without modifying the state."""
        return ()

    def get_user_views(self, user: str) -> Iterable[View]:
        """Return the views of `user`, without modifying the state."""
        return ()

    def get_community_views(self) -> Iterable[View]:
        """Return the views of the whole community, without modifying the state."""
        return ()

    def create_snapshot(self) -> bytes:
        """Return the serialized state."""
        return encode_state(self.state)

    def restore_snapshot(self, snapshot: bytes) -> None:
        """Replace the state with `snapshot`, a result of `create_snapshot`."""
        self.state = decode_state(snapshot, type(self.state))
