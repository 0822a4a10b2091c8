import numpy as np

from models.batch import Batch
from models.topics.post_tags import iter_post_tags
from tests.support.events import make_event


def test_iter_post_tags_combines_conversations_threads_and_explicit_tags():
    batch = Batch(
        [
            make_event(0, text="oolong"),
            make_event(1, text="#skipped"),
            make_event(2, text=""),
            make_event(3, text="#Sencha and #matcha", room="#other"),
            make_event(4, text="issue #5"),
            make_event(5, text="oolong", thread="kettles"),
            make_event(6, text="oolong", tags=("Green",)),
        ]
    )
    batch.conversations[3:] = ["first"] * 4
    assert list(iter_post_tags(batch, np.array([0, 3, 4, 5, 6]))) == [
        (("#tea", batch.ids[0]), None),
        (("#other", "first"), ("sencha", "matcha")),
        (("#tea", "first"), None),
        (("#tea", "kettles"), ()),
        (("#tea", "first"), ("green",)),
    ]
