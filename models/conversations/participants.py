"""The participants of a room, and the hash table of their names."""

from functools import cache
from itertools import compress

import msgspec
import numpy as np

from models.conversations.dtypes import NO_PARTICIPANT, Participant
from models.conversations.name_matching import (
    MAX_NAME_CHARS,
    SLOTS_PER_NAME,
    NameArrays,
    NameSlot,
    insert_all_names,
)
from models.core.arrays import Bools, Ints, grow_array
from models.core.events import Event
from models.core.state import StoredState
from models.text.tokens import tokenise

# One event adds at most a user id, a display name and a rename target.
_MAX_NAMES_PER_EVENT = 3
_MIN_SLOT_COUNT = 128
_MIN_RECORD_COUNT = 8


class Identity(StoredState, array_like=True, gc=False):
    """The names by which a participant can be addressed."""

    user: str
    display_name: str | None = msgspec.field(default=None, name="name")
    former_name: str | None = None

    def list_names(self) -> list[str]:
        """Return the names that are set, with the displayed one last."""
        return [name for name in (self.former_name, self.user, self.display_name) if name]


class PendingNames(msgspec.Struct):
    """Names that are not in the name table yet, in order of appearance."""

    names: list[str] = []
    owners: list[int] = []  # participant indices

    def add_name(self, name: str, owner: int) -> None:
        self.names.append(name[:MAX_NAME_CHARS])
        self.owners.append(owner)

    def to_arrays(self) -> NameArrays:
        """Return the tokenised `names`, and `owners` as int64."""
        return _encode_names(self.names, self.owners) if self.names else _get_empty_name_arrays()


def _encode_names(names: list[str], owners: list[int]) -> NameArrays:
    text = tokenise(names)
    return text.chars, text.classes, text.char_offsets, np.array(owners, np.int64)


@cache
def _get_empty_name_arrays() -> NameArrays:
    return _encode_names([], [])


class ParticipantTable(StoredState, dict=True):
    """A room's participants. A participant's index selects from `identities` and `records`.

    `records` and `name_table` are views of `stored_records` and `stored_name_table` that have the
    Python field names.
    """

    indices: dict[str, int] = msgspec.field(default_factory=dict, name="numbers")  # by user
    identities: list[Identity] = msgspec.field(default_factory=list, name="members")
    stored_records: np.ndarray = msgspec.field(
        default_factory=lambda: Participant.make_array(0), name="people"
    )
    stored_name_table: np.ndarray = msgspec.field(
        default_factory=lambda: NameSlot.make_array(_MIN_SLOT_COUNT), name="table"
    )
    name_count: int = 0

    def __post_init__(self) -> None:
        self._set_records(self.stored_records)
        self._set_name_table(self.stored_name_table)

    def _set_records(self, records: np.ndarray) -> None:
        self.records = Participant.view_array(records)
        self.stored_records = Participant.view_stored(records)

    def _set_name_table(self, name_table: np.ndarray) -> None:
        self.name_table = NameSlot.view_array(name_table)
        self.stored_name_table = NameSlot.view_stored(name_table)

    def is_full(self, max_participants: int) -> bool:
        """Return whether another event could overfill `name_table` or exceed `max_participants`."""
        required_slots = (self.name_count + _MAX_NAMES_PER_EVENT) * SLOTS_PER_NAME
        return (
            required_slots > len(self.name_table) * 3 // 4
            or len(self.identities) >= max_participants
        )

    def register_user(self, event: Event, pending_names: PendingNames) -> int:
        """Return the participant index of `event.user`, adding the user if they are new.

        Append the names that `event` introduces to `pending_names`.
        """
        previous_name_count = len(pending_names.names)
        index = self.indices.get(event.user)
        if index is None:
            index = self.indices[event.user] = len(self.identities)
            self.identities.append(Identity(event.user))
            pending_names.add_name(event.user, index)
        identity = self.identities[index]
        if event.name and event.name != identity.display_name:
            identity.former_name, identity.display_name = identity.display_name, event.name
            pending_names.add_name(event.name, index)
        if event.kind == "rename" and event.target:
            self._rename_participant(index, event.target)
            pending_names.add_name(event.target, index)
        self.name_count += len(pending_names.names) - previous_name_count
        return index

    def _rename_participant(self, index: int, new_name: str) -> None:
        """Make `new_name` the display name at `index`, or the user id if it has no display name."""
        identity = self.identities[index]
        if identity.display_name:
            identity.former_name, identity.display_name = identity.display_name, new_name
        else:
            # Where the name is the user id, as on IRC, later events carry the new name.
            del self.indices[identity.user]
            identity.former_name, identity.user = identity.user, new_name
            self.indices[new_name] = index

    def allocate_records(self) -> None:
        """Grow `records` to the next power of two if it is shorter than `identities`."""
        capacity = len(self.records)
        if capacity < len(self.identities):
            record_count = max(1 << (len(self.identities) - 1).bit_length(), _MIN_RECORD_COUNT)
            self._set_records(grow_array(self.records, record_count))
            self.records["last_addressee"][capacity:] = NO_PARTICIPANT

    def select_recent(self, max_participants: int) -> Bools:
        """Return a mask of all participants but the `max_participants // 4` least recently seen."""
        is_recent = np.ones(len(self.identities), np.bool_)
        is_recent[self._sort_by_last_seen()[: max_participants // 4]] = False
        return is_recent

    def _sort_by_last_seen(self) -> Ints:
        """Return the participant indices, least recently seen first."""
        return self.records["last_seen_post_count"][: len(self.identities)].argsort(kind="stable")

    def retain_participants(self, is_retained: Bools) -> Ints:
        """Keep the participants in `is_retained`, and rebuild `name_table`.

        Return the new index for each old one, or `NO_PARTICIPANT` for a removed participant.
        """
        # The extra last element maps NO_PARTICIPANT, which is -1, to itself.
        new_indices = np.append(
            np.where(is_retained, np.cumsum(is_retained) - 1, NO_PARTICIPANT), NO_PARTICIPANT
        )
        self.identities = list(compress(self.identities, is_retained))
        self.indices = {
            user: int(new_indices[index])
            for user, index in self.indices.items()
            if is_retained[index]
        }
        self._set_records(self.records[: len(is_retained)][is_retained])
        self.records["last_addressee"] = new_indices[self.records["last_addressee"]]
        self.rebuild_name_table()
        return new_indices

    def rebuild_name_table(self) -> None:
        """Replace `name_table` with one that has the current names and spare capacity."""
        pending_names = PendingNames()
        for index in self._sort_by_last_seen().tolist():
            for name in self.identities[index].list_names():
                pending_names.add_name(name, index)
        self.name_count = len(pending_names.names)
        slot_count = max(_MIN_SLOT_COUNT, 1 << (3 * SLOTS_PER_NAME * self.name_count).bit_length())
        self._set_name_table(NameSlot.make_array(slot_count))
        insert_all_names(self.name_table, self.records, pending_names.to_arrays())
