"""Table columns, which propose candidate conditions and compute the rows that satisfy them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from models.core.arrays import Bools, Ints
from models.subgroups.binning import compute_bins, find_round_threshold, simplify_number
from models.subgroups.conditions import Condition, FeatureValue

# Limits on conditions per column: each needs one bit per row, and a column of ids or free text has
# a distinct value in every row.
MAX_CATEGORIES = 500
MAX_SET_MEMBERS = 40


class FeatureColumn(ABC):
    """The values of one feature in every row."""

    def __init__(self, name: str) -> None:
        self.name = name

    @abstractmethod
    def propose_conditions(self, row_mask: Bools, target: Bools) -> Iterator[list[Condition]]:
        """Yield groups of conditions learned from `target` in the rows that `row_mask` selects.

        A pattern uses at most one condition from each group. Within a group, an interval follows
        the intervals that it contains.
        """

    @abstractmethod
    def compute_mask(self, condition: Condition) -> Bools:
        """Return a boolean mask of the rows that satisfy `condition`."""


class CategoricalColumn(FeatureColumn):
    """A column of discrete values, which are tested for equality."""

    def __init__(self, name: str, values: Sequence[FeatureValue]) -> None:
        super().__init__(name)
        self._code_by_value = {value: code for code, value in enumerate(dict.fromkeys(values))}
        self._codes = np.array([self._code_by_value[value] for value in values], np.int32)

    def propose_conditions(self, row_mask: Bools, target: Bools) -> Iterator[list[Condition]]:
        values = list(self._code_by_value)
        counts = np.bincount(self._codes.compress(row_mask & target), minlength=len(values))
        yield [
            self._make_condition(values[code]) for code in _find_top_indices(counts, MAX_CATEGORIES)
        ]

    def compute_mask(self, condition: Condition) -> Bools:
        return np.asarray(self._codes == self._code_by_value[condition.equals])

    def _make_condition(self, value: FeatureValue) -> Condition:
        assert not isinstance(value, frozenset)
        return Condition(self.name, equals=value, missing=value is None)


class NumericColumn(FeatureColumn):
    """A column of numbers. Any range of adjacent bins is one condition, like a threshold."""

    def __init__(self, name: str, values: Sequence[FeatureValue]) -> None:
        super().__init__(name)
        self._numbers = np.array(values, np.float64)

    def propose_conditions(self, row_mask: Bools, target: Bools) -> Iterator[list[Condition]]:
        valid_mask = row_mask & ~np.isnan(self._numbers)
        distinct_values, starts = compute_bins(self._numbers[valid_mask], target[valid_mask])
        values, edges = distinct_values.tolist(), [*starts, len(distinct_values)]
        cuts = {
            start: find_round_threshold(values[start - 1], values[start]) for start in starts[1:]
        }
        conditions = []
        for start, end in sorted(combinations(edges, 2), key=lambda span: span[1] - span[0]):
            if end == start + 1 and (end in cuts or not cuts):
                conditions.append(Condition(self.name, equals=simplify_number(values[start])))
            elif start in cuts or end in cuts:
                conditions.append(Condition(self.name, None, cuts.get(start), cuts.get(end)))
        yield [*conditions, Condition(self.name, missing=True)]

    def compute_mask(self, condition: Condition) -> Bools:
        if condition.missing:
            return np.isnan(self._numbers)
        if condition.is_interval:
            low, high = condition.bounds
            return (low <= self._numbers) & (self._numbers < high)
        return np.asarray(self._numbers == condition.equals)


class SetColumn(FeatureColumn):
    """A column of sets, such as each row's words. A pattern may require several members."""

    def __init__(self, name: str, values: Sequence[frozenset[str]]) -> None:
        super().__init__(name)
        members = sorted(frozenset[str]().union(*values))
        self._code_by_value = {member: code for code, member in enumerate(members)}
        self._codes = np.array(
            [self._code_by_value[member] for value in values for member in value], np.int32
        )
        self._row_indices = np.repeat(np.arange(len(values)), [len(value) for value in values])
        self._row_count = len(values)

    def propose_conditions(self, row_mask: Bools, target: Bools) -> Iterator[list[Condition]]:
        """Yield a group for each of the members with the largest excess of positive rows.

        The excess is over the count expected from the member's frequency within `row_mask`.
        """
        members = list(self._code_by_value)
        sizes = np.bincount(self._codes[row_mask[self._row_indices]], minlength=len(members))
        tps = np.bincount(
            self._codes[(row_mask & target)[self._row_indices]], minlength=len(members)
        )
        for code in _find_top_indices(
            tps * row_mask.sum() - sizes * target[row_mask].sum(), MAX_SET_MEMBERS
        ):
            yield [Condition(self.name, has=members[code])]

    def compute_mask(self, condition: Condition) -> Bools:
        covered = np.zeros(self._row_count, np.bool_)
        covered[self._row_indices[self._codes == self._code_by_value[str(condition.has)]]] = True
        return covered


def make_column(name: str, values: Sequence[FeatureValue]) -> FeatureColumn:
    """Return the column called `name` of the type that fits `values`. None is a missing value."""
    types = set(map(type, values))
    if frozenset in types:
        return SetColumn(
            name, [value if isinstance(value, frozenset) else frozenset() for value in values]
        )
    if types <= {int, float, type(None)}:
        return NumericColumn(name, values)
    return CategoricalColumn(name, values)


def _find_top_indices(scores: Ints, count: int) -> list[int]:
    """Return the indices of up to `count` positive `scores`, highest first."""
    order = np.argsort(-scores, kind="stable")[:count]
    return [int(index) for index in order if scores[index] > 0]
