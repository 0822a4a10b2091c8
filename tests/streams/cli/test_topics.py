import json

import pytest

from streams.analyses.map_plot import draw_map
from streams.analyses.maps import MapPoint, TopicMap, build_thread_map
from streams.analyses.topics import load_thread_texts, suggest_tags
from streams.core.errors import UserError
from streams.store.database import open_store
from tests.support.events import make_event
from tests.support.subject_events import find_subject, make_subject_events

TOPIC_NAMES = ["tea", "bikes", "stars"]


def test_topics_recovers_planted_topics_in_reports_tags_and_maps(hubbub, replay_events, tmp_path):
    untagged_post = make_event(
        999, text="my comet \x1b[2J and nebula", room="stars", thread="untagged"
    )
    replay_events([*make_subject_events(TOPIC_NAMES, 45, tagged=True), untagged_post])

    largest_topics = json.loads(hubbub("topics", "--json").stdout)["topics"][:3]
    assert {
        find_subject(topic["words"]): [*topic["tags"], *topic["rooms"]] for topic in largest_topics
    } == {name: [name, name] for name in TOPIC_NAMES}
    room_output = hubbub("topics", "--room", "tea").stdout
    assert "oolong" in room_output
    assert "saddle" not in room_output
    topic_output = hubbub("topics", "--topic", largest_topics[0]["id"]).stdout
    assert largest_topics[0]["examples"][0]["text"] in topic_output
    assert "Did you mean bikes?" in hubbub("topics", "--tag", "bike", exit_code=2).stderr

    map_output = hubbub("topics", "--refit", "--topics", 3, "--plot", "map.png", "--json").stdout
    assert {point["label"] for point in json.loads(map_output)["points"]} == set(TOPIC_NAMES)
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")
    with open_store(tmp_path / "hubbub-data") as db:
        texts = load_thread_texts(db, "default", "untagged", None)
        assert texts == load_thread_texts(db, "default", "999", None) == [untagged_post.text]
        assert suggest_tags(db, "default", texts)[0].tag == "stars"
        assert suggest_tags(db, "default", ["unheard-of"]) == []
        points = build_thread_map(db, "default", 20).points
        assert len({(point.room, point.topic) for point in points}) == 3
        with pytest.raises(UserError, match="no thread or post"):
            load_thread_texts(db, "default", "absent", None)


def test_draw_map_renders_markup_as_text(tmp_path):
    label = r"$\oops{$ <b>" + "\x00"
    draw_map(
        TopicMap("tags", [MapPoint(label, 1, 0, 0.0, 0.0)], {0: ["茶"]}), "$", tmp_path / "map.svg"
    )
    assert r"$\oops{$ &lt;b&gt;" in (tmp_path / "map.svg").read_text("utf-8")
