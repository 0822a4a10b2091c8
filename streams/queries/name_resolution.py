"""Resolves the community, room, user or alert that a typed name means."""

import difflib
import sqlite3
from collections.abc import Sequence

from models.core.results import Alert
from models.timelines.aliases import AliasResolver
from streams.core.errors import Hint, NotFoundError, UserError
from streams.core.formatting import format_name_list, normalize_name
from streams.store import users
from streams.store.alerts import AlertFilter, iter_alerts
from streams.store.rooms import RoomSummary, list_communities, list_rooms

_MAX_LISTED_NAMES = 8


def resolve_name(noun: str, name: str, known_names: Sequence[str]) -> str:
    """Return the one of `known_names` that equals `name`, or else matches it when normalised."""
    if name in known_names:
        return name
    matches = [known for known in known_names if normalize_name(known) == normalize_name(name)]
    if len(matches) == 1:
        return matches[0]
    if suggestions := matches or difflib.get_close_matches(name, known_names):
        raise NotFoundError(f"There is no {noun} {name}. Did you mean {' or '.join(suggestions)}?")
    listed = format_name_list(known_names, _MAX_LISTED_NAMES) or "none"
    raise NotFoundError(f"There is no {noun} {name}. The store has {listed}.")


def resolve_community(db: sqlite3.Connection, name: str | None) -> str:
    """Return the community that `name` means. It may be None if the store has only one."""
    communities = list_communities(db)
    if not communities:
        raise NotFoundError("The store holds no events yet.")
    if name is not None:
        return resolve_name("community", name, communities)
    if len(communities) > 1:
        listed = format_name_list(communities, _MAX_LISTED_NAMES)
        raise UserError(f"There are several communities: {listed}.", Hint.COMMUNITY)
    return communities[0]


def resolve_room(db: sqlite3.Connection, name: str | None, community: str | None) -> RoomSummary:
    """Return the room that `name` means, or the busiest if it is None."""
    rooms = list_rooms(db, None if community is None else resolve_community(db, community))
    if not rooms:
        raise NotFoundError("The store holds no events yet.")
    if name is None:
        return rooms[0]
    name = resolve_name("room", name, list(dict.fromkeys(room.name for room in rooms)))
    matches = [room for room in rooms if room.name == name]
    if len(matches) > 1:
        raise UserError(
            f"{len(matches):,} communities have a room {name}, such as {matches[0].community}.",
            Hint.COMMUNITY,
        )
    return matches[0]


def resolve_account(db: sqlite3.Connection, community: str, name: str) -> str:
    """Return the user id that `name` means, without following renames."""
    if users.has_user(db, community, name):
        return name
    return resolve_name("user", name, users.list_users(db, community))


def resolve_person(
    db: sqlite3.Connection, community: str, name: str, aliases: AliasResolver
) -> str:
    """Return the person who holds `name`, which may be a former name or a unique display name."""
    if name not in aliases.intervals_by_name and not users.has_user(db, community, name):
        user_ids = {
            user: user for user in (*users.list_users(db, community), *aliases.intervals_by_name)
        }
        user_ids = users.load_users_by_display_name(db, community) | user_ids
        name = user_ids[resolve_name("user", name, list(user_ids))]
    return aliases.resolve_person(name)


def resolve_alert(db: sqlite3.Connection, id_prefix: str) -> Alert:
    matches = list(iter_alerts(db, AlertFilter(id_prefix=id_prefix)))
    if not matches:
        raise NotFoundError(f"There is no alert {id_prefix}.", Hint.LIST_ALERTS)
    if len(matches) > 1:
        raise UserError(f"{len(matches):,} alerts begin with {id_prefix}. Give more of the id.")
    return matches[0]
