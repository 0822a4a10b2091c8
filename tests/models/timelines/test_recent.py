from datetime import date

from models.batch import NO_TOPIC, Batch
from models.core.durations import DAY_S
from models.timelines.recent import TimelineModel
from models.timelines.view import DayActivity
from tests.support.events import make_event


def build_model(*events, topic=None):
    model, batch = TimelineModel("c"), Batch(events)
    batch.topics[:] = NO_TOPIC if topic is None else topic
    model.update(batch)
    return model


def count_posts(model, user):
    views = model.get_user_views(user)
    return {view.user: sum(sum(day.rooms.values()) for day in view.days) for view in views}


def make_rename(event_id, old_name, new_name):
    return make_event(event_id, old_name, None, kind="rename", target=new_name)


def test_timeline_counts_late_post_on_day_of_its_timestamp():
    model = build_model(
        make_event(1), make_event(2, room="#jam"), make_event(3, offset_s=-DAY_S), topic=4
    )
    (view,) = model.get_user_views("wren")
    assert view.days == [
        DayActivity(date(2026, 3, 1), {"#tea": 1}, {4: 1}),
        DayActivity(date(2026, 3, 2), {"#tea": 1, "#jam": 1}, {4: 2}),
    ]


def test_timeline_moves_to_new_name_on_rename():
    model = build_model(make_event(1), make_rename(2, "wren", "robin"), make_event(3, "robin"))
    assert count_posts(model, "wren") == {"wren": 0, "robin": 2}


def test_timeline_does_not_move_to_placeholder_or_unrelated_user():
    model = build_model(
        make_event(1),
        make_event(2, "moss"),
        make_rename(3, "wren", "Guest1"),
        make_rename(4, "moss", "wren"),
    )
    assert count_posts(model, "wren") | count_posts(model, "moss") == {"wren": 1, "moss": 1}
    assert count_posts(model, "Guest1") == {}


def test_forget_user_erases_counts_moved_to_later_names():
    model = build_model(
        make_event(1), make_rename(2, "wren", "robin"), make_rename(3, "robin", "lark")
    )
    model.forget_user("wren")
    assert model.create_snapshot() == TimelineModel("c").create_snapshot()


def test_timeline_limits_evict_idle_users_and_oldest_buckets():
    model = TimelineModel("c", max_users=8, max_buckets=8)
    for index in range(60):
        model.update(
            Batch([make_event(index, "wren" if index % 2 else f"u{index}", offset_s=index * DAY_S)])
        )
        model.enforce_limits()
    assert sum(f"u{index}" in model.state.users for index in range(60)) < 8
    assert 6 <= count_posts(model, "wren")["wren"] <= 8
