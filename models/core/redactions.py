"""The room names and thread titles of forgotten users, which other users' events repeat.

Each is identified by a digest, so that later events can be redacted without storing the text. A
`forget` carries its digests in `tags`. Digests are stored, so their computation never changes.
"""

import re
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace
from xxhash import xxh3_64_hexdigest

from models.core.events import Event
from models.core.state import SectionFormat, StoredState

REDACTIONS_SECTION = SectionFormat("redactions", 1)
REPLY_PREFIX = re.compile(r"^(\s*re\s*:)+\s*", re.IGNORECASE)

_PSEUDONYM = re.compile(r"private-[0-9a-f]{10}")


def make_room_pseudonym(room: str) -> str:
    """Return the digest of `room`, which is also its name once redacted. It is idempotent."""
    if _PSEUDONYM.fullmatch(room):
        return room
    return f"private-{xxh3_64_hexdigest(room.encode())[:10]}"


def hash_thread(room: str, thread: str) -> str:
    """Return the digest of a thread or conversation id. Redacting `room` does not change it."""
    return xxh3_64_hexdigest(f"{make_room_pseudonym(room)}\0{thread}".encode())


def hash_title(event: Event) -> str:
    """Return the digest shared by the posts that repeat the title of `event`.

    Those are the posts of its thread or, without a thread, those with the same subject line.
    """
    subject = REPLY_PREFIX.sub("", event.title or "")
    return hash_thread(event.room, event.thread or f"\0{subject}")


class Redactions(StoredState):
    # An ordered set. It has no cap: only the operator adds to it, and eviction would undo erasure.
    digests: dict[str, None] = {}

    @classmethod
    def from_digests(cls, digests: Iterable[str]) -> Redactions:
        return cls(dict.fromkeys(digests))

    def add_digests(self, digests: Iterable[str]) -> None:
        self.digests |= dict.fromkeys(digests)

    def redact_room(self, room: str) -> str:
        """Return the pseudonym of `room` if it is redacted, otherwise `room`."""
        pseudonym = make_room_pseudonym(room)
        return pseudonym if pseudonym in self.digests else room

    def has_room(self, room: str) -> bool:
        """Return whether `room` is the original name of a redacted room."""
        return self.redact_room(room) != room

    def has_thread(self, room: str, thread: str) -> bool:
        return hash_thread(room, thread) in self.digests

    def redact_event(self, event: Event) -> Event:
        """Return a copy of `event` without its redacted room name and title, or `event` itself."""
        if event.title and hash_title(event) in self.digests:
            event = replace(event, title=None)
        room = self.redact_room(event.room)
        return event if room == event.room else replace(event, room=room)

    def redact_room_keys[Value](self, by_room: dict[str, Value]) -> dict[str, Value]:
        return {self.redact_room(room): value for room, value in by_room.items()}

    def redact_evidence(self, evidence: dict[str, Any]) -> None:
        """Replace the room names in an alert's `evidence`, in place."""
        for entry in (*evidence.get("samples", ()), *evidence.get("conversations", ())):
            entry["room"] = self.redact_room(entry["room"])
