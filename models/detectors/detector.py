"""The protocol of a detector. Each alert kind implements it in one module."""

from collections.abc import Collection
from typing import ClassVar

from models.core.expiry import Expiry
from models.core.redactions import Redactions
from models.core.state import StoredState
from models.detectors.post_context import BatchContext, PostContext, SharedState


class Detector(StoredState):
    """Raises one kind of alert. Its fields are its state, which follows the rules of a `Model`.

    `check_event` is called, in arrival order, for the rows that raise one of `signals` and for
    those that `select_rows` returns. It is slow, so both must exclude ordinary posts.
    """

    # A bit mask of the signals in `models.detectors.scan`.
    signals: ClassVar[int] = 0

    def select_rows(self, scan: BatchContext) -> Collection[int]:
        """Return the rows to check, of any kind, from the batch's columns.

        The counters do not include the batch yet, and the alerts must not depend on its boundaries.
        """
        return ()

    def check_event(self, post: PostContext) -> None:
        """Report `post` to `post.incidents` if it belongs to an incident."""
        raise NotImplementedError

    def enforce_limits(self, shared: SharedState) -> None:
        """Apply the deferred size limits. `shared` has already been limited."""

    def forget_user(self, user: str) -> None:
        """Erase all state that names `user` or quotes their posts."""

    def expire_posts(self, expiry: Expiry) -> None:
        """Erase what is quoted from the posts whose timestamps `expiry` covers."""

    def redact(self, redactions: Redactions) -> None:
        """Erase the titles and room names in `redactions`."""

    def drop_room(self, room: str) -> None:
        """Delete the state of `room`."""
