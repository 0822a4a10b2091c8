import msgspec
import pytest

from tests.models.detectors.scenario import ScenarioBuilder

NESTED_OVERRIDES = """
flood = {posts = 5, window_s = 20}
rooms."#tea".flood.posts = 6
communities.north.flood = {posts = 7, posts_per_minute = 30}
communities.north.rooms."#oats".flood.posts = 9
"""


@pytest.mark.parametrize(
    ("community", "room", "posts", "per_minute"),
    [
        ("south", "#oats", 5, 20),
        ("south", "#tea", 6, 20),
        ("north", "#rye", 7, 30),
        ("north", "#tea", 6, 30),
        ("north", "#oats", 9, 30),
    ],
)
def test_resolve_room_settings_uses_most_specific_override(community, room, posts, per_minute):
    flood = ScenarioBuilder(NESTED_OVERRIDES).settings.resolve_room_settings(community, room).flood
    assert (flood.posts, flood.posts_per_minute, flood.window_s) == (posts, per_minute, 20)


def test_room_override_disables_detector_in_that_room_only():
    scenario = ScenarioBuilder('rooms."#paste".flood.enabled = false')
    scenario.add_random_posts("nettle", 20, room="#paste").add_random_posts("burdock", 20)
    assert [alert.users for alert in scenario.detect_alerts()] == [["burdock"]]


@pytest.mark.parametrize(
    ("toml", "error_pattern"),
    [
        ("flood.post = 3", "unknown field `post`"),
        ("rooms.a.flood.posts = 1", "room a: Expected `int` >= 2"),
        ("communities.n.rooms.a.flod.posts = 3", "community n: room a: .* unknown field `flod`"),
        ("communities.n.communities.m = {}", "cannot be nested"),
        ('watch.terms = [" "]', "terms"),
    ],
)
def test_alert_settings_reject_invalid_value_at_any_level(toml, error_pattern):
    with pytest.raises(msgspec.ValidationError, match=error_pattern):
        ScenarioBuilder(toml)
