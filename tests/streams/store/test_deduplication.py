"""A duplicate is dropped and an event that reuses an id is kept, in the store and in memory."""

from datetime import timedelta
from itertools import chain

import pytest
from msgspec.structs import replace

from models.core.processed_events import expand_results
from streams.app.settings import Settings
from streams.monitor.monitor import Monitor
from streams.readers.ids import DuplicateEventFilter
from streams.runtime.admin_events import make_admin_event
from streams.runtime.embedded import open_embedded_runtime
from streams.runtime.kafka.deduplication import filter_duplicate_results
from streams.store.database import open_store_exclusive
from streams.store.posts import select_posts
from streams.store.writer import ResultWriter
from tests.support.events import make_event

ORIGINAL = make_event(1, "wren", "the kettle is on", offset_s=0)
NEXT_WEEK_S = 7 * 86_400 + 13


@pytest.fixture
def db(tmp_path):
    with open_store_exclusive(tmp_path) as connection:
        yield connection


def list_stored_posts(db):
    return list(select_posts(db, "ORDER BY seq"))


def submit_batches(db, batches):
    with open_embedded_runtime(db, Settings()) as runtime:
        for batch in batches:
            runtime.submit(batch)


def record_batches(db, batches):
    """Record each batch through a new worker, as if earlier events were evicted from memory."""
    for batch in batches:
        writer = ResultWriter(db)
        with db:
            writer.write_results(
                filter_duplicate_results(
                    expand_results(Monitor(Settings()).process_events(batch)), db, writer
                )
            )


@pytest.fixture(params=["embedded", "one batch", "worker", "recorder", "convert"])
def deduplicate(request, db):
    """Return a function from batches of posts to the posts that are kept."""

    def deduplicate_batches(*batches):
        events = list(chain.from_iterable(batches))
        match request.param:
            case "convert":
                return list(DuplicateEventFilter().filter_events(events))
            case "worker":
                return [
                    post.event
                    for post in expand_results(Monitor(Settings()).process_events(events))
                ]
            case "recorder":
                record_batches(db, batches)
            case name:
                submit_batches(db, batches if name == "embedded" else [events])
        return [post.event for post in list_stored_posts(db)]

    return deduplicate_batches


@pytest.mark.parametrize(
    "changes", [{}, {"text": "edited"}, {"ts": ORIGINAL.ts + timedelta(seconds=1)}], ids=str
)
def test_deduplication_drops_same_author_with_same_time_or_text(deduplicate, changes):
    assert deduplicate([ORIGINAL], [replace(ORIGINAL, **changes)]) == [ORIGINAL]


def test_deduplication_keeps_different_events_with_one_id_once_each(deduplicate):
    colliding_posts = [
        replace(ORIGINAL, user="moss"),
        make_event(1, "wren", "oolong", offset_s=NEXT_WEEK_S),
        make_event(1, "wren", "sencha", offset_s=NEXT_WEEK_S + 5),
    ]

    kept_posts = deduplicate([ORIGINAL], colliding_posts, colliding_posts[::-1], [ORIGINAL])

    assert [replace(post, id="1") for post in kept_posts] == [ORIGINAL, *colliding_posts]
    assert kept_posts[0].id == "1"
    assert len({post.id for post in kept_posts}) == 4


def test_deduplication_resolves_reply_to_latest_earlier_variant(deduplicate):
    second_log = [
        make_event(1, "moss", "any oolong?", offset_s=NEXT_WEEK_S),
        make_event(2, "fern", "yes", offset_s=NEXT_WEEK_S + 9, reply_to="1"),
    ]
    late_reply = make_event(3, "fern", "thanks", offset_s=20, reply_to="1")

    _, question, answer, thanks = deduplicate([ORIGINAL], second_log, [late_reply])

    assert question.id != "1"
    assert (answer.reply_to, thanks.reply_to) == (question.id, "1")


def test_recorder_renames_parent_and_conversation(db):
    question = make_event(1, "moss", "any oolong?", offset_s=NEXT_WEEK_S)
    answer = make_event(2, "fern", "moss: yes", offset_s=NEXT_WEEK_S + 9)

    record_batches(db, [[ORIGINAL], [question, answer]])

    _, first, second = list_stored_posts(db)
    assert first.id != "1"
    assert (first.conversation, second.parent, second.conversation) == (first.id,) * 3


def test_recorder_recognises_event_that_worker_renamed(db):
    other = make_event(1, "moss", "any oolong?", offset_s=NEXT_WEEK_S)
    record_batches(db, [[ORIGINAL], [other, ORIGINAL]])
    assert [post.user for post in list_stored_posts(db)] == ["wren", "moss"]


def test_deduplication_drops_erased_event_and_allows_reuse_of_its_id(db):
    forget = make_admin_event("default", "wren", "forget", None)
    other_timezone = replace(ORIGINAL, ts=ORIGINAL.ts - timedelta(hours=5, minutes=30))
    other = make_event(1, "moss", "any oolong?", offset_s=NEXT_WEEK_S)

    submit_batches(db, [[ORIGINAL], [forget], [ORIGINAL], [other_timezone], [other]])

    assert [post.user for post in list_stored_posts(db)] == ["moss"]


def test_deduplication_drops_post_parsed_again_with_relay(db):
    relayed = replace(ORIGINAL, user="ferry", text="<wren> the kettle is on")
    submit_batches(db, [[relayed], [ORIGINAL]])
    assert [post.user for post in list_stored_posts(db)] == ["ferry"]


def test_assigned_ids_do_not_collide_with_sender_id_of_same_form(db):
    batches = [[replace(ORIGINAL, id=event_id)] for event_id in ("@2", "", "", "")]
    submit_batches(db, batches)
    assert len({post.id for post in list_stored_posts(db)}) == 4
