"""`hubbub room`: shows a room's latest posts, their conversations and its timing groups."""

from itertools import groupby
from typing import Annotated

import typer
from rich.text import Text

from models.core.results import GroupsView, Post
from streams.cli import options
from streams.cli.chat_output import ChatRenderer
from streams.cli.terminal import format_count, print_json, print_table, print_text, stdout
from streams.queries.name_resolution import resolve_room
from streams.queries.rooms import list_supported_groups, load_chat_page
from streams.store.database import open_store
from streams.store.rooms import list_rooms


def show_room(
    name: Annotated[str | None, typer.Argument(help="Without it, the busiest room.")] = None,
    post_limit: Annotated[int, typer.Option("--last", min=1, help="How many posts to show.")] = 60,
    community: options.CommunityName = None,
    data_directory: options.DataDirectory = options.DEFAULT_DATA_DIRECTORY,
    _settings_path: options.ValidatedSettingsPath = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Show a room's recent chat, with each conversation in its own colour."""
    with open_store(data_directory) as db:
        room = resolve_room(db, name, community)
        room_count = len(list_rooms(db))
        posts = load_chat_page(db, room.community, room.name, post_limit).posts
        views = list_supported_groups(db, room.community, room.name)
    if as_json:
        print_json(
            {"community": room.community, "room": room.name, "posts": posts, "groups": views}
        )
        return
    total = format_count(room.posts, "post")
    print_text(f"{room.name} in {room.community}: the last {len(posts):,} of {total}", "bold")
    _print_chat(posts)
    _print_timing_groups([view for view in views if view.method != "replies"])
    if name is None and room_count > 1:
        stdout.print(f"\nThis is the busiest of {room_count:,} rooms. `hubbub status` lists them.")


def _print_chat(posts: list[Post]) -> None:
    """Print `posts` by day, then the participants of each conversation that has several."""
    renderer = ChatRenderer()
    # The key includes the label, because a conversation gets a new one when labels wrap around.
    conversations: dict[tuple[str, str], tuple[Text, list[Post]]] = {}
    for day, day_posts in groupby(posts, lambda post: post.ts.date()):
        stdout.print(f"\n{day:%A %Y-%m-%d} (UTC)", style="dim")
        for post in day_posts:
            stdout.print(renderer.render_post(post))
            label = renderer.render_label(post)
            conversations.setdefault((post.conversation, label.plain), (label, []))[1].append(post)
    rows = []
    for label, conversation_posts in conversations.values():
        display_names = {post.user: post.event.name or post.user for post in conversation_posts}
        if len(display_names) > 1:
            rows.append((label, len(conversation_posts), ", ".join(display_names.values())))
    if rows:
        stdout.print()
        print_table(["", "Posts>", "Who is talking with whom"], rows)


def _print_timing_groups(views: list[GroupsView]) -> None:
    if not views:
        stdout.print("\nTiming alone supports no groups in this room.", style="dim")
    for view in views:
        stdout.print()
        rows = ((len(group), ", ".join(group)) for group in view.groups)
        print_table(["Users>", f"Groups from timing alone ({view.method})"], rows)
