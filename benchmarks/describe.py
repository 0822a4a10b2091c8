"""Generalisation of the patterns that subgroup discovery reports.

python -m benchmarks.describe youtube DIRECTORY    (the YouTube Spam Collection's CSV files)
python -m benchmarks.describe chance
"""

import csv
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import typer

from benchmarks.tables import print_table
from models.core.arrays import Floats
from models.core.events import Event
from models.detectors.settings import Rule, format_conditions
from models.subgroups.columns import make_column
from models.subgroups.config import SearchConfig
from models.subgroups.discovery import compute_pattern_mask, discover_subgroups
from models.subgroups.validation import cross_validate_precisions
from streams.analyses.accounts import build_feature_table, load_account_profiles
from streams.analyses.subgroups import DescribedPattern, describe_rows
from streams.app.settings import Settings
from streams.runtime.embedded import open_embedded_runtime
from streams.store.alerts import iter_alerts
from streams.store.database import open_store_exclusive
from streams.store.verdicts import load_verdicts

app = typer.Typer(help=__doc__, add_completion=False)

# The probability that a row of a synthetic table is positive, outside the planted subgroup.
_BASE_RATE = 0.3
_SYNTHETIC_TABLE_SEEDS = range(100, 150)


@app.command("youtube")
def evaluate_youtube_rules(directory: Path) -> None:
    """Discover patterns on half of the accounts in DIRECTORY, and test their rules on the rest."""
    posts, spammers = _read_youtube_comments(directory)
    users = sorted({post.user for post in posts})
    test_users = set(np.random.default_rng(0).permutation(users)[::2].tolist())
    verdict_events = [
        Event(id=user, ts=posts[-1].ts, user=user, kind="verdict", target=verdict)
        for verdict, group in (("spam", spammers), ("ok", set(users) - spammers))
        for user in sorted(group - test_users)
    ]
    with (
        tempfile.TemporaryDirectory() as data_directory,
        open_store_exclusive(Path(data_directory)) as db,
    ):
        _replay_events(db, posts + verdict_events, Settings())
        verdicts = load_verdicts(db, "default")
        profiles = load_account_profiles(db, "default", Settings().probation)
    training_profiles = [profile for profile in profiles if profile.user in verdicts]
    all_features = build_feature_table(training_profiles)
    non_word_features = {name: values for name, values in all_features.items() if name != "words"}
    print(
        f"{len(posts):,} comments by {len(users):,} accounts, of which {len(test_users):,} held out"
    )
    for title, verdict, features, pattern_count in (
        ("Spammers", "spam", all_features, 8),
        ("Spammers, without words", "spam", non_word_features, 5),
        ("Legitimate users", "ok", all_features, 5),
    ):
        test_positives = test_users & spammers if verdict == "spam" else test_users - spammers
        is_target = [verdicts[profile.user] == verdict for profile in training_profiles]
        patterns = describe_rows(
            features, verdict, is_target, SearchConfig(top=pattern_count)
        ).patterns
        print_table(
            [
                "Pattern",
                "Precision>",
                "Cross-validated>",
                "Held out>",
                "Accounts held out>",
                "Recall>",
            ],
            _format_pattern_rows(patterns, _run_rules(posts, patterns), test_users, test_positives),
            f"{title}: {len(test_positives) / len(test_users):.0%} of the held-out accounts",
        )


def _read_youtube_comments(directory: Path) -> tuple[list[Event], set[str]]:
    """Return the comments in the CSV files of `directory` in time order, and the spam authors.

    Undated comments, which are all spam, are skipped. One spam comment labels its author a spammer.
    """
    posts, spammers = [], set()
    for path in sorted(directory.glob("*.csv")):
        with path.open(encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file):
                if row["DATE"]:
                    ts = datetime.fromisoformat(row["DATE"]).replace(tzinfo=UTC)
                    user, text = row["AUTHOR"], row["CONTENT"]
                    posts.append(
                        Event(id=row["COMMENT_ID"], ts=ts, room=path.stem, user=user, text=text)
                    )
                    if row["CLASS"] == "1":
                        spammers.add(user)
    return sorted(posts, key=lambda post: post.ts), spammers


