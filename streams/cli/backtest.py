"""`hubbub backtest`: reports the alerts that a settings file would have raised on logs."""

from streams.app.log_input import LogInput
from streams.app.settings import load_settings
from streams.cli import options
from streams.cli.alerts_output import DEFAULT_ALERT_LIMIT, print_alerts
from streams.cli.input_options import RejectedLinePrinter, add_log_input_options
from streams.cli.terminal import format_count, print_json, print_table, print_text, stdout
from streams.queries.alerts import JudgedAlert
lazy from streams.app.backtest import AlertBacktest, FlaggedRegular


@add_log_input_options
def backtest_settings(
    log_input: LogInput,
    _data_directory: options.DataDirectory = options.DEFAULT_DATA_DIRECTORY,
    settings_path: options.SettingsPath = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Show what the settings would have raised on logs. Nothing is stored or sent."""
    settings = load_settings(settings_path)
    backtest = AlertBacktest(
        settings, log_input.open_logs(settings, RejectedLinePrinter().print_line)
    )
    report = backtest.build_report()
    if as_json:
        print_json(report)
        return
    duration = f"{report.days:,.1f} days" if report.days >= 1 else f"{report.days * 24:.1f} hours"
    print_text(f"{format_count(report.posts, 'post')} over {duration}.", "bold")
    if not report.alerts:
        stdout.print("No alerts.")
        return
    stdout.print(f"{report.alerts_per_day:,.2f} alerts a day above info.\n")
    print_table(
        ["Kind", "Alerts>", "A day>", "Accounts>", "Regulars>", "Right>", "Wrong>"],
        (
            (
                row.kind,
                row.alerts,
                f"{row.per_day:,.2f}",
                row.accounts,
                row.regulars,
                row.right,
                row.wrong,
            )
            for row in report.kinds
        ),
    )
    _print_flagged_regulars(report.regulars_hit)
    _print_example_alerts(backtest.list_judged_alerts())


def _print_flagged_regulars(regulars: list[FlaggedRegular]) -> None:
    stdout.print(f"\n{format_count(len(regulars), 'regular')} would have been hit.", style="bold")
    if regulars:
        rows = (
            (regular.community, regular.user, regular.posts, ", ".join(regular.kinds))
            for regular in regulars[:DEFAULT_ALERT_LIMIT]
        )
        print_table(["Community", "User", "Posts>", "By"], rows)


def _print_example_alerts(judged_alerts: list[JudgedAlert]) -> None:
    """Print `judged_alerts`. If there are too many, print the latest, preferably above `info`."""
    if len(judged_alerts) > DEFAULT_ALERT_LIMIT:
        severe_alerts = [judged for judged in judged_alerts if judged.alert.severity != "info"]
        examples = (severe_alerts or judged_alerts)[-DEFAULT_ALERT_LIMIT:]
        stdout.print(
            f"\n{len(examples)} of {len(judged_alerts):,} alerts. --json has them all.",
            style="bold",
        )
    else:
        examples = judged_alerts
        stdout.print()
    print_alerts(examples)
