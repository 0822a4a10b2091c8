"""`hubbub alerts`: lists, filters and follows alerts, or shows one with its evidence."""

import sqlite3
import sys
from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec
import typer

from models.core.results import Alert, Severity
from streams.cli import options
from streams.cli.alerts_output import (
    DEFAULT_ALERT_LIMIT,
    print_alerts,
    print_evidence,
    print_precisions,
)
from streams.cli.terminal import format_count, print_json, stdout
from streams.core.errors import UserError
from streams.core.signals import stop_on_signal
from streams.queries.alerts import (
    AlertFollower,
    JudgedAlert,
    attach_verdicts,
    compute_precisions,
    list_alerts,
    load_conversations,
    validate_kind,
)
from streams.queries.name_resolution import resolve_alert, resolve_community
from streams.store.alerts import AlertFilter
from streams.store.database import open_store

_POLL_INTERVAL_S = 0.5


def show_alerts(
    alert_id: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="Show this alert. Its beginning will do.")
    ] = None,
    kinds: Annotated[
        list[str] | None, typer.Option("--kind", metavar="KIND", help="It may be given again.")
    ] = None,
    min_severity: Annotated[Severity, typer.Option("--severity", help="This or graver.")] = "info",
    room: Annotated[str | None, typer.Option("--room", metavar="NAME")] = None,
    user: Annotated[str | None, typer.Option("--user", metavar="NAME")] = None,
    since: Annotated[
        str | None, typer.Option("--since", metavar="TIME", help="2026-03-02 or 2026-03-02T10:00Z.")
    ] = None,
    only_open: Annotated[bool, typer.Option("--open", help="Only those not closed yet.")] = False,
    limit: Annotated[
        int | None,
        typer.Option(
            "--last", min=1, help=f"How many to list: {DEFAULT_ALERT_LIMIT}, or all as JSON."
        ),
    ] = None,
    follow: Annotated[
        bool, typer.Option("--follow", help="Go on, with a line for each alert that changes.")
    ] = False,
    community: options.CommunityName = None,
    data_directory: options.DataDirectory = options.DEFAULT_DATA_DIRECTORY,
    _settings_path: options.ValidatedSettingsPath = None,
    as_json: options.JsonFlag = False,
) -> None:
    """List alerts, with each kind's precision so far."""
    with open_store(data_directory) as db:
        if alert_id:
            _show_alert(db, resolve_alert(db, alert_id), as_json=as_json)
            return
        alert_filter = AlertFilter(
            community=resolve_community(db, community) if community else None,
            kinds=list(map(validate_kind, kinds or ())),
            min_severity=min_severity,
            room=room,
            user=user,
            updated_since=_parse_timestamp(since) if since else None,
            only_open=only_open,
        )
        if follow:
            _follow_alerts(db, alert_filter, limit or DEFAULT_ALERT_LIMIT, as_json=as_json)
        else:
            _show_alert_list(list_alerts(db, alert_filter), limit, as_json=as_json)


def _show_alert_list(judged_alerts: list[JudgedAlert], limit: int | None, *, as_json: bool) -> None:
    """Print the last `limit` of `judged_alerts`, and each kind's precision over all of them."""
    precisions = compute_precisions(judged_alerts)
    if as_json:
        documents = [_build_document(judged) for judged in judged_alerts[-(limit or 0) :]]
        print_json({"alerts": documents, "precision": precisions})
    elif not judged_alerts:
        stdout.print("No alerts.")
    else:
        latest_alerts = judged_alerts[-(limit or DEFAULT_ALERT_LIMIT) :]
        print_alerts(latest_alerts)
        stdout.print()
        print_precisions(precisions)
        total = format_count(len(judged_alerts), "alert")
        stdout.print(
            f"\nShown: {len(latest_alerts):,} of {total}, in UTC.\n"
            "`hubbub alerts ID` gives the evidence, and `hubbub mark` records a verdict.",
            style="dim",
        )


def _show_alert(db: sqlite3.Connection, alert: Alert, *, as_json: bool) -> None:
    (judged_alert,) = attach_verdicts(db, [alert])
    if as_json:
        print_json(_build_document(judged_alert))
    else:
        print_evidence(judged_alert, load_conversations(db, alert))


def _follow_alerts(
    db: sqlite3.Connection, alert_filter: AlertFilter, limit: int, *, as_json: bool
) -> None:
    """Print the last `limit` matches of `alert_filter`, then each change until a stop signal."""
    follower = AlertFollower(db, alert_filter)
    changed_alerts = follower.poll_changes()[-limit:]
    with stop_on_signal() as stop:
        while True:
            if as_json:
                documents = map(_build_document, changed_alerts)
                sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(documents))
                sys.stdout.buffer.flush()
            else:
                print_alerts(changed_alerts)
            if stop.wait(_POLL_INTERVAL_S):
                return
            changed_alerts = follower.poll_changes()


def _build_document(judged_alert: JudgedAlert) -> dict[str, Any]:
    """Return the JSON object of `judged_alert`: the alert's fields, `open` and `verdict`."""
    state = {"open": judged_alert.is_open, "verdict": judged_alert.verdict}
    return msgspec.structs.asdict(judged_alert.alert) | state


def _parse_timestamp(text: str) -> datetime:
    """Parse `text` as ISO 8601, in UTC unless it has an offset."""
    try:
        timestamp = datetime.fromisoformat(text)
    except ValueError:
        raise UserError(f"{text} is not a time such as 2026-03-02 or 2026-03-02T10:00Z.") from None
    return timestamp if timestamp.tzinfo else timestamp.replace(tzinfo=UTC)
