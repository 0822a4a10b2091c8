"""Cross-validated precision, which exposes spurious patterns.

Scoring a pattern on a subset of the rows that selected it is biased. The whole search, including
discretization, is therefore repeated without each fold, and its patterns are scored on that fold.
Each pattern's precision is then reduced by the loss of the fold patterns with similar size and
precision: their optimism, in the sense of Efron 1983. A true pattern is found in every fold and has
no optimism.
"""

from collections.abc import Sequence

import msgspec
import numpy as np

from models.core.arrays import Bools, Floats, Ints
from models.subgroups.columns import FeatureColumn
from models.subgroups.config import Pattern, SearchConfig
from models.subgroups.discovery import compute_pattern_mask, discover_subgroups

FOLD_COUNT = 5

_TRAINING_SHARE = 1 - 1 / FOLD_COUNT
# A small pattern covers too few held-out rows for an estimate, so each fold contributes several.
_MIN_FOLD_PATTERNS = 20
# Bandwidths of the Gaussian kernel that weights the fold patterns by similarity.
_LOG_SIZE_BANDWIDTH = 0.3
_PRECISION_BANDWIDTH = 0.1


def cross_validate_precisions(
    columns: Sequence[FeatureColumn],
    target: Bools,
    config: SearchConfig,
    patterns: Sequence[Pattern],
) -> list[float | None]:
    """Return the cross-validated precision of each of `patterns`, or None given too few rows.

    `columns`, `target` and `config` must be those of the search that found `patterns`.
    """
    folds = _assign_stratified_folds(target)
    config = msgspec.structs.replace(config, top=max(config.top, _MIN_FOLD_PATTERNS))
    fold_counts = [
        _evaluate_fold(columns, target, config, folds == fold) for fold in range(FOLD_COUNT)
    ]
    return [_correct_precision(pattern, fold_counts) for pattern in patterns]


def _assign_stratified_folds(target: Bools) -> Ints:
    """Return a deterministic fold index for each row, stratified by `target`."""
    shuffled = np.random.RandomState(0).permutation(len(target))
    by_class = shuffled[np.argsort(target[shuffled], kind="stable")]
    return np.argsort(by_class) % FOLD_COUNT


def _evaluate_fold(
    columns: Sequence[FeatureColumn], target: Bools, config: SearchConfig, held_out: Bools
) -> Floats:
    """Search without the `held_out` rows, and return a `float64[patterns, 4]` array of counts.

    The columns are the training size and true positives, then the held-out size and true positives.
    """
    counts = []
    for pattern in discover_subgroups(columns, target, config, ~held_out):
        covered = compute_pattern_mask(columns, pattern) & held_out
        counts.append((pattern.size, pattern.tp, covered.sum(), (covered & target).sum()))
    return np.array(counts, np.float64)


def _correct_precision(pattern: Pattern, fold_counts: list[Floats]) -> float | None:
    """Return the precision of `pattern` minus its optimism, as estimated from `fold_counts`."""
    pooled = np.zeros(4)
    for counts in filter(len, fold_counts):
        sizes, tps = counts[:, 0], counts[:, 1]
        distances = (np.log(sizes / (_TRAINING_SHARE * pattern.size)) / _LOG_SIZE_BANDWIDTH) ** 2
        distances += ((tps / sizes - pattern.precision) / _PRECISION_BANDWIDTH) ** 2
        pooled += np.average(counts, axis=0, weights=np.exp((distances.min() - distances) / 2))
    size, tp, held_out_size, held_out_tp = pooled.tolist()
    if held_out_size < 1:
        return None
    optimism = tp / size - held_out_tp / held_out_size
    return float(np.clip(pattern.precision - optimism, 0, pattern.precision))
