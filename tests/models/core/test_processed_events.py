from models.core.processed_events import ProcessedEvents, expand_results, pack_results
from models.core.results import AcceptedEvent, Post
from tests.support.events import make_event


def make_post(index, parent=None, community="default"):
    event = make_event(index, community=community)
    return Post(community, event.room, event.id, event.ts, event.user, parent, 0.5, "1", 3, event)


def make_accepted_event(index, kind):
    return AcceptedEvent("default", make_event(index, kind=kind))


def test_pack_results_splits_at_forget_and_community_change_and_round_trips():
    results = [
        make_post(1),
        make_accepted_event(2, "join"),
        make_accepted_event(3, "forget"),
        make_post(4, parent="1"),
        make_post(5, community="other"),
    ]
    packed = list(pack_results(results))

    assert list(map(type, packed)) == [ProcessedEvents, AcceptedEvent, *[ProcessedEvents] * 2]
    assert expand_results(packed) == results


def test_count_conversation_starts_ignores_replies_and_other_kinds():
    [processed] = pack_results([make_post(1), make_post(2, "1"), make_accepted_event(3, "join")])

    assert processed.count_conversation_starts() == {"#tea": 1}
    assert processed.count_events() == {("#tea", "post"): 2, ("#tea", "join"): 1}
