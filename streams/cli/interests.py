"""`hubbub interests`: shows groups of users with correlated interests."""

from typing import Annotated

import msgspec
import typer
from msgspec.structs import asdict, astuple

from models.interests.results import InterestGroup, Interests, PairSimilarity, SharedAction
from models.interests.settings import Grouping, InterestSettings, parse_window
from streams.analyses.interests import compare_users, load_or_refresh_interests
from streams.app.settings import load_settings
from streams.cli import options
from streams.cli.staleness import format_age
from streams.cli.terminal import format_count, print_json, print_table, print_text, stdout
from streams.core.errors import UserError
from streams.core.formatting import format_name_list
from streams.queries.name_resolution import resolve_community, resolve_person
from streams.store.analyses import AnalysisAge
from streams.store.database import open_store
from streams.store.users import load_aliases

_MAX_GROUPS_SHOWN = 20
_MAX_MEMBERS_SHOWN = 12


def show_interests(
    threshold: Annotated[
        float | None,
        typer.Option(
            "--threshold",
            min=0,
            max=1,
            help="On correlations scaled to 0-1. The data sets the default.",
        ),
    ] = None,
    window: Annotated[
        str | None,
        typer.Option("--window", metavar="DAYS", help="Days, or hours as in 6h. The default is 5."),
    ] = None,
    min_posts: Annotated[
        int | None,
        typer.Option("--min-posts", min=1, help="Leave out users with fewer. The default is 10."),
    ] = None,
    grouping: Annotated[
        Grouping | None,
        typer.Option(
            "--grouping", help="Louvain's communities (the default), or connected components."
        ),
    ] = None,
    user_pair: Annotated[
        tuple[str, str] | None,
        typer.Option("--pair", metavar="A B", help="Compare just these two users."),
    ] = None,
    community: options.CommunityName = None,
    data_directory: options.DataDirectory = options.DEFAULT_DATA_DIRECTORY,
    settings_path: options.SettingsPath = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Find people who post in the same rooms and topics at about the same times."""
    settings = load_settings(settings_path)
    interest_settings = _override_settings(
        settings.interests,
        threshold=threshold,
        window=window,
        min_posts=min_posts,
        grouping=grouping,
    )
    with open_store(data_directory) as db:
        community = resolve_community(db, community)
        if user_pair:
            aliases = load_aliases(db, community)
            first, second = (resolve_person(db, community, name, aliases) for name in user_pair)
            _show_similarity(
                compare_users(db, community, (first, second), interest_settings), as_json
            )
            return
        interests, age = load_or_refresh_interests(db, community, settings, interest_settings)
    if as_json:
        print_json(_build_document(interests, age))
    else:
        _print_groups(interests, age)


def _override_settings(settings: InterestSettings, **overrides: object) -> InterestSettings:
    """Return `settings` with the `overrides` that are not None, validated like a settings file."""
    fields = asdict(settings) | {
        key: value for key, value in overrides.items() if value is not None
    }
    try:
        return msgspec.convert(fields, InterestSettings)
    except msgspec.ValidationError as error:
        raise UserError(f"{error}.") from None


def _show_similarity(similarity: PairSimilarity, as_json: bool) -> None:
    if as_json:
        print_json(similarity)
    else:
        row = [f"{score:.4f}" for score in astuple(similarity)]
        print_table(["Rooms>", "Topics>", "Correlation>"], [row])


def _build_document(interests: Interests, age: AnalysisAge) -> dict[str, object]:
    return {
        "community": age.community,
        "computed": age.computed,
        "current": age.current,
        "approximate": interests.approximate,
        "users": interests.users,
        "window": str(parse_window(interests.settings.window)),
        "min_posts": interests.settings.min_posts,
        "grouping": interests.settings.grouping,
        "threshold": interests.threshold,
        "strongest_correlation": interests.strongest_correlation,
        "groups": [group.members for group in interests.groups],
        "details": [
            {"id": group.id, "rooms": group.rooms, "topics": group.topics}
            for group in interests.groups
        ],
        "edges": interests.edges,
    }


def _print_groups(interests: Interests, age: AnalysisAge) -> None:
    settings, groups = interests.settings, interests.groups
    min_posts = format_count(settings.min_posts, "post")
    users = f"{format_count(interests.users, 'user')} with {min_posts} or more"
    if interests.users < 2:
        print_text(f"{age.community} has {users}: too few to compare. Lower --min-posts.")
        return
    print_text(f"{format_count(len(groups), 'group')} among {users} in {age.community}", "bold")
    edges = format_count(len(interests.edges), "edge")
    stdout.print(
        f"{edges} at a threshold of {interests.threshold:.2f}, "
        f"with a window of {parse_window(settings.window)}; {format_age(age)}."
    )
    if interests.approximate:
        stdout.print(
            "This is approximate: with so many users, only the likeliest pairs were scored."
        )
    for group in groups[:_MAX_GROUPS_SHOWN]:
        _print_group(group)
    if (omitted_count := len(groups) - _MAX_GROUPS_SHOWN) > 0:
        stdout.print(f"\nand {format_count(omitted_count, 'smaller group')}, listed by --json")


def _print_group(group: InterestGroup) -> None:
    stdout.print(f"\nGroup {group.id}: {format_count(len(group.members), 'member')}", style="bold")
    print_text(format_name_list(group.members, _MAX_MEMBERS_SHOWN))
    rows = [_build_row("room", room) for room in group.rooms]
    rows += [_build_row("topic", topic) for topic in group.topics]
    if rows:
        print_table(["They share", "", "Members>", "Their posts>", "Others' posts>"], rows)


def _build_row(kind: str, interest: SharedAction) -> tuple[object, ...]:
    shares = f"{interest.share:.1%}", f"{interest.share_elsewhere:.1%}"
    return kind, interest.name, interest.members, *shares
