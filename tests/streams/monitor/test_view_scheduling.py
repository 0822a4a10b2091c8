from streams.app.settings import Settings
from streams.monitor.monitor import Monitor
from streams.monitor.scheduling import VIEW_INTERVAL_S, ViewScheduler
from tests.support.events import make_event


def test_view_scheduler_refreshes_stale_rooms_once_per_interval():
    now_s = 0
    monitor = Monitor(Settings())
    scheduler = ViewScheduler(monitor, lambda: now_s)

    def collect_refreshed_rooms():
        views = scheduler.refresh_due_views() + scheduler.refresh_due_views()
        return {view.room for view in views if hasattr(view, "room")}

    monitor.process_events([make_event(1), make_event(2, room="#coffee")])
    assert collect_refreshed_rooms() == set()
    now_s += VIEW_INTERVAL_S
    assert collect_refreshed_rooms() == {"#tea", "#coffee"}
    monitor.process_events([make_event(3)])
    now_s += VIEW_INTERVAL_S
    assert collect_refreshed_rooms() == {"#tea"}
