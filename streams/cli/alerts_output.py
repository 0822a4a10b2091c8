"""Renders alerts in the terminal: as a list, or one with its evidence."""

from collections.abc import Sequence
from datetime import datetime

from rich.text import Text

from streams.cli.chat_output import ChatRenderer
from streams.cli.terminal import print_table, print_text, sanitize_text, stdout
from streams.core.formatting import format_name_list
from streams.queries.alerts import ConversationExcerpt, JudgedAlert, KindPrecision

DEFAULT_ALERT_LIMIT = 30

_SEVERITY_STYLES = {"info": "dim", "warning": "yellow", "critical": "bold red"}
_MAX_NAMES_SHOWN = 3


def print_alerts(judged_alerts: Sequence[JudgedAlert]) -> None:
    """Print two lines for each of `judged_alerts`. A table with the summary would be too wide."""
    has_several_communities = len({alert.community for alert, _ in judged_alerts}) > 1
    for judged_alert in judged_alerts:
        alert, verdict = judged_alert.alert, judged_alert.verdict
        rooms = format_name_list(alert.rooms, _MAX_NAMES_SHOWN)
        users = format_name_list(alert.users, _MAX_NAMES_SHOWN)
        heading = [
            sanitize_text(alert.opened),
            sanitize_text(alert.id, "dim"),
            sanitize_text(alert.kind, _SEVERITY_STYLES[alert.severity]),
            sanitize_text(f"{rooms} in {alert.community}" if has_several_communities else rooms),
        ]
        if judged_alert.is_open:
            heading.append(sanitize_text("open", "bold"))
        if verdict:
            heading.append(sanitize_text(f"judged {verdict}"))
        stdout.print(Text("  ").join(heading), soft_wrap=True)
        stdout.print(sanitize_text(f"    {alert.summary} {users}".rstrip()), soft_wrap=True)


def print_precisions(precisions: list[KindPrecision]) -> None:
    rows = (
        (
            row.kind,
            row.alerts,
            row.right,
            row.wrong,
            "" if row.precision is None else f"{row.precision:.0%}",
        )
        for row in precisions
    )
    print_table(["Kind", "Alerts>", "Right>", "Wrong>", "Precision>"], rows)


def print_evidence(judged_alert: JudgedAlert, excerpts: Sequence[ConversationExcerpt]) -> None:
    """Print the fields, evidence and sample posts of `judged_alert`, followed by `excerpts`."""
    alert, verdicts = judged_alert
    stdout.print(sanitize_text(alert.summary, "bold"), end="\n\n")
    evidence = dict(alert.evidence)
    samples = evidence.pop("samples", [])
    evidence.pop("conversations", None)
    users = [f"{user} ({verdicts[user]})" if user in verdicts else user for user in alert.users]
    fields = {
        "severity": alert.severity,
        "community": alert.community,
        "rooms": alert.rooms,
        "opened": alert.opened,
        "updated": alert.updated,
        "closes" if judged_alert.is_open else "closed": alert.closes,
        **evidence,
        "accounts": users,
    }
    rows = ((name, _format_field(value)) for name, value in fields.items() if value != [])
    print_table([alert.kind, alert.id], rows)
    if samples:
        stdout.print()
        print_table(
            ["Time (UTC)", "Room", "User", "Sample"],
            (
                (datetime.fromisoformat(post["ts"]), post["room"], post["user"], post["text"])
                for post in samples
            ),
        )
    for room, conversation, posts in excerpts:
        stdout.print()
        print_text(f"Conversation {conversation} in {room}", "bold")
        renderer = ChatRenderer()
        for post in posts:
            stdout.print(renderer.render_post(post))


def _format_field(value: object) -> object:
    """Join `value` with commas if it is a list, and otherwise return it unchanged."""
    return ", ".join(map(str, value)) if isinstance(value, list) else value
