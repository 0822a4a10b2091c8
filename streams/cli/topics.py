"""`hubbub topics`: shows topics, suggests tags for a text, and maps tags or threads."""

import sqlite3
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from models.topics.reports import TopicReport
from streams.analyses import topics as analysis
from streams.analyses.maps import (
    DEFAULT_POINT_COUNT,
    MapKind,
    TopicMap,
    build_tag_map,
    build_thread_map,
)
from streams.cli import options
from streams.cli.terminal import format_count, print_json, print_table, print_text, stdout
from streams.cli.topics_output import print_map, print_report, print_tags, print_topic
from streams.core.errors import UserError
from streams.queries.name_resolution import resolve_community, resolve_name
from streams.store.database import open_store
from streams.store.rooms import list_rooms
lazy from streams.analyses.map_plot import draw_map

_IMAGE_SUFFIXES = (".png", ".svg", ".pdf")


def show_topics(
    room: Annotated[
        str | None, typer.Option("--room", metavar="NAME", help="Only this room.")
    ] = None,
    post_limit: Annotated[
        int | None,
        typer.Option(
            "--last",
            metavar="N",
            min=1,
            max=10**9,
            help=f"Only the latest N posts: {analysis.DEFAULT_REPORT_POST_COUNT:,}, or "
            f"{analysis.DEFAULT_FIT_POST_COUNT:,} for --refit.",
        ),
    ] = None,
    row_limit: Annotated[
        int, typer.Option("--top", min=1, help="How many rows a table shows.")
    ] = 20,
    topic_id: Annotated[
        int | None, typer.Option("--topic", metavar="ID", help="Show one topic in full.")
    ] = None,
    all_tags: Annotated[bool, typer.Option("--tags", help="Show each tag's topics.")] = False,
    tag: Annotated[
        str | None, typer.Option("--tag", metavar="NAME", help="Show one tag's topics.")
    ] = None,
    text_to_tag: Annotated[
        str | None, typer.Option("--suggest", metavar="TEXT", help="Suggest tags for a text.")
    ] = None,
    id_to_tag: Annotated[
        str | None,
        typer.Option(
            "--suggest-for", metavar="ID", help="Suggest tags for a stored thread or post."
        ),
    ] = None,
    refit: Annotated[
        bool, typer.Option("--refit", help="Fit the stored posts in batch, and show that fit.")
    ] = False,
    topic_count: Annotated[
        int, typer.Option("--topics", min=2, max=500, help="How many topics --refit fits.")
    ] = analysis.DEFAULT_TOPIC_COUNT,
    sweep_count: Annotated[
        int, typer.Option("--sweeps", min=1, help="How many Gibbs sweeps --refit makes.")
    ] = analysis.DEFAULT_SWEEP_COUNT,
    map_kind: Annotated[MapKind | None, typer.Option("--map", help="Map tags or threads.")] = None,
    point_count: Annotated[
        int, typer.Option("--points", min=1, max=1000, help="The map's size.")
    ] = DEFAULT_POINT_COUNT,
    plot_path: Annotated[
        Path | None,
        typer.Option("--plot", metavar="FILE", help="Draw the map, as PNG, SVG or PDF."),
    ] = None,
    community: options.CommunityName = None,
    data_directory: options.DataDirectory = options.DEFAULT_DATA_DIRECTORY,
    _settings_path: options.ValidatedSettingsPath = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Show what people talk about, suggest tags, or map tags and threads."""
    shows_tags, shows_map = all_tags or tag is not None, bool(map_kind or plot_path)
    exclusive_options = {
        "--topic": topic_id is not None,
        "--tag": shows_tags,
        "--suggest": text_to_tag is not None,
        "--suggest-for": id_to_tag is not None,
        "--map": shows_map,
    }
    given_options = [name for name, is_given in exclusive_options.items() if is_given]
    if len(given_options) > 1:
        raise UserError(f"Give either {given_options[0]} or {given_options[1]}.")
    if refit and room:
        raise UserError("--refit fits the whole community. Omit --room.")
    if not refit and (topic_count, sweep_count) != (
        analysis.DEFAULT_TOPIC_COUNT,
        analysis.DEFAULT_SWEEP_COUNT,
    ):
        raise UserError("--topics and --sweeps are for the batch fit. Add --refit.")
    if plot_path and plot_path.suffix.lower() not in _IMAGE_SUFFIXES:
        raise UserError(f"{plot_path} must end in {', '.join(_IMAGE_SUFFIXES)}.")

    post_limit = post_limit or (
        analysis.DEFAULT_FIT_POST_COUNT if refit else analysis.DEFAULT_REPORT_POST_COUNT
    )

    with open_store(data_directory) as db:
        community = resolve_community(db, community)
        if room is not None:
            known_names = [
                summary.name for summary in list_rooms(db) if summary.community == community
            ]
            room = resolve_name("room", room, known_names)
        fit = (
            analysis.refit_topics(db, community, topic_count, sweep_count, post_limit)
            if refit
            else None
        )
        if text_to_tag is not None:
            _show_tag_suggestions(db, community, [text_to_tag], as_json)
        elif id_to_tag is not None:
            texts = analysis.load_thread_texts(db, community, id_to_tag, room)
            _show_tag_suggestions(db, community, texts, as_json)
        elif shows_map:
            topic_map = _select_map(db, community, map_kind, point_count, room)
            _show_map(topic_map, community, plot_path, as_json)
        else:
            shows_examples = topic_id is not None or (as_json and not shows_tags)
            report = (
                fit.report
                if fit
                else analysis.report_live_topics(
                    db, community, post_limit, room, with_examples=shows_examples
                )
            )
            if shows_tags:
                _show_tags(report, tag, row_limit, as_json)
            else:
                _show_report(report, topic_id, row_limit, as_json)


def _show_report(report: TopicReport, topic_id: int | None, row_limit: int, as_json: bool) -> None:
    """Print the topic of `report` that has `topic_id`, or the whole report if that is None."""
    if topic_id is None:
        print_json(report) if as_json else print_report(report, row_limit)
        return
    topic = next((topic for topic in report.topics if topic.id == topic_id), None)
    if topic is None:
        raise UserError(f"No living topic {topic_id} has posts here. `hubbub topics` lists them.")
    print_json(topic) if as_json else print_topic(topic)


def _show_tags(report: TopicReport, tag: str | None, row_limit: int, as_json: bool) -> None:
    """Print the topic mixture of `tag`, or of every tag in `report` if it is None."""
    if tag is not None:
        tag = resolve_name("tag", tag, [mixture.name for mixture in report.tags])
        mixtures = [mixture for mixture in report.tags if mixture.name == tag]
        report = msgspec.structs.replace(report, tags=mixtures)
    if as_json:
        words_by_topic = {topic.id: topic.words for topic in report.topics}
        referenced_topics = {
            topic_id: words_by_topic[topic_id]
            for mixture in report.tags
            for topic_id in mixture.topics
        }
        print_json({"tags": report.tags, "topics": referenced_topics})
    else:
        print_tags(report, row_limit)


def _show_tag_suggestions(
    db: sqlite3.Connection, community: str, texts: list[str], as_json: bool
) -> None:
    suggestions = analysis.suggest_tags(db, community, texts)
    if as_json:
        print_json({"suggestions": suggestions})
    elif suggestions:
        rows = ((suggestion.tag, f"{suggestion.probability:.0%}") for suggestion in suggestions)
        print_table(["Tag", "Probability>"], rows)
    else:
        stdout.print("None of these words is known in this community, so no tag can be suggested.")


def _select_map(
    db: sqlite3.Connection, community: str, kind: MapKind | None, point_count: int, room: str | None
) -> TopicMap:
    """Return the map of `kind`. The default is tags, or threads for a `room` or without tags."""
    if kind == "tags" and room:
        raise UserError("A map of tags covers the whole community. Omit --room.")
    if kind != "threads" and not room:
        topic_map = build_tag_map(db, community, point_count)
        if kind or topic_map.points:
            return topic_map
    return build_thread_map(db, community, point_count, room)


def _show_map(topic_map: TopicMap, community: str, plot_path: Path | None, as_json: bool) -> None:
    """Print `topic_map`, and draw it to `plot_path` if that is given."""
    kind, points = topic_map.kind, topic_map.points
    if not points and (plot_path or not as_json):
        raise UserError(f"{community} has no {kind} with enough words to map.")
    if plot_path:
        draw_map(topic_map, f"{kind.capitalize()} of {community}, by their topics", plot_path)
    if as_json:
        print_json(topic_map)
    elif plot_path:
        print_text(f"Drew {format_count(len(points), kind.rstrip('s'))} in {plot_path}.")
    else:
        print_map(topic_map)
