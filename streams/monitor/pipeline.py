"""The models that every post passes through."""

from typing import Any

from models.conversations.model import ConversationModel
from models.detectors.model import DetectorModel
from models.detectors.rules import RuleModel
from models.features.time_resolution import TimeResolutionModel
from models.model import Model
from models.timelines.recent import TimelineModel
from models.timing.model import TimingModel
from models.topics.model import OnlineTopicModel
from streams.monitor.settings import MonitorSettings


def build_models(community: str, settings: MonitorSettings) -> list[Model[Any]]:
    """Return the models of `community` in order. Each may read the output of earlier ones."""
    return [
        TimeResolutionModel(community),
        ConversationModel(community),
        OnlineTopicModel(community),
        TimingModel(community),
        TimelineModel(community),
        DetectorModel(community, settings.alerts),
        RuleModel(community, settings.rules, settings.probation, settings.alerts),
    ]
