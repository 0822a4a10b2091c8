"""Reads the latest views that the models have published."""

import sqlite3

import msgspec

from models.core.results import GroupsView, TimingView, View
from models.topics.views import Topic, Topics


def list_views[ViewT: View](
    db: sqlite3.Connection, view_type: type[ViewT], community: str, key_prefix: str = ""
) -> list[ViewT]:
    """Return the views of `view_type` whose key starts with `key_prefix`, ordered by key."""
    rows = db.execute(
        """SELECT view FROM views WHERE community = :community AND type = :type
        AND key BETWEEN :prefix AND :prefix || char(0x10FFFF) ORDER BY key""",
        {"community": community, "type": view_type.__struct_config__.tag, "prefix": key_prefix},
    )
    return [msgspec.json.decode(view, type=view_type) for (view,) in rows]


def list_room_groups(db: sqlite3.Connection, community: str, room: str) -> list[GroupsView]:
    """Return the room's groups by each method."""
    return [
        view for view in list_views(db, GroupsView, community, f"{room}\n") if view.room == room
    ]


def find_room_timing(db: sqlite3.Connection, community: str, room: str) -> TimingView | None:
    views = list_views(db, TimingView, community, room)
    return next((view for view in views if view.room == room), None)


def list_live_topics(db: sqlite3.Connection, community: str) -> list[Topic]:
    """Return the online model's current topics, the largest first."""
    return [topic for view in list_views(db, Topics, community) for topic in view.topics]
