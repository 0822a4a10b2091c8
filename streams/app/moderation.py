"""Applies moderators' decisions: verdicts on accounts, and the erasure of a user."""

import sqlite3
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from models.core.events import DEFAULT_COMMUNITY, Event, Verdict
from streams.app.settings import Settings
from streams.core.errors import UserError
from streams.queries.name_resolution import resolve_account, resolve_alert, resolve_community
from streams.runtime.admin_events import make_admin_event, make_forget_events, submit_admin_events
from streams.store import command_queue, erasure
from streams.store.database import open_store
from streams.store.erasure.scope import ErasureScope, find_erasure_scope
from streams.store.rejected import has_deleted_lines
from streams.store.rooms import list_communities
from streams.store.users import has_user, list_linked_names

_ERASURE_TIMEOUT_S = 60
_POLL_INTERVAL_S = 0.05


class ErasureReport(NamedTuple):
    community: str
    # What was erased. It is empty if the call only completed an interrupted erasure.
    traces: ErasureScope
    # Names that renames link with the user. They were not erased.
    linked_names: list[str]


def enqueue_verdicts(
    db: sqlite3.Connection, community: str, users: Sequence[str], verdict: Verdict
) -> None:
    """Queue `verdict` on all of `users` for the running monitor, or on none if one is unknown."""
    for user in users:
        if not has_user(db, community, user):
            raise UserError(f"There is no user {user} in {community}. None was marked.")
    for user in users:
        command_queue.enqueue_event(db, make_admin_event(community, user, "verdict", verdict))


def mark_account(
    data_directory: Path, settings: Settings, community: str | None, name: str, verdict: Verdict
) -> str:
    """Record `verdict` on the account that `name` resolves to, and return its user id."""
    with open_store(data_directory) as db:
        community = resolve_community(db, community)
        user = resolve_account(db, community, name)
    _issue_verdicts(data_directory, settings, community, [user], verdict)
    return user


def mark_alert_accounts(
    data_directory: Path, settings: Settings, id_prefix: str, verdict: Verdict
) -> Sequence[str]:
    """Record `verdict` on every account of the alert with `id_prefix`, and return their ids."""
    with open_store(data_directory) as db:
        alert = resolve_alert(db, id_prefix)
    if not alert.users:
        raise UserError(f"Alert {id_prefix} names no accounts.")
    _issue_verdicts(data_directory, settings, alert.community, alert.users, verdict)
    return alert.users


def erase_user(
    data_directory: Path,
    settings: Settings,
    community: str | None,
    user: str,
    timeout_s: float = _ERASURE_TIMEOUT_S,
) -> ErasureReport:
    """Erase `user` from the store and the models, waiting up to `timeout_s` for a running monitor.

    If the store has no trace of `user`, complete any interrupted erasure. Then raise `UserError`,
    unless there was one to complete and no name is similar to `user`.
    """
    with open_store(data_directory) as db:
        # A store that holds only rejected lines has no community.
        has_events = bool(list_communities(db))
        community = resolve_community(db, community) if has_events else DEFAULT_COMMUNITY
        traces = find_erasure_scope(db, community, user)
        if traces.is_empty:
            was_interrupted = not erasure.is_vacuumed(db)
            if was_interrupted or has_deleted_lines(db):
                with db:
                    erasure.request_vacuum(db)
                _wait_until_erased(
                    db, user, submit_admin_events(data_directory, settings, []), timeout_s
                )
            if not was_interrupted or traces.similar_names:
                raise UserError(format_unknown_user(community, user, traces.similar_names))
            return ErasureReport(community, traces, [])
        linked_names = {
            linked_name
            for name in traces.names
            for linked_name in list_linked_names(db, community, name)
        }
        forget_events = [
            event for name in traces.names for event in make_forget_events(db, community, name)
        ]
        issued_events = submit_admin_events(data_directory, settings, forget_events)
        _wait_until_erased(db, user, issued_events, timeout_s)
    return ErasureReport(community, traces, sorted(linked_names.difference(traces.names)))


def format_unknown_user(community: str, user: str, similar_names: Sequence[str] = ()) -> str:
    """Return the message that `community` has no trace of `user`, suggesting `similar_names`."""
    message = f"{community} has no events, mentions or rejected lines of {user}."
    if similar_names:
        return f"{message} The name has to be exact. Did you mean {' or '.join(similar_names)}?"
    return message


def _issue_verdicts(
    data_directory: Path, settings: Settings, community: str, users: Sequence[str], verdict: Verdict
) -> None:
    events = [make_admin_event(community, user, "verdict", verdict) for user in users]
    submit_admin_events(data_directory, settings, events)


def _wait_until_erased(
    db: sqlite3.Connection, user: str, forget_events: Sequence[Event], timeout_s: float
) -> None:
    """Poll until `forget_events` are applied and `db` is vacuumed, or raise after `timeout_s`."""
    deadline_s = time.monotonic() + timeout_s
    while not (
        all(erasure.is_forget_applied(db, event) for event in forget_events)
        and erasure.is_vacuumed(db)
    ):
        if time.monotonic() > deadline_s:
            raise UserError(
                f"The running monitor has not finished erasing {user} after {timeout_s:g} s. "
                "The request is kept. See the monitor's log, and run this command again to check."
            )
        time.sleep(_POLL_INTERVAL_S)
