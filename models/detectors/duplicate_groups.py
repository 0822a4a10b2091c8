"""The newcomers' recent posts that share a text, a link or a linked site, in arrays.

A group has at most one post per account, linked in arrival order. A newcomer's novel post is stored
as an original: a group of one, which becomes an ordinary group when the text is duplicated.
"""

import msgspec
import numpy as np

from models.core.arrays import Bools, Ints, grow_array
from models.core.records import Record, RecordArray, field
from models.core.state import StoredState
from models.features.extractor import MAX_LINKS_PER_POST
from models.features.stored_records import StoredRecords
from models.kernels.decorators import kernel, subkernel

MAX_GROUP_SIZE = 100
# Its text, its pages and their sites.
MAX_GROUPS_PER_POST = 1 + 2 * MAX_LINKS_PER_POST
NO_INDEX = -1
# The indices of `DuplicateGroups.sizes`.
GROUP_COUNT, MEMBER_COUNT = range(2)

_MIN_FREE_ENTRIES = 128


class Group(Record, align=True):
    fingerprint = field(np.int64)
    # The eviction order, which is by creation for an original and by last use for other groups.
    rank = field(np.int64)
    first_member = field(np.int32)
    last_member = field(np.int32)
    size = field(np.int32)
    regular_post_count = field(np.uint8)
    is_original = field(np.bool_)
    # Whether it has been reported as a spam wave.
    has_wave = field(np.bool_)


class Member(Record, align=True):
    """A newcomer's post."""

    event_number = field(np.int64)
    time_s = field(np.float64)
    user_hash = field(np.int64)
    # The hash of the author's nick without its numeric suffix, or 0 if it has none.
    prefix_hash = field(np.int64)
    # `NO_INDEX` once the post has been removed.
    group = field(np.int32)
    next_member = field(np.int32)
    reputation = field(np.uint8)
    # Whether the author's `novel_post_count` includes this post, possibly before an edit.
    is_novel = field(np.bool_)