def _run_rules(posts: list[Event], patterns: Sequence[DescribedPattern]) -> list[set[str]]:
    """Replay `posts` with each of `patterns` as a rule, and return the users that each flags."""
    rules = tuple(Rule(pattern.when) for pattern in patterns)
    # Event time advances only with events, so these end the probation of the last accounts.
    end_time = posts[-1].ts + timedelta(days=1)
    sentinel_events = [
        Event(id=event_id, ts=end_time, room="end", user="end", kind="leave")
        for event_id in ("1", "2")
    ]
    with (
        tempfile.TemporaryDirectory() as data_directory,
        open_store_exclusive(Path(data_directory)) as db,
    ):
        _replay_events(db, posts + sentinel_events, Settings(rules=rules))
        alerts = [alert for alert in iter_alerts(db) if alert.kind == "rule"]
    return [
        {
            user
            for alert in alerts
            if alert.evidence["conditions"] == pattern.conditions
            for user in alert.users
        }
        for pattern in patterns
    ]


def _replay_events(db: sqlite3.Connection, events: Sequence[Event], settings: Settings) -> None:
    """Run the monitor with `settings` on `events`, and store the results in `db`."""
    with open_embedded_runtime(db, settings) as runtime:
        runtime.submit(events)


def _format_pattern_rows(
    patterns: Sequence[DescribedPattern],
    flagged_user_sets: Sequence[set[str]],
    test_users: set[str],
    test_positives: set[str],
) -> Iterator[tuple[object, ...]]:
    """Yield a table row for each of `patterns`, with its precision and recall on `test_users`.

    `flagged_user_sets` has the users that each pattern's rule flagged, from both halves.
    """
    for pattern, flagged_users in zip(patterns, flagged_user_sets, strict=True):
        flagged_count = len(flagged_users & test_users)
        true_positive_count = len(flagged_users & test_positives)
        size_difference = abs(len(flagged_users - test_users) - pattern.size)
        note = f" (live and described sizes differ by {size_difference})" if size_difference else ""
        precisions = pattern.precision, pattern.cv_precision, true_positive_count / flagged_count
        yield (
            f"`{format_conditions(pattern.when)}`{note}",
            *(f"{precision:.0%}" for precision in precisions),
            flagged_count,
            f"{true_positive_count / len(test_positives):.0%}",
        )


@app.command("chance")
def measure_precision_bias() -> None:
    """Print the errors of in-sample and cross-validated precision on synthetic tables."""
    rows = []
    for title, planted_rate in (("Only noise", _BASE_RATE), ("One planted pattern", 0.9)):
        pattern_errors = [
            errors
            for seed in _SYNTHETIC_TABLE_SEEDS
            for errors in _compute_precision_errors(planted_rate, seed)
        ]
        cells = (
            f"{100 * errors.mean():+.0f}, {100 * abs(errors).mean():.0f}"
            for errors in np.array(pattern_errors).T
        )
        rows.append((title, *cells))
    print_table(["Table", "Precision: bias, mean error", "Cross-validated: bias, mean error"], rows)


def _compute_precision_errors(planted_rate: float, seed: int) -> list[Floats]:
    """Return the (in-sample, cross-validated) precision error of each pattern in a random table.

    A row is positive with probability `planted_rate` if its first two columns are 0, and with
    probability `_BASE_RATE` otherwise.
    """
    rng = np.random.default_rng(seed)
    table = rng.integers(0, 4, (10, 600))  # (columns, rows)
    probabilities = np.where((table[0] == 0) & (table[1] == 0), planted_rate, _BASE_RATE)
    is_target = rng.random(len(probabilities)) < probabilities
    columns = [
        make_column(str(index), list(map(str, values))) for index, values in enumerate(table)
    ]
    patterns = discover_subgroups(columns, is_target, SearchConfig())
    cv_precisions = cross_validate_precisions(columns, is_target, SearchConfig(), patterns)
    return [
        np.array([pattern.precision, cv_precision])
        - probabilities[compute_pattern_mask(columns, pattern)].mean()
        for pattern, cv_precision in zip(patterns, cv_precisions, strict=True)
        if cv_precision is not None
    ]


if __name__ == "__main__":
    app()
