"""Subgroup discovery over a feature table, whose rows are accounts or the rows of a file."""

from collections.abc import Mapping, Sequence

import msgspec
lazy import numpy as np

from models.subgroups.conditions import Condition, FeatureValue
from models.subgroups.config import QualityFunction, SearchConfig
lazy from models.subgroups.columns import make_column
lazy from models.subgroups.discovery import discover_subgroups
lazy from models.subgroups.validation import cross_validate_precisions

type FeatureTable = Mapping[str, Sequence[FeatureValue]]


class DescribedPattern(msgspec.Struct):
    conditions: list[str]
    size: int
    tp: int
    precision: float
    recall: float
    quality: float
    cv_precision: float | None
    when: tuple[Condition, ...]  # `conditions` in structured form
    settings: str | None = None  # the pattern as a TOML rule, if the target is spam accounts


class SubgroupReport(msgspec.Struct):
    target: str
    rows: int
    positives: int
    quality: QualityFunction
    patterns: list[DescribedPattern]


def describe_rows(
    table: FeatureTable, label: str, is_target: Sequence[bool], config: SearchConfig
) -> SubgroupReport:
    """Find and cross-validate the patterns that select the rows of `table` where `is_target`.

    `label` names the target in the result.
    """
    target = np.array(is_target, np.bool_)
    columns = [make_column(name, values) for name, values in table.items()]
    subgroups = discover_subgroups(columns, target, config)
    cv_precisions = cross_validate_precisions(columns, target, config, subgroups)
    patterns = [
        DescribedPattern(
            list(map(str, subgroup.conditions)),
            subgroup.size,
            subgroup.tp,
            subgroup.precision,
            subgroup.recall,
            subgroup.quality,
            cv_precision,
            subgroup.conditions,
        )
        for subgroup, cv_precision in zip(subgroups, cv_precisions, strict=True)
    ]
    return SubgroupReport(label, len(target), int(target.sum()), config.quality, patterns)
