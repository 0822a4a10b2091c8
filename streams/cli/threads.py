"""`hubbub threads`: clusters threads by their participants and words."""

import math
from typing import Annotated

import typer

from models.threads.results import Cluster, ThreadClusters, ThreadView
from streams.analyses.threads import DEFAULT_CLUSTER_COUNT, ThreadQuery, load_or_refresh_clusters
from streams.app.settings import load_settings
from streams.cli import options
from streams.cli.terminal import format_count, print_json, print_text, sanitize_text, stdout
from streams.core.errors import UserError
from streams.queries.name_resolution import resolve_community, resolve_name
from streams.store.database import open_store
from streams.store.rooms import list_rooms

_MAX_THREADS_SHOWN = 3


def show_thread_clusters(
    cluster_count: Annotated[
        int, typer.Option("--clusters", metavar="K", min=1, max=200, help="How many to find.")
    ] = DEFAULT_CLUSTER_COUNT,
    view: Annotated[
        ThreadView, typer.Option("--view", help="Cluster by participants, by words, or by both.")
    ] = "joint",
    word_weight: Annotated[
        float | None,
        typer.Option(
            "--lambda",
            min=0,
            max=1e6,
            help="The weight of the words in the joint view. Without it, chosen from the data.",
        ),
    ] = None,
    room_names: Annotated[
        list[str] | None, typer.Option("--room", metavar="NAME", help="Only this room. Repeatable.")
    ] = None,
    community: options.CommunityName = None,
    data_directory: options.DataDirectory = options.DEFAULT_DATA_DIRECTORY,
    settings_path: options.SettingsPath = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Cluster threads, or conversations in chat, by who takes part and what they say."""
    settings = load_settings(settings_path)
    if word_weight is not None and view != "joint":
        raise UserError("--lambda weighs one view against the other, so it needs --view joint.")
    if word_weight is not None and math.isnan(word_weight):
        raise UserError("--lambda must be a number.")
    with open_store(data_directory) as db:
        community = resolve_community(db, community)
        known_names = [room.name for room in list_rooms(db) if room.community == community]
        rooms = {resolve_name("room", name, known_names) for name in room_names or ()}
        query = ThreadQuery(cluster_count, view, word_weight, tuple(sorted(rooms)))
        result = load_or_refresh_clusters(db, community, settings, query)
    if as_json:
        print_json(result)
    else:
        _print_clusters(result)


def _print_clusters(result: ThreadClusters) -> None:
    if not result.threads:
        stdout.print("There are no posts to cluster.")
        return
    features = {
        "joint": f"participants and words (λ = {result.lambda_})",
        "users": "participants",
        "words": "words",
    }[result.view]
    stdout.print(
        f"{format_count(len(result.threads), 'thread')} in "
        f"{format_count(len(result.clusters), 'cluster')}, by {features}. "
        "High entropy marks a miscellaneous cluster."
    )
    for cluster in sorted(result.clusters, key=lambda cluster: -cluster.size):
        _print_cluster(cluster)


def _print_cluster(cluster: Cluster) -> None:
    stdout.print()
    print_text(f"Cluster {cluster.id}: {', '.join(cluster.words) or 'no words'}", "bold")
    size = format_count(cluster.size, "thread")
    leaders = f", led by {', '.join(cluster.leaders)}" if cluster.leaders else ""
    print_text(f"  {size}, entropy {cluster.entropy:.1f} bits{leaders}")
    for thread in cluster.threads[:_MAX_THREADS_SHOWN]:
        title = sanitize_text(f"  · {thread.title or thread.thread} ")
        details = sanitize_text(f"({thread.room}, {format_count(thread.posts, 'post')})", "dim")
        stdout.print(title + details)
