"""Infers from rename events which person held each name during which interval.

A rename shows only that one person held both names at that moment:

- A *shared* name, such as `Guest123`, is used by unrelated people in turn. It never merges two
  people. Only the session adjacent to the rename is attributed to the person who renamed.
- Any other rename merges the two names. If the person then posts under a dissimilar name, they have
  released the old one, and a later user of it is a different person.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from math import inf, nextafter
from operator import attrgetter
from typing import NamedTuple

_PLACEHOLDER_PATTERN = re.compile(
    r"(web|irc|kiwi|mib)?[-_]?(guest|gast|anon(ymous)?|visitor|unknown|newbie)[-_\d]*"
    r"|(web|irc|kiwi)[-_]?user[-_\d]*|mib_\w+|user|afk|away|brb",
    re.IGNORECASE,
)
_LETTERS_PATTERN = re.compile(r"[^\W\d_]+")
_MIN_STEM_LENGTH = 3

# A session under a shared name extends at most this far before or after a rename.
_MAX_SESSION_S = 6 * 3_600
# A log of several rooms repeats a rename in each. Repeats within this window are duplicates.
_DUPLICATE_WINDOW_S = 300

_get_start_s = attrgetter("start_s")


def is_placeholder(name: str) -> bool:
    """Return whether `name` is a default that servers or clients assign, such as `Guest123`."""
    return _PLACEHOLDER_PATTERN.fullmatch(name) is not None


def _extract_stem(name: str) -> str:
    """Return the first run of letters in `name`, case-folded: `wren` for `Wren_` or `wren|away`."""
    match = _LETTERS_PATTERN.search(name)
    return (match[0] if match else name).casefold()


def are_similar_names(first: str, second: str) -> bool:
    """Return whether `first` and `second` share a stem, as `wren` and `WrenAFK` do."""
    shorter, longer = sorted((_extract_stem(first), _extract_stem(second)), key=len)
    return shorter == longer or (len(shorter) >= _MIN_STEM_LENGTH and longer.startswith(shorter))


class Rename(NamedTuple):
    """A change of username at `time_s`."""

    time_s: float
    old_name: str
    new_name: str


class NameActivity(NamedTuple):
    """The posts, joins and leaves recorded under one name."""

    last_post_s: float  # -inf if the name has no post
    # Returns the join and leave times in ascending order. It is called only for shared names.
    load_session_boundaries_s: Callable[[], Sequence[float]]


class NameInterval(NamedTuple):
    """The half-open interval `[start_s, end_s)` during which `person` held `name`."""

    name: str
    start_s: float
    end_s: float
    person: str


class AliasResolver:
    """Maps names to people.

    A person is identified by the name that they last posted under, among those they still hold.
    """

    def __init__(
        self, renames: Iterable[Rename], get_activity: Callable[[str], NameActivity]
    ) -> None:
        """Process `renames`, which are in time order. Call `get_activity` once per name in them."""
        unique_renames = list(_deduplicate_renames(renames))
        names = dict.fromkeys(
            name for rename in unique_renames for name in (rename.old_name, rename.new_name)
        )
        builder = _IntervalBuilder(
            {name: get_activity(name) for name in names}, _find_shared_names(unique_renames)
        )
        for rename in unique_renames:
            builder.apply_rename(rename)
        # A name that occurs in no rename has no entry: one person holds it at all times.
        self.intervals_by_name: dict[str, list[NameInterval]] = builder.build_intervals()

    def resolve_person(self, name: str, time_s: float = inf) -> str:
        """Return the person who held `name` at `time_s`, by default its current holder."""
        if intervals := self.intervals_by_name.get(name):
            return intervals[bisect_right(intervals, time_s, key=_get_start_s) - 1].person
        return name

    def get_person_intervals(self, person: str) -> list[NameInterval]:
        """Return every interval during which `person` held a name."""
        if person not in self.intervals_by_name:
            return [NameInterval(person, -inf, inf, person)]
        return [
            interval
            for intervals in self.intervals_by_name.values()
            for interval in intervals
            if interval.person == person
        ]


def _deduplicate_renames(renames: Iterable[Rename]) -> Iterable[Rename]:
    """Yield `renames`, except for duplicates and those that leave the name unchanged."""
    latest_by_name: dict[str, Rename] = {}
    for rename in renames:
        previous = latest_by_name.get(rename.old_name)
        is_duplicate = (
            previous
            and previous[1:] == rename[1:]
            and rename.time_s - previous.time_s <= _DUPLICATE_WINDOW_S
        )
        if not is_duplicate and rename.old_name != rename.new_name:
            latest_by_name[rename.old_name] = latest_by_name[rename.new_name] = rename
            yield rename


def _find_shared_names(renames: Sequence[Rename]) -> set[str]:
    """Return the shared names in `renames`.

    These are the placeholders, and the names that two unrelated people have either renamed to, or
    renamed from without renaming back.
    """
    first_indices: dict[tuple[str, str], int] = {}
    for index, (_, old_name, new_name) in enumerate(renames):
        first_indices.setdefault((old_name, new_name), index)
    shared_names = {name for pair in first_indices for name in pair if is_placeholder(name)}
    source_stems, target_stems = defaultdict(set), defaultdict(set)
    for (old_name, new_name), index in first_indices.items():
        if old_name in shared_names or new_name in shared_names:
            continue
        if are_similar_names(old_name, new_name):
            continue
        reverse_index = first_indices.get((new_name, old_name))
        if reverse_index is None or reverse_index > index:
            source_stems[new_name].add(_extract_stem(old_name))
        if reverse_index is None:
            target_stems[old_name].add(_extract_stem(new_name))
    for name, stems in (*source_stems.items(), *target_stems.items()):
        shortest_stem = min(stems, key=len)
        if not all(are_similar_names(shortest_stem, stem) for stem in stems):
            shared_names.add(name)
    return shared_names


class _IntervalBuilder:
    """Tracks each name's holders: integer ids in a union-find, with one set per person."""

    def __init__(self, activity_by_name: dict[str, NameActivity], shared_names: set[str]) -> None:
        self._activity_by_name = activity_by_name
        self._shared_names = shared_names
        self._session_boundaries_s = {
            name: activity_by_name[name].load_session_boundaries_s() for name in shared_names
        }
        self._parents = list(range(len(activity_by_name)))
        # The (start time, holder) pairs of each name. After a session, a shared name reverts to its
        # first holder, which represents all of its unidentified users.
        self._holders = {name: [(-inf, holder)] for holder, name in enumerate(activity_by_name)}
        self._last_rename_s = dict.fromkeys(activity_by_name, -inf)

    def apply_rename(self, rename: Rename) -> None:
        """Update the holders of both names of `rename`. Calls must be in time order."""
        time_s, old_name, new_name = rename
        for name in self._shared_names & {old_name, new_name}:
            self._end_session(name, time_s)
        if old_name not in self._shared_names and new_name not in self._shared_names:
            self._merge_holders(rename)
        elif old_name not in self._shared_names:
            _, end_s = self._find_session(new_name, time_s)
            self._assign_session(new_name, time_s, end_s, self._find_current_holder(old_name))
        elif new_name not in self._shared_names:
            start_s, _ = self._find_session(old_name, time_s)
            self._assign_session(old_name, start_s, time_s, self._find_current_holder(new_name))
        self._last_rename_s[old_name] = self._last_rename_s[new_name] = time_s

    def build_intervals(self) -> dict[str, list[NameInterval]]:
        """Return each name's non-empty intervals, which are in order and cover all time."""
        names = sorted(self._holders, key=lambda name: self._activity_by_name[name].last_post_s)
        person_by_holder = {self._find_current_holder(name): name for name in names}
        intervals = {}
        for name, holders in self._holders.items():
            ends_s = [start_s for start_s, _ in holders[1:]] + [inf]
            intervals[name] = [
                NameInterval(name, start_s, end_s, person_by_holder[self._find_root(holder)])
                for (start_s, holder), end_s in zip(holders, ends_s, strict=True)
                if start_s < end_s
            ]
        return intervals

    def _merge_holders(self, rename: Rename) -> None:
        """Merge the holders of both names of `rename`, and release the old name if it applies."""
        time_s, old_name, new_name = rename
        self._parents[self._find_current_holder(new_name)] = self._find_current_holder(old_name)
        has_later_post = self._activity_by_name[new_name].last_post_s >= time_s
        if has_later_post and not are_similar_names(old_name, new_name):
            # Timestamps may be whole minutes, so a post at exactly `time_s` preceded the rename.
            self._holders[old_name].append((nextafter(time_s, inf), len(self._parents)))
            self._parents.append(len(self._parents))

    def _find_session(self, name: str, time_s: float) -> tuple[float, float]:
        """Return the interval around `time_s` in which one person held the shared `name`."""
        boundaries_s = self._session_boundaries_s[name]
        left, right = bisect_left(boundaries_s, time_s), bisect_right(boundaries_s, time_s)
        start_s = max(
            time_s - _MAX_SESSION_S, self._last_rename_s[name], *boundaries_s[left - 1 : left]
        )
        return start_s, min((time_s + _MAX_SESSION_S, *boundaries_s[right : right + 1]))

    def _assign_session(self, name: str, start_s: float, end_s: float, holder: int) -> None:
        """Assign the shared `name` to `holder` from `start_s` to `end_s`."""
        holders = self._holders[name]
        # A session that began with an earlier rename keeps its holder.
        holders += (max(start_s, holders[-1][0]), holder), (end_s, holders[0][1])

    def _end_session(self, name: str, time_s: float) -> None:
        """Truncate the latest session of the shared `name`, so that it ends by `time_s`."""
        holders = self._holders[name]
        holders[-1] = min(holders[-1][0], time_s), holders[-1][1]

    def _find_current_holder(self, name: str) -> int:
        """Return the root of the latest holder of `name`."""
        return self._find_root(self._holders[name][-1][1])

    def _find_root(self, holder: int) -> int:
        """Return the representative of the set that contains `holder`, with path halving."""
        while self._parents[holder] != holder:
            self._parents[holder] = self._parents[self._parents[holder]]
            holder = self._parents[holder]
        return holder
