import pytest

from streams.app.settings import Settings
from streams.runtime.embedded import open_embedded_runtime
from streams.store.database import open_store_exclusive
from streams.store.posts import list_latest_posts
from tests.support.events import make_event


@pytest.mark.parametrize("limit", [2, 1000], ids=["reverse scan", "index scan"])
@pytest.mark.parametrize("room", [None, "#jam"])
def test_list_latest_posts_filters_by_community_and_room_in_arrival_order(tmp_path, limit, room):
    events = [
        make_event(
            index,
            offset_s=-index,
            community="ours" if index % 3 else "theirs",
            room="#jam" if index % 2 else "#tea",
            kind="post" if index % 5 else "join",
        )
        for index in range(100)
    ]
    with open_store_exclusive(tmp_path) as db, open_embedded_runtime(db, Settings()) as runtime:
        runtime.submit(events)
        posts = list_latest_posts(db, "ours", limit, room)
    expected = [
        candidate
        for candidate in events
        if (candidate.community, candidate.kind) == ("ours", "post")
        and room in (None, candidate.room)
    ]
    assert [post.event for post in posts] == expected[-limit:]