class DuplicateGroups(StoredState):
    """Kernels append to `groups` and `members`, and `rebuild_arrays` reclaims removed entries."""

    groups: StoredRecords[Group] = msgspec.field(
        default_factory=lambda: Group.make_array(_MIN_FREE_ENTRIES)
    )
    members: StoredRecords[Member] = msgspec.field(
        default_factory=lambda: Member.make_array(_MIN_FREE_ENTRIES)
    )
    # An open-addressing hash table by fingerprint, of indices into `groups`.
    table: np.ndarray = msgspec.field(default_factory=lambda: _make_table(_MIN_FREE_ENTRIES))
    sizes: np.ndarray = msgspec.field(default_factory=lambda: np.zeros(2, np.int64))

    def __post_init__(self) -> None:
        self.groups, self.members = Group.view_array(self.groups), Member.view_array(self.members)

    def list_members(self, group: int) -> list[int]:
        """Return the indices of the members of `group`, oldest first."""
        indices, next_members = [], self.members["next_member"]
        index = self.groups["first_member"].item(group)
        while index != NO_INDEX:
            indices.append(index)
            index = next_members.item(index)
        return indices

    def clear_group(self, group: int) -> None:
        """Remove all members of `group`."""
        for index in self.list_members(group):
            self.members["group"][index] = NO_INDEX
        self.groups["first_member"][group] = self.groups["last_member"][group] = NO_INDEX
        self.groups["size"][group] = 0

    def list_event_numbers(self) -> list[int]:
        """Return the event numbers of all members."""
        members = self.members[: self.sizes[MEMBER_COUNT]]
        event_numbers: list[int] = members["event_number"][members["group"] != NO_INDEX].tolist()
        return event_numbers

    def enforce_limits(self, max_originals: int, max_groups: int) -> None:
        """Shrink the originals and the other groups to 3/4 of their limit if they exceed it."""
        groups = self.groups[: self.sizes[GROUP_COUNT]]
        is_retained, is_original = np.ones(len(groups), np.bool_), groups["is_original"]
        for mask, max_size in ((is_original, max_originals), (~is_original, max_groups)):
            (indices,) = mask.nonzero()
            if len(indices) > max_size:
                order = groups["rank"][indices].argsort()
                is_retained[indices[order[: max_size // 4 - max_size]]] = False
        if not is_retained.all():
            self._retain_groups(is_retained)

    def forget_user(self, user_hash: int) -> None:
        """Remove the posts and the originals of the user with `user_hash`."""
        members = self.members[: self.sizes[MEMBER_COUNT]]
        is_own = members["user_hash"] == user_hash
        if is_own.any():
            own_groups = members["group"][is_own & (members["group"] != NO_INDEX)]
            is_retained = np.ones(self.sizes[GROUP_COUNT], np.bool_)
            is_retained[own_groups] = ~self.groups["is_original"][own_groups]
            members["group"][is_own] = NO_INDEX
            self._retain_groups(is_retained)

    def rebuild_arrays(self) -> None:
        """Drop the removed members, make space for more posts, and rebuild the links."""
        group_count, member_count = self.sizes.tolist()
        (indices,) = (self.members["group"][:member_count] != NO_INDEX).nonzero()
        self.sizes[MEMBER_COUNT] = len(indices)
        self.members = grow_array(self.members.take(indices), 2 * len(indices) + _MIN_FREE_ENTRIES)
        self.groups = grow_array(self.groups[:group_count], 2 * group_count + _MIN_FREE_ENTRIES)
        self.table = _make_table(len(self.groups))
        _link_entries(self.groups, self.members, self.table, self.sizes)

    def _retain_groups(self, is_retained: Bools) -> None:
        """Delete each group, with its members, unless `is_retained`, `bool[group count]`."""
        (indices,) = is_retained.nonzero()
        # The last entry maps `NO_INDEX` to itself.
        new_indices = np.full(len(is_retained) + 1, NO_INDEX)
        new_indices[indices] = np.arange(len(indices))
        member_groups = self.members["group"][: self.sizes[MEMBER_COUNT]]
        member_groups[:] = new_indices[member_groups]
        self.groups, self.sizes[GROUP_COUNT] = (
            Group.view_array(self.groups.take(indices)),
            len(indices),
        )
        self.rebuild_arrays()


def _make_table(group_capacity: int) -> Ints:
    """Return an empty `int32[2**k]` hash table that `group_capacity` groups fill at most 80%."""
    return np.full(1 << (group_capacity * 5 // 4).bit_length(), NO_INDEX, np.int32)


@kernel
def _link_entries(
    groups: RecordArray[Group], members: RecordArray[Member], table: Ints, sizes: Ints
) -> None:
    """Fill the empty `table`, and overwrite the lists of members. See `DuplicateGroups`."""
    for index in range(sizes[GROUP_COUNT]):
        group = groups[index]
        group.first_member, group.last_member, group.size = NO_INDEX, NO_INDEX, 0
        table[find_table_slot(groups, table, group.fingerprint, group.is_original)] = index
    for index in range(sizes[MEMBER_COUNT]):
        link_member(groups[members[index].group], members, index)


@subkernel
def find_table_slot(
    groups: RecordArray[Group], table: Ints, fingerprint: int, is_original: bool
) -> int:
    """Return the slot of `table`, `int32[2**k]`, that has the group, or else a free slot for it."""
    slot = fingerprint & (len(table) - 1)
    while table[slot] != NO_INDEX:
        index: int = table[slot]
        if groups[index].fingerprint == fingerprint and groups[index].is_original == is_original:
            break
        slot = (slot + 1) & (len(table) - 1)
    return slot


@subkernel
def link_member(group: Group, members: RecordArray[Member], index: int) -> None:
    """Append `members[index]` to the list of `group`."""
    if group.size:
        members[group.last_member].next_member = index
    else:
        group.first_member = index
    members[index].next_member, group.last_member = NO_INDEX, index
    group.size += 1


@subkernel
def find_member(group: Group, members: RecordArray[Member], user_hash: int) -> tuple[int, int]:
    """Return the indices of the post of `user_hash` in `group` and of its predecessor.

    Either can be `NO_INDEX`.
    """
    index, previous_index = group.first_member, NO_INDEX
    while index != NO_INDEX and members[index].user_hash != user_hash:
        index, previous_index = members[index].next_member, index
    return index, previous_index


@subkernel
def remove_member(group: Group, members: RecordArray[Member], user_hash: int) -> None:
    """Remove the post of `user_hash` from `group`, if it has one."""
    index, previous_index = find_member(group, members, user_hash)
    if index == NO_INDEX:
        return
    if previous_index == NO_INDEX:
        group.first_member = members[index].next_member
    else:
        members[previous_index].next_member = members[index].next_member
    if index == group.last_member:
        group.last_member = previous_index
    members[index].group = NO_INDEX
    group.size -= 1
