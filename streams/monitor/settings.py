"""The sections of the settings that the monitor reads."""

from typing import Protocol

from models.detectors.settings import AlertSettings, Rule
from models.features.settings import ProbationSettings


class MonitorSettings(Protocol):
    @property
    def alerts(self) -> AlertSettings: ...
    @property
    def probation(self) -> ProbationSettings: ...
    @property
    def rules(self) -> tuple[Rule, ...]: ...
