"""Alert quality with default settings, on real logs and on simulated incidents.

python -m benchmarks.alerts wave LOG SPAMMERS.txt
python -m benchmarks.alerts rates LOG...
python -m benchmarks.alerts bans LOG
python -m benchmarks.alerts planted
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.logs import read_events
from benchmarks.tables import print_table
from models.core.events import Event
from models.core.processed_events import expand_results
from models.core.results import Alert
from simulator import chat, forum
from simulator.ground_truth import LabeledEvent
from streams.app.backtest import AlertBacktest
from streams.app.settings import Settings
from streams.monitor.monitor import Monitor

app = typer.Typer(help=__doc__, add_completion=False)


@dataclass
class _DetectionCounts:
    """Totals over the planted incidents of one kind."""

    incident_count: int = 0
    detected_incident_count: int = 0
    account_count: int = 0
    flagged_account_count: int = 0


# Keyed by (is harmful, incident kind).
type _DetectionTable = defaultdict[tuple[bool, str], _DetectionCounts]


@app.command("wave")
def measure_spam_wave(log_path: Path, spammers_path: Path) -> None:
    """Print the detection delay, recall and false positives for a known spam wave.

    SPAMMERS_PATH lists the wave's accounts in LOG_PATH, separated by whitespace.
    """
    events, spammers = read_events(log_path), set(spammers_path.read_text().split())
    first_rows: dict[str, int] = {}
    for row, event in enumerate(events):
        if event.user in spammers:
            first_rows.setdefault(event.user, row)
    monitor = Monitor(Settings())
    users_by_alert: dict[str, set[str]] = {}
    spammer_count_at_detection = None
    # Batch n ends just before the first event of spam account n + 1.
    for spammer_count, (start, end) in enumerate(pairwise([0, *first_rows.values(), len(events)])):
        for result in expand_results(monitor.process_events(events[start:end])):
            if isinstance(result, Alert) and result.kind == "spam-wave":
                users_by_alert[result.id] = set(result.users)
                if spammer_count_at_detection is None and spammers & users_by_alert[result.id]:
                    spammer_count_at_detection = spammer_count
    flagged_users = set[str]().union(*users_by_alert.values())
    print_table(
        ["Raised by account>", "Spam accounts named>", "Wave alerts>", "Others named>"],
        [
            [
                spammer_count_at_detection,
                f"{len(flagged_users & spammers)} of {len(spammers)}",
                len(users_by_alert),
                len(flagged_users - spammers),
            ]
        ],
    )


@app.command("rates")
def measure_alert_rates(log_paths: list[Path]) -> None:
    """Print the number of alerts of each kind for each of LOG_PATHS."""
    rows = []
    for path in log_paths:
        report = AlertBacktest(Settings(), read_events(path)).build_report()
        above_info_counts = Counter(alert.kind for alert in _drop_info_alerts(report.alerts))
        info_counts = Counter(alert.kind for alert in report.alerts) - above_info_counts
        count_cells = _format_counts(above_info_counts), _format_counts(info_counts)
        rows.append([path.name, report.posts, f"{report.days:.2f}", *count_cells])
    print_table(["Log", "Posts>", "Days>", "Above info", "Info"], rows)


@app.command("bans")
def measure_ban_overlap(log_path: Path) -> None:
    """Compare the accounts that alerts flag in LOG_PATH with those banned or timed out."""
    events = read_events(log_path)
    banned_users: set[str] = set()
    posts_before_ban = Counter[str]()
    for event in events:
        if event.kind == "ban":
            banned_users.add(event.user)
        elif event.kind == "post" and event.user not in banned_users:
            posts_before_ban[event.user] += 1
    alerts = _drop_info_alerts(AlertBacktest(Settings(), events).build_report().alerts)
    flagged_users = {user for alert in alerts for user in alert.users}
    print_table(
        ["Alerts>", "Named>", "Banned>", "Both>"],
        [[len(alerts), len(flagged_users), len(banned_users), len(flagged_users & banned_users)]],
    )
    bin_labels = "0", "1", "2", "3", "4+"
    histogram = Counter(min(posts_before_ban[user], len(bin_labels) - 1) for user in banned_users)
    print("Banned accounts by post count before their first ban:")
    print(", ".join(f"{label}: {histogram[index]}" for index, label in enumerate(bin_labels)))


@app.command("planted")
def measure_incident_detection(
    seed_count: Annotated[int, typer.Option("--seeds")] = 5, first_seed: int = 200
) -> None:
    """Print the detection counts for the simulators' incidents, and the false alarms."""
    stream_factories: dict[str, Callable[[int], Iterable[LabeledEvent]]] = {
        "chat": lambda seed: chat.generate_events(chat.ChatParameters(seed=seed, posts=20_000)),
        "forum": lambda seed: forum.generate_events(forum.ForumParameters(seed=seed, incidents=16)),
    }
    for simulator_name, make_stream in stream_factories.items():
        detections: _DetectionTable = defaultdict(_DetectionCounts)
        false_alarms = Counter[str]()
        for seed in range(first_seed, first_seed + seed_count):
            stream = list(make_stream(seed))
            alerts = AlertBacktest(Settings(), (event for event, _ in stream)).build_report().alerts
            _add_detections(detections, stream, _drop_info_alerts(alerts))
            attackers = {event.user for event, truth in stream if truth.harmful}
            false_alarms.update(alert.kind for alert in alerts if attackers.isdisjoint(alert.users))
        print_table(
            ["Planted", "Harmful", "Incidents>", "Alerted on>", "Accounts named>"],
            [
                [
                    kind,
                    "yes" if is_harmful else "no",
                    counts.incident_count,
                    counts.detected_incident_count,
                    f"{counts.flagged_account_count} of {counts.account_count}",
                ]
                for (is_harmful, kind), counts in sorted(detections.items(), reverse=True)
            ],
            f"{simulator_name}, {seed_count} seeds. "
            f"Alerts that name no attacker: {_format_counts(false_alarms)}",
        )


def _add_detections(
    detections: _DetectionTable, stream: Iterable[LabeledEvent], alerts: Sequence[Alert]
) -> None:
    """Add each incident in `stream` to `detections`.

    An incident is detected if one of `alerts` overlaps it in time and flags one of its accounts.
    """
    events_by_incident: defaultdict[tuple[bool, str, int | None], list[Event]] = defaultdict(list)
    for event, truth in stream:
        if truth.incident:
            events_by_incident[truth.harmful, truth.incident, truth.incident_number].append(event)
    for (is_harmful, kind, _), events in events_by_incident.items():
        users = {event.user for event in events}
        flagged_users = users & {
            user
            for alert in alerts
            if alert.opened <= events[-1].ts and alert.updated >= events[0].ts
            for user in alert.users
        }
        counts = detections[is_harmful, kind]
        counts.incident_count += 1
        counts.detected_incident_count += bool(flagged_users)
        counts.account_count += len(users)
        counts.flagged_account_count += len(flagged_users)


def _drop_info_alerts(alerts: Iterable[Alert]) -> list[Alert]:
    """Return the `alerts` whose severity is above "info"."""
    return [alert for alert in alerts if alert.severity != "info"]


def _format_counts(counts: Counter[str]) -> str:
    """Format `counts` in descending order, as in "4 repeat, 3 flood"."""
    return ", ".join(f"{count} {kind}" for kind, count in counts.most_common()) or "none"


if __name__ == "__main__":
    app()
