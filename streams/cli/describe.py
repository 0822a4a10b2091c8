"""`hubbub describe`: subgroup discovery over the stored accounts or the rows of a table."""

import math
from pathlib import Path
from typing import Annotated

import typer

from models.core.events import Verdict
from models.subgroups.config import QualityFunction, SearchConfig
from streams.analyses.subgroups import SubgroupReport
from streams.app.settings import load_settings
from streams.cli import options
from streams.cli.terminal import print_json, print_table, print_text, stdout
from streams.core.errors import UserError
from streams.queries.name_resolution import resolve_community
from streams.store.database import open_store
lazy from streams.analyses.accounts import describe_accounts
lazy from streams.analyses.tables import describe_table

_DEFAULT_CONFIG = SearchConfig()
_VERDICTS_BY_TARGET: dict[str, Verdict] = {"": "spam", "verdict=spam": "spam", "verdict=ok": "ok"}


def describe_subgroups(
    table_path: Annotated[
        Path | None,
        typer.Argument(metavar="[TABLE.csv]", help="Without it, the accounts in the store."),
    ] = None,
    target: Annotated[
        str,
        typer.Option(
            "--target",
            metavar="COLUMN=VALUE",
            show_default=False,
            help="The rows to describe. For accounts, verdict=spam (the default) or verdict=ok.",
        ),
    ] = "",
    quality: Annotated[
        QualityFunction,
        typer.Option(
            "--quality", help="recall characterises, relative-gain discriminates, the rest do both."
        ),
    ] = _DEFAULT_CONFIG.quality,
    beta: Annotated[
        float, typer.Option("--beta", min=0, max=1_000, help="The weight of recall in f-measure.")
    ] = _DEFAULT_CONFIG.beta,
    max_depth: Annotated[
        int, typer.Option("--depth", min=1, help="The most conditions in a pattern.")
    ] = _DEFAULT_CONFIG.depth,
    pattern_count: Annotated[
        int, typer.Option("--top", min=1, max=1_000_000, help="How many patterns to find.")
    ] = _DEFAULT_CONFIG.top,
    min_size: Annotated[
        int | None,
        typer.Option(
            "--min-size",
            min=1,
            max=10**9,
            help="The fewest rows in a pattern: 2, or more for relative-gain.",
        ),
    ] = None,
    length_penalty: Annotated[
        bool,
        typer.Option(
            "--length-penalty/--no-length-penalty",
            help="Divide quality by the number of conditions.",
        ),
    ] = True,
    relevance_filter: Annotated[
        bool,
        typer.Option(
            "--relevance-filter/--no-relevance-filter",
            help="Drop a pattern that another beats row for row.",
        ),
    ] = True,
    ignored_columns: Annotated[
        list[str] | None,
        typer.Option("--ignore", metavar="NAME", help="Leave out a column or feature. Repeatable."),
    ] = None,
    judged_only: Annotated[
        bool, typer.Option("--judged-only", help="Leave out accounts that have no verdict.")
    ] = False,
    rule_number: Annotated[
        int | None,
        typer.Option(
            "--rule", min=1, metavar="N", help="Print only pattern N, as a rule's settings."
        ),
    ] = None,
    community: options.CommunityName = None,
    data_directory: options.DataDirectory = options.DEFAULT_DATA_DIRECTORY,
    settings_path: options.SettingsPath = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Find what spammers, or chosen rows of a table, have in common."""
    settings = load_settings(settings_path)
    if math.isnan(beta):
        raise UserError("--beta must be a number.")
    config = SearchConfig(
        quality, beta, max_depth, pattern_count, min_size, length_penalty, relevance_filter
    )
    verdict = _VERDICTS_BY_TARGET.get(target.replace(" ", ""))
    if rule_number and (table_path or verdict != "spam"):
        raise UserError("--rule is for spammers in the store. Omit the table and --target.")
    if table_path:
        description = describe_table(table_path, target, config, ignored=ignored_columns or ())
    elif verdict:
        with open_store(data_directory) as db:
            description = describe_accounts(
                db,
                resolve_community(db, community),
                settings.probation,
                verdict,
                config,
                ignored=ignored_columns or (),
                judged_only=judged_only,
            )
    else:
        raise UserError("Without a table, --target is verdict=spam or verdict=ok.")
    if as_json:
        print_json(description)
    elif rule_number:
        _print_rule(description, rule_number)
    else:
        _print_description(description, config, "rows" if table_path else "accounts")


def _print_rule(description: SubgroupReport, rule_number: int) -> None:
    """Print the pattern of `description` with the 1-based `rule_number`, as TOML settings."""
    patterns = description.patterns
    if rule_number > len(patterns):
        raise UserError(f"There is no pattern {rule_number}: {len(patterns)} were found.")
    stdout.print(f"\n{patterns[rule_number - 1].settings}", soft_wrap=True)


def _print_description(description: SubgroupReport, config: SearchConfig, row_noun: str) -> None:
    """Print the patterns of `description`. `row_noun` is the plural for what a row represents."""
    row_count, positive_count = description.rows, description.positives
    patterns, base_rate = description.patterns, positive_count / row_count
    print_text(
        f"{description.target}: {positive_count:,} of {row_count:,} {row_noun} ({base_rate:.0%})",
        "bold",
    )
    if not patterns:
        stdout.print("No pattern sets them apart. A smaller --min-size admits rarer ones.")
        return
    stdout.print()
    print_table(
        ["#>", "Pattern", "Size>", "Precision>", "Cross-val.>", "Recall>", "Quality>"],
        (
            (
                rank,
                " and ".join(pattern.conditions),
                pattern.size,
                f"{pattern.precision:.0%}",
                "-" if pattern.cv_precision is None else f"{pattern.cv_precision:.0%}",
                f"{pattern.recall:.0%}",
                f"{pattern.quality:.3g}",
            )
            for rank, pattern in enumerate(patterns, 1)
        ),
    )
    stdout.print(
        f"\nCross-val. is the precision to expect on new {row_noun}. "
        f"Near {base_rate:.0%}, the pattern is chance.",
        style="dim",
    )
    if config.relevance_filter and len(patterns) < config.top:
        stdout.print(
            "These beat all others row for row. --ignore NAME looks past one.", style="dim"
        )
    if patterns[0].settings:
        stdout.print(
            "\nTo watch for the first, add this to your settings. --rule N prints another."
        )
        _print_rule(description, 1)
