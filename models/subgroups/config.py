"""The configuration and the results of a subgroup search."""

import math
from enum import StrEnum

import msgspec

from models.subgroups.conditions import Condition


class QualityFunction(StrEnum):
    """The function by which patterns are ranked."""

    RECALL = "recall"
    RELATIVE_GAIN = "relative-gain"
    BINOMIAL = "binomial"
    WRACC = "wracc"
    F_MEASURE = "f-measure"


class SearchConfig(msgspec.Struct, frozen=True):
    """The options of a search, which returns the `top` patterns of up to `depth` conditions."""

    quality: QualityFunction = QualityFunction.BINOMIAL
    beta: float = 1.0
    depth: int = 3
    top: int = 20
    min_size: int | None = None
    length_penalty: bool = True
    relevance_filter: bool = True

    def get_min_size(self, positive_count: int) -> int:
        """Return the minimum number of rows in a pattern: `min_size` if set, otherwise at least 2.

        Relative gain ignores size, so its default is the square root of `positive_count`.
        """
        if self.min_size is not None:
            return self.min_size
        return (
            max(2, math.isqrt(positive_count))
            if self.quality is QualityFunction.RELATIVE_GAIN
            else 2
        )


class Pattern(msgspec.Struct):
    """A conjunction of conditions that covers `size` rows, of which `tp` are positive."""

    conditions: tuple[Condition, ...]
    size: int
    tp: int
    precision: float
    recall: float
    quality: float
