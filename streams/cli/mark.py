"""`hubbub mark`: records a moderator's verdict."""

from typing import Annotated

import typer

from models.core.events import Verdict
from streams.app.moderation import mark_account, mark_alert_accounts
from streams.app.settings import load_settings
from streams.cli import options
from streams.cli.terminal import format_count, print_text


def record_verdict(
    target: Annotated[str, typer.Argument(metavar="USER", help="With --alert, an alert's id.")],
    verdict: Annotated[Verdict, typer.Argument(help="`ok` also exempts them from now on.")],
    is_alert_id: Annotated[
        bool, typer.Option("--alert", help="Mark every account that the alert names.")
    ] = False,
    community: options.CommunityName = None,
    data_directory: options.DataDirectory = options.DEFAULT_DATA_DIRECTORY,
    settings_path: options.SettingsPath = None,
) -> None:
    """Record that an account is a spammer, or that it is not. The latest verdict counts."""
    settings = load_settings(settings_path)
    if is_alert_id:
        users = mark_alert_accounts(data_directory, settings, target, verdict)
    else:
        users = [mark_account(data_directory, settings, community, target, verdict)]
    accounts = users[0] if len(users) == 1 else format_count(len(users), "account")
    print_text(f"Marked {accounts} as {verdict}.")
