from datetime import timedelta

import pytest

from models.core.events import Event
from streams.app.demo import find_history_end
from streams.core.errors import UserError
from streams.runtime.kafka.publisher import open_publisher
from tests.support.events import START_TIME, make_event


def publish_events(pipeline, events):
    with open_publisher(pipeline.address, pipeline.settings.kafka) as publisher:
        publisher.submit(events)


def test_find_history_end_uses_events_topic_with_new_store(pipeline, tmp_path):
    arguments = tmp_path / "data", pipeline.address, pipeline.settings.kafka
    assert find_history_end(*arguments).timestamp() == 0
    end = START_TIME + timedelta(hours=1)
    for number, timestamp in enumerate([START_TIME, end]):
        fields = {"community": "demo", "room": "#tea", "user": "wren"}
        publish_events(pipeline, [Event(id=f"1772445600-{number}", ts=timestamp, **fields)])
    assert find_history_end(*arguments) == end


@pytest.mark.parametrize("shares_partition", [True, False])
def test_find_history_end_rejects_topic_with_non_demo_events(pipeline, tmp_path, shares_partition):
    get_partition = pipeline.topics.events.get_partition
    community = next(
        name
        for name in "abcdefgh"
        if (get_partition(name) == get_partition("demo")) == shares_partition
    )
    publish_events(pipeline, [make_event(1, community=community)])
    with pytest.raises(UserError, match="another `prefix`"):
        find_history_end(tmp_path / "data", pipeline.address, pipeline.settings.kafka)
