from models.core.processed_events import expand_results
from streams.app.settings import Settings
from streams.monitor.monitor import Monitor
from streams.runtime.checkpointing import CheckpointLimits, CheckpointPolicy
from tests.support.events import make_event


class InMemoryRuntime:
    """A policy with a manual clock, and a dict as its storage."""

    def __init__(self, **limits):
        self.now_s = 0.0
        self.snapshots = {}
        self.monitor = Monitor(Settings())
        self.policy = CheckpointPolicy(
            self.monitor, self.restore_communities, lambda: self.now_s, CheckpointLimits(**limits)
        )

    def restore_communities(self, names):
        for name in names:
            self.policy.open_community(name, self.snapshots.get(name))

    def process_posts(self, *names):
        return expand_results(
            self.policy.process_events([make_event(1, community=name) for name in names])
        )

    def save_communities(self, names):
        self.snapshots.update(self.policy.begin_checkpoint(names).snapshots)
        self.policy.end_checkpoint()


def test_checkpoint_is_due_one_interval_after_oldest_unsaved_change():
    runtime = InMemoryRuntime(interval_s=30)
    runtime.process_posts("ash")
    runtime.now_s = 29
    runtime.process_posts("elm", "ash")
    assert not runtime.policy.is_checkpoint_due()
    runtime.now_s = 30
    assert runtime.policy.is_checkpoint_due()
    assert runtime.policy.list_unsaved_communities() == ["ash", "elm"]
    runtime.save_communities(["ash"])
    assert not runtime.policy.is_checkpoint_due()


def test_checkpoint_is_due_after_idle_interval_without_changes():
    runtime = InMemoryRuntime(idle_interval_s=900)
    runtime.now_s = 900
    assert runtime.policy.is_checkpoint_due()
    runtime.save_communities([])
    assert not runtime.policy.is_checkpoint_due()


def test_snapshot_age_includes_checkpoint_in_progress():
    runtime = InMemoryRuntime()
    runtime.policy.mark_position_changed()
    runtime.now_s = 7
    runtime.policy.begin_checkpoint([])
    assert not runtime.policy.has_unsaved_changes()
    assert runtime.policy.get_snapshot_age_s() == 7
    runtime.policy.end_checkpoint()
    assert runtime.policy.get_snapshot_age_s() == 0


def test_forget_makes_its_community_urgent_until_saved():
    runtime = InMemoryRuntime()
    runtime.process_posts("ash", "elm")
    runtime.policy.process_events(
        [make_event(2, text=None, room="", kind="forget", community="elm")]
    )
    assert runtime.policy.list_urgent_communities() == ["elm"]
    runtime.save_communities(["elm"])
    assert runtime.policy.list_urgent_communities() == []


def test_begin_checkpoint_returns_stale_views_of_saved_communities():
    runtime = InMemoryRuntime()
    runtime.process_posts("ash", "elm")
    assert {view.community for view in runtime.policy.begin_checkpoint(["ash"]).views} == {"ash"}


def test_eviction_keeps_state_in_memory_and_then_in_storage():
    runtime = InMemoryRuntime(max_open_communities=2, max_evicted_snapshots=1)
    runtime.process_posts("ash", "elm", "oak")
    assert list(runtime.monitor.communities) == ["elm", "oak"]
    assert runtime.policy.list_urgent_communities() == []
    # A reopened community recognizes its post as a duplicate, so only evicted views come back.
    assert {result.community for result in runtime.process_posts("ash")} == {"elm"}

    runtime.process_posts("yew")
    assert runtime.policy.list_urgent_communities() == ["elm", "oak"]
    runtime.save_communities(["elm", "oak"])
    assert runtime.policy.list_urgent_communities() == []
    assert "elm" not in {result.community for result in runtime.process_posts("elm")}
