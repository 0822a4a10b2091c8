"""The `[alerts]` and `[[rules]]` sections of the settings. See `docs/reference/settings.md`."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Annotated, Any

import msgspec

from models.core.durations import DAY_S
from models.core.events import Event
from models.core.results import Severity
from models.features.account_features import is_monotonic, validate_condition
from models.subgroups.conditions import Condition

# The highest configurable post limit. `MAX_RECENT_POSTS` is more than twice this.
MAX_POST_LIMIT = 50

type _PostLimit = Annotated[int, msgspec.Meta(ge=2, le=MAX_POST_LIMIT)]
type _UserLimit = Annotated[int, msgspec.Meta(ge=2, le=100)]
type _Seconds = Annotated[int, msgspec.Meta(ge=1, le=30 * DAY_S)]
type _Factor = Annotated[float, msgspec.Meta(gt=1, le=1_000)]
type _NonBlankStrings = tuple[Annotated[str, msgspec.Meta(pattern=r"\S")], ...]
type _Overrides = dict[str, Any]
# Attributes read from tabular input are strings.
_TRUE_VALUES = frozenset({True, "1", "true", "True", "TRUE", "yes"})


class _DetectorSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    enabled: bool = True


class FloodSettings(_DetectorSettings, frozen=True):
    posts: _PostLimit = 8
    window_s: Annotated[int, msgspec.Meta(ge=1, le=60)] = 10
    posts_per_minute: _PostLimit = 20


class RepeatSettings(_DetectorSettings, frozen=True):
    posts: _PostLimit = 4
    window_s: _Seconds = 60


class MentionSpamSettings(_DetectorSettings, frozen=True):
    people: _UserLimit = 6


class SpamWaveSettings(_DetectorSettings, frozen=True):
    accounts: _UserLimit = 3
    window_s: _Seconds = DAY_S


class JoinWaveSettings(_DetectorSettings, frozen=True):
    accounts: _UserLimit = 15
    window_s: _Seconds = 60


class SurgeSettings(_DetectorSettings, frozen=True):
    posts: Annotated[int, msgspec.Meta(ge=2)] = 40
    times_usual: _Factor = 4.0


class TopicBurstSettings(_DetectorSettings, frozen=True):
    posts: Annotated[int, msgspec.Meta(ge=2)] = 15
    times_usual: _Factor = 5.0


class WatchSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    terms: _NonBlankStrings = ()
    users: _NonBlankStrings = ()


class RoomSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The effective alert settings of one room."""

    # Glob patterns for moderators and bots that the platform does not flag.
    exempt: _NonBlankStrings = ()
    flood: FloodSettings = FloodSettings()
    repeat: RepeatSettings = RepeatSettings()
    mention_spam: MentionSpamSettings = MentionSpamSettings()
    spam_wave: SpamWaveSettings = SpamWaveSettings()
    join_wave: JoinWaveSettings = JoinWaveSettings()
    surge: SurgeSettings = SurgeSettings()
    topic_burst: TopicBurstSettings = TopicBurstSettings()
    watch: WatchSettings = WatchSettings()


class AlertSettings(RoomSettings, frozen=True):
    """The global alert settings, with overrides for communities and rooms."""

    rooms: dict[str, _Overrides] = {}
    # A community's overrides may contain a nested `rooms` table.
    communities: dict[str, _Overrides] = {}

    def __post_init__(self) -> None:
        for room, table in self.rooms.items():
            _validate_overrides(table, RoomSettings, f"room {room}")
        for community, table in self.communities.items():
            if "communities" in table:
                raise ValueError(f"community {community}: `communities` cannot be nested")
            _validate_overrides(table, AlertSettings, f"community {community}")

    def resolve_room_settings(self, community: str, room: str) -> RoomSettings:
        """Return the settings of `room` in `community`: the most specific override of each key."""
        community_table = self.communities.get(community, {})
        if not community_table and room not in self.rooms:
            return self
        merged = msgspec.to_builtins(self)
        for table in (
            community_table,
            self.rooms.get(room, {}),
            community_table.get("rooms", {}).get(room, {}),
        ):
            for key, value in table.items():
                merged[key] = merged[key] | value if isinstance(value, dict) else value
        del merged["rooms"], merged["communities"]
        return msgspec.convert(merged, RoomSettings)


def is_exempt(event: Event, settings: RoomSettings) -> bool:
    """Return whether the author of `event` is a moderator, a bot or in `settings.exempt`.

    The display name is ignored, because any user can choose any display name.
    """
    return has_exempt_attributes(event) or has_exempt_name(event.user, settings.exempt)


def has_exempt_attributes(event: Event) -> bool:
    """Return whether `event.attrs` marks the author as a moderator or a bot."""
    attrs = event.attrs or {}
    return attrs.get("moderator") in _TRUE_VALUES or attrs.get("bot") in _TRUE_VALUES


def has_exempt_name(user: str, patterns: tuple[str, ...]) -> bool:
    """Return whether `user` matches one of the glob `patterns`, ignoring case."""
    # Brackets are common in nicks, so only `*` and `?` are special.
    return any(
        fnmatchcase(user.casefold(), pattern.casefold().replace("[", "[[]")) for pattern in patterns
    )


def _validate_overrides(
    table: _Overrides, settings_type: type[RoomSettings], location: str
) -> None:
    """Raise `ValueError`, prefixed with `location`, unless `table` is a valid `settings_type`."""
    try:
        msgspec.convert(table, settings_type)
    except msgspec.ValidationError as error:
        raise ValueError(f"{location}: {error}") from None


class Rule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A conjunction of conditions on a new account's features, which raises an alert."""

    when: Annotated[tuple[Condition, ...], msgspec.Meta(min_length=1)]
    name: str | None = None
    severity: Severity = "warning"
    communities: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for condition in self.when:
            validate_condition(condition)

    @property
    def is_deferred(self) -> bool:
        """Whether evaluation is deferred to the end of probation, as a match may not persist."""
        return not all(map(is_monotonic, self.when))


def format_conditions(conditions: Iterable[Condition]) -> str:
    """Return `conditions` as one conjunction, such as `links >= 1 and posts < 3`."""
    return " and ".join(map(str, conditions))


def format_rule_toml(when: tuple[Condition, ...], communities: tuple[str, ...]) -> str:
    """Return a `[[rules]]` table for `when` and `communities`, to append to a settings file."""
    lines = ["[[rules]]"]
    if Rule(when).is_deferred:
        lines.append(
            "# This alerts when an account's probation ends: until then it may stop matching."
        )
    if communities:
        lines.append(f"communities = [{', '.join(map(_format_toml_value, communities))}]")
    lines.append("when = [")
    for condition in when:
        pairs = (
            f"{key} = {_format_toml_value(value)}"
            for key, value in msgspec.to_builtins(condition).items()
        )
        lines.append(f"    {{ {', '.join(pairs)} }},")
    return "\n".join([*lines, "]"])


def _format_toml_value(value: object) -> str:
    """Return `value` as a TOML literal.

    The value comes from untrusted users, so non-printable characters are escaped to keep control
    sequences out of terminals.
    """
    as_json = msgspec.json.encode(value).decode()
    return "".join(
        character if character.isprintable() else f"\\U{ord(character):08X}"
        for character in as_json
    )
