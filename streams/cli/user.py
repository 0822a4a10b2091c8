"""`hubbub user`: shows one person's history, interests and forecast."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Annotated

import typer
from msgspec.structs import asdict, astuple
from rich.text import Text

from models.timelines.view import DayActivity
from streams.analyses.interests import InterestsByUser
from streams.analyses.topic_names import load_topic_names
from streams.app.settings import load_settings
from streams.cli import options
from streams.cli.predict import print_forecast
from streams.cli.staleness import format_age
from streams.cli.terminal import (
    format_count,
    print_json,
    print_table,
    print_text,
    sanitize_text,
    stdout,
)
from streams.queries.name_resolution import resolve_community
from streams.queries.users import UserHistory, load_user_record, refresh_user_analyses
from streams.store.analyses import AnalysisAge
from streams.store.database import open_store

_MAX_DAYS_SHOWN = 10
_MAX_PARTNERS_SHOWN = 10
_MAX_NAMES_PER_CELL = 3


def show_user(
    name: Annotated[str, typer.Argument(help="Any name that the person has had.")],
    refresh: Annotated[
        bool, typer.Option("--refresh", help="First bring interests and forecasts up to date.")
    ] = False,
    community: options.CommunityName = None,
    data_directory: options.DataDirectory = options.DEFAULT_DATA_DIRECTORY,
    settings_path: options.SettingsPath = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Show a person's timeline, partners and interests, and where they will post next."""
    settings = load_settings(settings_path)
    with open_store(data_directory) as db:
        community = resolve_community(db, community)
        record = load_user_record(db, community, name)
        if refresh_user_analyses(db, community, settings, force=refresh):
            record = load_user_record(db, community, name)
        topic_names = load_topic_names(db, community)
    history, person = record.history, record.history.user
    interests, interests_age = record.interests or (None, None)
    forecasts, forecasts_age = record.forecasts or (None, None)
    if interests and interests_age and interests.settings != settings.interests:
        interests_age.current = False
    ages = interests_age, forecasts_age
    forecast = forecasts.get_forecast(person) if forecasts else None
    if as_json:
        topic_ids = sorted({topic_id for day in history.timeline for topic_id in day.topics})
        analysis_fields = {
            "topic_labels": {topic_id: topic_names.get_label(topic_id) for topic_id in topic_ids},
            "group": interests and interests.find_group_id(person),
            "neighbours": interests and interests.get_neighbours(person),
            "approximate": interests and interests.approximate,
            "forecast": forecast,
            "analyses": [age for age in ages if age],
        }
        print_json({"community": community} | asdict(history) | analysis_fields)
        return
    _print_history(history, community, topic_names.get_label)
    if interests and interests_age:
        _print_interests(person, interests, interests_age)
    if forecast and forecasts_age:
        stdout.print()
        print_forecast(person, forecast, f" ({format_age(forecasts_age)})")
    if not all(age and age.current for age in ages):
        stdout.print("\n--refresh computes their current interest group and forecast.", style="dim")


def _print_history(
    history: UserHistory, community: str, get_topic_label: Callable[[int], str]
) -> None:
    """Print the names, timeline and partners in `history`. Older days share one row."""
    timeline = history.timeline
    posts, days = format_count(history.posts, "post"), format_count(len(timeline), "day")
    print_text(f"{history.user} in {community}: {posts} on {days}", "bold")
    if history.first_seen:
        first_seen, last_seen = sanitize_text(history.first_seen), sanitize_text(history.last_seen)
        stdout.print("First seen", first_seen, "and last", last_seen, "UTC")
    if history.aliases:
        print_text(f"Also known as {', '.join(history.aliases)}")
    if history.other_holders:
        print_text(f"At other times this name was used by {', '.join(history.other_holders)}")
    if timeline:
        stdout.print()
        rows = [
            _build_timeline_row(str(day.day), [day], get_topic_label)
            for day in timeline[-_MAX_DAYS_SHOWN:]
        ]
        if earlier_days := timeline[:-_MAX_DAYS_SHOWN]:
            rows.insert(0, _build_timeline_row("earlier", earlier_days, get_topic_label))
        print_table(["Day", "Posts>", "Rooms", "Topics"], rows)
    if history.partners:
        stdout.print()
        partner_rows = map(astuple, history.partners[:_MAX_PARTNERS_SHOWN])
        print_table(["Talks with", "Replies to them>", "From them>"], partner_rows)


def _build_timeline_row(
    period: str, days: list[DayActivity], get_topic_label: Callable[[int], str]
) -> tuple[object, ...]:
    """Return `period`, and the post count, top rooms and top topics of `days`."""
    room_counts = [item for day in days for item in day.rooms.items()]
    topic_counts = [
        (get_topic_label(topic_id), count) for day in days for topic_id, count in day.topics.items()
    ]
    post_count = sum(count for _, count in room_counts)
    return period, post_count, _render_top_names(room_counts), _render_top_names(topic_counts)


def _render_top_names(post_counts: Iterable[tuple[str, int]]) -> Text:
    """Sum `post_counts` by name, and return a line for each of the largest totals."""
    totals: Counter[str] = Counter()
    for name, post_count in post_counts:
        totals[name] += post_count
    lines = [f"{name} ({total:,})" for name, total in totals.most_common(_MAX_NAMES_PER_CELL)]
    if len(totals) > _MAX_NAMES_PER_CELL:
        lines[-1] += f" and {len(totals) - _MAX_NAMES_PER_CELL:,} more"
    return Text("\n").join(map(sanitize_text, lines))


def _print_interests(person: str, interests: InterestsByUser, age: AnalysisAge) -> None:
    group_id, neighbours = interests.find_group_id(person), interests.get_neighbours(person)
    heading = "In no interest group" if group_id is None else f"In interest group {group_id}"
    heading_suffix = f" ({'approximate, ' * interests.approximate}{format_age(age)})"
    stdout.print()
    stdout.print(sanitize_text(heading, "bold") + sanitize_text(heading_suffix, "dim"))
    if neighbours:
        rows = ((neighbour.user, f"{neighbour.correlation:.2f}") for neighbour in neighbours)
        print_table(["Shares interests with", "Correlation>"], rows)
    else:
        min_posts = format_count(interests.settings.min_posts, "post")
        stdout.print(
            f"A neighbour takes {min_posts} or more, and a correlation above the threshold."
        )
