"""The `[analyses]` section of the settings."""

from typing import Annotated, Protocol

import msgspec

from models.features.settings import ProbationSettings
from models.interests.settings import InterestSettings


class AnalysisSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    # The minimum interval between two runs of one analysis on one community.
    interval_s: Annotated[float, msgspec.Meta(gt=0)] = 300.0


class AnalysisConfig(Protocol):
    """The sections of the settings that the analyses and their scheduler read."""

    @property
    def analyses(self) -> AnalysisSettings: ...
    @property
    def interests(self) -> InterestSettings: ...
    @property
    def probation(self) -> ProbationSettings: ...
