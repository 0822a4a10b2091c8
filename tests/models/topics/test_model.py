import random
from collections import Counter

import pytest
from sklearn.metrics import normalized_mutual_info_score

from models.batch import Batch
from models.core.expiry import Expiry
from models.topics.model import OnlineTopicModel, TopicLimits
from models.topics.slot_table import SLOT_COUNT
from simulator import forum
from tests.support.events import make_event
from tests.support.subject_events import find_subject, make_subject_events

SMALL_LIMITS = TopicLimits(max_posts=1500, max_vocabulary=800, max_threads=50)


def ingest_events(model, events, batch_size=10_000):
    """Update `model` with `events` in batches of `batch_size`, and return their topic ids."""
    topics = []
    for start in range(0, len(events), batch_size):
        batch = Batch(events[start : start + batch_size])
        model.update(batch)
        topics += batch.list_topics()
    return topics


def get_active_topics(model):
    (view,) = model.get_community_views()
    return {topic.id: topic for topic in view.topics}


def find_most_common(topics):
    return Counter(topics).most_common(1)[0][0]


def make_random_word_events(post_count):
    """Return `post_count` events, in threads of eight posts that each use new random words."""
    rng = random.Random(0)
    events = []
    for index in range(post_count):
        if index % 8 == 0:
            words = ["".join(rng.sample("bcdfghjklmnpqrstvwxz", 6)) for _ in range(8)]
        text = " ".join(rng.sample(words, 6))
        events.append(make_event(index, text=text, thread=str(index // 8), title=words[0]))
    return events


def test_topic_model_recovers_planted_topics():
    events, ground_truths = zip(
        *forum.generate_events(forum.ForumParameters(seed=7, posts=4000)), strict=True
    )
    topics = ingest_events(OnlineTopicModel("c"), events)
    assert normalized_mutual_info_score([truth.topic for truth in ground_truths], topics) >= 0.85


def test_topic_model_assigns_topics_only_to_posts_with_content_words():
    events = [
        make_event(0, text="oolong"),
        make_event(1, text="yes, it is :)"),
        make_event(2, text=None),
        make_event(3, text="kettle broke", kind="leave"),
        make_event(4, text="", thread="t", title="Sencha"),
    ]
    has_topic = [topic is not None for topic in ingest_events(OnlineTopicModel("c"), events)]
    assert has_topic == [True, False, False, False, True]


def test_topic_model_assigns_thread_topic_to_ambiguous_post():
    model, events = OnlineTopicModel("c"), make_subject_events(["tea", "bikes"], 40)
    topics = ingest_events(model, events)
    replies = [
        make_event(900 + index, text=text, room=events[index].room, thread=events[index].thread)
        for index, text in ((-1, "gizmo"), (-7, "doodad"))
    ]
    assert ingest_events(model, replies) == [topics[-1], topics[-7]]
    assert topics[-1] != topics[-7]


def test_topic_model_creates_topic_after_all_slots_were_used():
    model = OnlineTopicModel("c")
    earlier_ids = set(ingest_events(model, make_random_word_events(3000)))
    assert len(earlier_ids) > SLOT_COUNT
    topic = find_most_common(
        ingest_events(model, make_subject_events(["stars"], 30, first_id=5000))[-50:]
    )
    assert topic not in earlier_ids
    assert find_subject(get_active_topics(model)[topic].words[:8]) == "stars"


def test_topic_model_keeps_topic_id_until_eviction():
    model = OnlineTopicModel("c", SMALL_LIMITS)
    tea = find_most_common(ingest_events(model, make_subject_events(["tea"], 20)))
    later = make_subject_events(["tea", "bikes"], 600, first_id=1000)
    assert find_most_common(ingest_events(model, later)[-12:-6]) == tea
    ingest_events(model, make_subject_events(["bikes"], 600, first_id=9000))
    assert tea not in get_active_topics(model)
    assert b"oolong" not in model.create_snapshot()


def test_topic_model_merges_similar_topics():
    halves = "oolong sencha kettle teapot", "steep leaves matcha infuser"
    model = OnlineTopicModel("c")
    ids = ingest_events(
        model, [make_event(index, text=text, thread=text) for index, text in enumerate(halves)]
    )
    ingest_events(model, make_subject_events(["tea"], 100, first_id=10))
    (topic,) = get_active_topics(model).values()
    assert len(set(ids)) == 2
    assert set(ids) <= {topic.id, *topic.merged}


def test_topic_model_bounds_snapshot_size():
    model, events = OnlineTopicModel("c", SMALL_LIMITS), make_random_word_events(12_000)
    ingest_events(model, events[:4096])
    size = len(model.create_snapshot())
    ingest_events(model, events[4096:])
    assert len(model.create_snapshot()) < 1.5 * size


def test_topic_model_is_invariant_to_batch_size_and_restores_during_eviction():
    events = make_random_word_events(4000)
    uninterrupted, resumed = (
        OnlineTopicModel("c", SMALL_LIMITS),
        OnlineTopicModel("c", SMALL_LIMITS),
    )
    expected, actual = ingest_events(uninterrupted, events), []
    for start in range(0, len(events), 700):
        snapshot, resumed = resumed.create_snapshot(), OnlineTopicModel("c", SMALL_LIMITS)
        resumed.restore_snapshot(snapshot)
        actual += ingest_events(resumed, events[start : start + 700], batch_size=37)
    assert actual == expected
    assert resumed.create_snapshot() == uninterrupted.create_snapshot()


def test_topic_model_erases_words_and_name_of_user():
    model = OnlineTopicModel("c")
    user_events = [
        make_event(900, "thorn", "secret marzipan recipe"),
        make_event(901, text="oolong for thorn"),
    ]
    ingest_events(model, make_subject_events(["tea"], 10) + user_events)
    assert b"marzipan" in model.create_snapshot()
    model.forget_user("thorn")
    assert b"marzipan" not in model.create_snapshot()
    assert b"thorn" not in model.create_snapshot()
    assert [find_subject(topic.words) for topic in get_active_topics(model).values()] == ["tea"]


def test_topic_model_expires_posts_by_timestamp_not_arrival_order():
    model, events = OnlineTopicModel("c"), make_subject_events(["tea"], 10, first_id=100)
    late_event = make_event(0, events[0].user, "oolong marzipan", tags=("confidential",))
    ingest_events(model, [*events[:30], late_event, *events[30:]])
    model.expire_posts(Expiry(late_event.ts.timestamp()))
    assert b"marzipan" in model.create_snapshot()
    model.expire_posts(Expiry(events[0].ts.timestamp()))
    assert b"marzipan" not in model.create_snapshot()
    assert b"confidential" not in model.create_snapshot()
    assert b"oolong" in model.create_snapshot()


def test_topic_model_assigns_topics_after_erasing_all_users():
    model = OnlineTopicModel("c")
    ingest_events(model, [make_event(0, "thorn", "marzipan")])
    model.forget_user("thorn")
    assert get_active_topics(model) == {}
    assert None not in ingest_events(model, make_subject_events(["tea"], 30))


@pytest.mark.parametrize(
    ("lines", "word"),
    [
        (["我的数据库很慢", "数据库又坏了", "备份数据库吧", "这个数据库太大"], "数据库"),
        (["サーバーが落ちた", "そのサーバーを再起動して", "サーバーは重いです"], "サーバー"),
        (["ขอกาแฟเย็นหน่อย", "กาแฟเย็นอร่อย", "ซื้อกาแฟเย็นมา"], "กาแฟเย็น"),
        (["der Drucker ist schon wieder aus", "ich habe den Drucker nicht"], "drucker"),
    ],
)
def test_topic_model_labels_non_english_topics_with_whole_words(lines, word):
    model = OnlineTopicModel("c")
    ingest_events(
        model, [make_event(index, text=text, thread="t") for index, text in enumerate(lines * 5)]
    )
    assert next(iter(get_active_topics(model).values())).words[0] == word
