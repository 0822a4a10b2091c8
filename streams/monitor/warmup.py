"""Calls every kernel of the monitor ahead of time, so that no post waits for one to load."""

from collections.abc import Callable

from models.batch import Batch
from simulator import chat, forum
from streams.monitor.pipeline import build_models
from streams.monitor.settings import MonitorSettings

_CHAT_SAMPLE = chat.ChatParameters(posts=2_200, rooms=1, incidents_per_hour=30)
_FORUM_SAMPLE = forum.ForumParameters(posts=60, users=8)


def warm_up_kernels(
    settings: MonitorSettings, is_selected: Callable[[str], bool] = lambda _: True
) -> None:
    """Run simulated events through temporary models, those whose section name `is_selected`."""
    models = [model for model in build_models("", settings) if is_selected(model.section.name)]
    for sample in (chat.generate_events(_CHAT_SAMPLE), forum.generate_events(_FORUM_SAMPLE)):
        batch = Batch([event for event, _ in sample if event.kind != "forget"])
        for model in models:
            model.update(batch)
            model.enforce_limits()
            for room in batch.rows_by_room:
                list(model.get_room_views(room))
            list(model.get_community_views())
            model.forget_user(batch.user_names[0])
            model.restore_snapshot(model.create_snapshot())
