"""Runs a monitor over a log in memory, and scores its alerts by the log's bans and verdicts."""

import threading
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from math import inf

import msgspec

from models.core.durations import DAY_S
from models.core.events import Event, Verdict, get_verdict
from models.core.processed_events import expand_results
from models.core.results import AcceptedEvent, Alert, Post, Result
from models.features.accounts import REGULAR_REPUTATION, REPUTATION_INTERVAL_S
from streams.app.settings import Settings
from streams.core.batching import iter_batches
from streams.queries.alerts import JudgedAlert, compute_precisions, judge_alert
lazy from streams.monitor.monitor import Monitor
lazy from streams.runtime.precompile import precompile_kernels

# A longer gap between posts means missing data or an outlier timestamp, and is not covered time.
_MAX_GAP_S = 30 * DAY_S


# The field names of the next three structs are keys of the JSON output.
class AlertKindReport(msgspec.Struct):
    """The totals of one alert kind. `accounts` and `regulars` count those that it flagged."""

    kind: str
    alerts: int
    per_day: float
    accounts: int
    regulars: int
    # True and false positives, according to the bans and verdicts in the log.
    right: int
    wrong: int


class FlaggedRegular(msgspec.Struct):
    """A regular user who is named in alerts of these `kinds`, at a severity above `info`."""

    community: str
    user: str
    posts: int
    kinds: list[str]


class AlertBacktestReport(msgspec.Struct):
    posts: int
    days: float
    # Counts only alerts with a severity above `info`.
    alerts_per_day: float
    kinds: list[AlertKindReport]
    regulars_hit: list[FlaggedRegular]
    alerts: list[Alert]


class _AuthorStatistics(msgspec.Struct):
    post_count: int = 0
    reputation: int = 0
    last_increment_s: float = 0.0


class AlertBacktest:
    """Processes `events` with `settings` on construction, and keeps what a report needs."""

    def __init__(self, settings: Settings, events: Iterable[Event]) -> None:
        # Keyed by community, then by user.
        self._verdicts: dict[str, dict[str, Verdict]] = {}
        self._alerts: dict[tuple[str, str], Alert] = {}
        self._authors: dict[tuple[str, str], _AuthorStatistics] = {}
        # By community, the minutes since the epoch that have a post.
        self._active_minutes: dict[str, set[int]] = defaultdict(set)
        precompile_kernels()
        monitor = Monitor(settings)
        for batch in iter_batches(events, speed=None, stop=threading.Event()):
            for result in expand_results(monitor.process_events(batch)):
                self._record_result(result)

    def list_judged_alerts(self) -> list[JudgedAlert]:
        """Return the alerts by opening time, each with the verdicts on its accounts."""
        alerts = sorted(self._alerts.values(), key=lambda alert: (alert.opened, alert.id))
        return [judge_alert(alert, self._verdicts.get(alert.community, {})) for alert in alerts]

    def build_report(self) -> AlertBacktestReport:
        """Return the alert rates, the totals by kind and the flagged regulars."""
        judged_alerts, day_count = self.list_judged_alerts(), self._compute_covered_days()
        alerts = [alert for alert, _ in judged_alerts]
        severe_alerts = [alert for alert in alerts if alert.severity != "info"]
        # The inner dicts are ordered sets.
        kinds_by_account: dict[tuple[str, str], dict[str, None]] = {}
        for alert in severe_alerts:
            for user in alert.users:
                kinds_by_account.setdefault((alert.community, user), {})[alert.kind] = None
        regulars = [
            FlaggedRegular(*account, self._authors[account].post_count, list(kinds))
            for account, kinds in kinds_by_account.items()
            if self._is_regular(*account)
        ]
        regulars.sort(key=lambda regular: -regular.posts)
        kind_reports = [
            AlertKindReport(
                kind=precision.kind,
                alerts=precision.alerts,
                per_day=precision.alerts / day_count,
                accounts=sum(precision.kind in kinds for kinds in kinds_by_account.values()),
                regulars=sum(precision.kind in regular.kinds for regular in regulars),
                right=precision.right,
                wrong=precision.wrong,
            )
            for precision in compute_precisions(judged_alerts)
        ]
        return AlertBacktestReport(
            posts=sum(author.post_count for author in self._authors.values()),
            days=day_count,
            alerts_per_day=len(severe_alerts) / day_count,
            kinds=kind_reports,
            regulars_hit=regulars,
            alerts=alerts,
        )

    def _record_result(self, result: Result) -> None:
        if isinstance(result, Post):
            time_s = result.ts.timestamp()
            self._active_minutes[result.community].add(int(time_s // 60))
            author = self._authors.setdefault((result.community, result.user), _AuthorStatistics())
            author.post_count += 1
            if abs(time_s - author.last_increment_s) >= REPUTATION_INTERVAL_S:
                author.reputation += 1
                author.last_increment_s = time_s
        elif isinstance(result, Alert):
            self._alerts[result.community, result.id] = result
        elif isinstance(result, AcceptedEvent) and (verdict := get_verdict(result.event)):
            self._verdicts.setdefault(result.community, {})[result.event.user] = verdict

    def _is_regular(self, community: str, user: str) -> bool:
        """Return whether `user` is a regular at the end of the log, and has no spam verdict.

        The end counts because a flagged new account that stayed is the costliest false positive.
        """
        author = self._authors.get((community, user), _AuthorStatistics())
        verdict = self._verdicts.get(community, {}).get(user)
        return author.reputation >= REGULAR_REPUTATION and verdict != "spam"

    def _compute_covered_days(self) -> float:
        """Return the length of the union of the intervals that the communities' logs cover."""
        intervals = sorted(
            (start, end)
            for minutes in self._active_minutes.values()
            for start, end in pairwise(sorted(minutes))
            if 60 * (end - start) <= _MAX_GAP_S
        )
        covered_minutes, max_end = 1.0, -inf
        for start, end in intervals:
            covered_minutes += max(0, end - max(start, max_end))
            max_end = max(max_end, end)
        return 60 * covered_minutes / DAY_S
