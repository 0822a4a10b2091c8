from math import inf

from hypothesis import given, settings
from hypothesis import strategies as st

from models.core.durations import DAY_S, HOUR_S
from models.timelines.aliases import AliasResolver, NameActivity, Rename


def make_resolver(*renames, leaves=(), **last_posts_s) -> AliasResolver:
    def get_activity(name):
        return NameActivity(last_posts_s.get(name, -inf), lambda: leaves)

    return AliasResolver(map(Rename._make, renames), get_activity)


def test_resolver_maps_rename_chain_to_latest_name():
    resolver = make_resolver(
        (10, "wren", "robin"), (20, "robin", "lark"), wren=5, robin=15, lark=25
    )
    assert {
        resolver.resolve_person("wren", 5),
        resolver.resolve_person("robin", 15),
        resolver.resolve_person("lark"),
    } == {"lark"}


def test_resolver_assigns_released_name_to_new_person():
    resolver = make_resolver((DAY_S, "wren", "robin"), wren=9 * DAY_S, robin=2 * DAY_S)
    assert (resolver.resolve_person("wren", 0), resolver.resolve_person("wren", 9 * DAY_S)) == (
        "robin",
        "wren",
    )


def test_resolver_merges_away_names_into_one_person():
    renames = (10, "wren", "wren|away"), (DAY_S, "wren_", "wren"), (2 * DAY_S, "wren", "asleep")
    resolver = make_resolver(*renames, wren=3 * DAY_S)
    assert {interval.name for interval in resolver.get_person_intervals("wren")} == {
        "wren",
        "wren_",
        "wren|away",
        "asleep",
    }


def test_resolver_attributes_only_adjacent_session_of_placeholder():
    resolver = make_resolver(
        (DAY_S, "Guest123", "wren"),
        (5 * DAY_S, "Guest123", "moss"),
        (9 * DAY_S, "fern", "Guest123"),
    )
    times_s = DAY_S - 60, 3 * DAY_S, 5 * DAY_S - 60, 9 * DAY_S + 60, 11 * DAY_S
    holders = [resolver.resolve_person("Guest123", time_s) for time_s in times_s]
    assert holders == ["wren", "Guest123", "moss", "fern", "Guest123"]
    assert [resolver.resolve_person(name) for name in ("wren", "moss", "fern")] == [
        "wren",
        "moss",
        "fern",
    ]


def test_resolver_ends_placeholder_session_at_leave():
    resolver = make_resolver((0, "wren", "Guest7"), (2 * HOUR_S, "Guest7", "moss"), leaves=[HOUR_S])
    assert (
        resolver.resolve_person("Guest7", 60),
        resolver.resolve_person("Guest7", HOUR_S + 60),
    ) == ("wren", "moss")


def test_resolver_treats_name_used_by_unrelated_people_as_shared():
    renamed_from = make_resolver((DAY_S, "ubuntu", "wren"), (5 * DAY_S, "ubuntu", "moss"))
    renamed_to = make_resolver((1, "wren", "lunch"), (2, "lunch", "wren"), (DAY_S, "moss", "lunch"))
    assert renamed_from.resolve_person("wren") != renamed_from.resolve_person("moss")
    assert renamed_to.resolve_person("wren") != renamed_to.resolve_person("moss")


def test_resolver_deduplicates_rename_logged_in_two_rooms():
    resolver = make_resolver((10, "wren", "robin"), (11, "wren", "robin"), robin=20, wren=DAY_S)
    assert [interval.person for interval in resolver.intervals_by_name["wren"]] == ["robin", "wren"]


NAME_STRATEGY = st.sampled_from(["wren", "wren_", "moss", "fern", "Guest1", "Guest2"])


@settings(max_examples=200, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.integers(0, 30), NAME_STRATEGY, NAME_STRATEGY)),
    st.lists(st.integers(0, 30)),
)
def test_intervals_cover_all_time_with_one_holder_per_name(renames, leaves):
    renames = sorted((hour * HOUR_S, old_name, new_name) for hour, old_name, new_name in renames)
    resolver = make_resolver(
        *renames, leaves=sorted(hour * HOUR_S for hour in leaves), moss=DAY_S, fern=9 * HOUR_S
    )
    for intervals in resolver.intervals_by_name.values():
        assert [interval.start_s for interval in intervals] + [inf] == [-inf] + [
            interval.end_s for interval in intervals
        ]
        assert all(
            resolver.resolve_person(interval.person) == interval.person for interval in intervals
        )
