"""`hubbub predict`: forecasts a user's rooms and topics, or backtests the forecasting methods."""

import sqlite3
from datetime import datetime
from typing import Annotated

import typer
from msgspec.structs import asdict

from models.prediction.results import METHODS, SLOT_DAYS, BacktestResult, Forecast, Method
from streams.analyses.prediction import (
    FORECASTS,
    Forecasts,
    compute_paper_forecast,
    make_no_posts_error,
    run_backtest,
)
from streams.app.settings import Settings, load_settings
from streams.cli import options
from streams.cli.terminal import (
    format_count,
    print_json,
    print_table,
    sanitize_text,
    stderr,
    stdout,
)
from streams.core.errors import UserError
from streams.queries.name_resolution import resolve_community, resolve_person
from streams.store.database import open_store
from streams.store.users import load_aliases


def predict_activity(
    user: Annotated[str | None, typer.Argument(help="Whose rooms and topics to predict.")] = None,
    method: Annotated[
        Method, typer.Option("--method", help="The first three are the paper's.")
    ] = "default",
    is_backtest: Annotated[
        bool, typer.Option("--backtest", help="Score every method on slots that have passed.")
    ] = False,
    since: Annotated[
        datetime | None,
        typer.Option(
            "--since",
            formats=["%Y-%m-%d"],
            metavar="DATE",
            help="The backtest's first day. Without it, the last fifth of the history.",
        ),
    ] = None,
    community: options.CommunityName = None,
    data_directory: options.DataDirectory = options.DEFAULT_DATA_DIRECTORY,
    settings_path: options.SettingsPath = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Show the rooms and topics in which a user is likely to post next."""
    if is_backtest == (user is not None) or (since and not is_backtest):
        raise UserError("Give either a user, or --backtest with an optional --since DATE.")
    settings = load_settings(settings_path)
    with open_store(data_directory) as db:
        community = resolve_community(db, community)
        if user is None:
            start_date = since.date() if since else None
            result = run_backtest(db, community, start_date, settings.interests)
            (print_json if as_json else _print_backtest)(result)
            return
        is_known = True
        try:
            user = resolve_person(db, community, user, load_aliases(db, community))
        except UserError as error:
            is_known = False
            stderr.print(sanitize_text(f"{error} This is the forecast for a newcomer.", "yellow"))
        forecast = _load_forecast(db, community, user, method, settings)
    if as_json:
        print_json({"community": community, "user": user, "known": is_known, **asdict(forecast)})
    else:
        print_forecast(user, forecast)


def print_forecast(user: str, forecast: Forecast, heading_suffix: str = "") -> None:
    """Print the room and topic probabilities of `forecast`, under a heading that names `user`."""
    heading = f"If {user} posts in the {SLOT_DAYS} days from {forecast.start:%Y-%m-%d %H:%M} UTC"
    stdout.print(sanitize_text(heading, "bold") + sanitize_text(heading_suffix, "dim"))
    for header, predictions in ("Room", forecast.rooms), ("Topic", forecast.topics):
        if predictions:
            rows = (
                (prediction.name, _format_probability(prediction.probability), prediction.rests_on)
                for prediction in predictions
            )
            print_table([header, "Chance>", "Rests on"], rows)
            stdout.print()
    if not forecast.calibrated:
        cause = "there is too little history" if forecast.method == "default" else "only default is"
        stdout.print(f"These chances are not calibrated: {cause}.", style="dim")


def _load_forecast(
    db: sqlite3.Connection, community: str, user: str, method: Method, settings: Settings
) -> Forecast:
    """Return the forecast of `method` for `user`. Only the default method's results are cached."""
    if method != "default":
        return compute_paper_forecast(db, community, user, method, settings.interests)
    forecasts, _ = FORECASTS.load_or_refresh_result(db, community, settings, Forecasts)
    if forecast := forecasts.get_forecast(user):
        return forecast
    raise make_no_posts_error(community)


def _print_backtest(result: BacktestResult) -> None:
    if not result.cases:
        stdout.print(f"Nobody with enough earlier posts has posted since {result.since}.")
        return
    cases = format_count(result.cases, "case")
    stdout.print(f"{cases} of a user posting in a slot of {SLOT_DAYS} days since {result.since}\n")
    errors = [(method, result.errors[method], result.topic_errors[method]) for method in METHODS]
    blind_errors = "default, blind to the slot", result.blind_error, result.blind_topic_error
    baseline = result.errors["pm"]
    print_table(
        ["Method", "Room error>", "Against pm>", "Topic error>"],
        (
            (
                method,
                _format_error_rate(room_error),
                f"{room_error / baseline - 1:+.1%}" if baseline and room_error is not None else "",
                _format_error_rate(topic_error),
            )
            for method, room_error, topic_error in (*errors, blind_errors)
        ),
    )


def _format_error_rate(error_rate: float | None) -> str:
    return "" if error_rate is None else f"{error_rate:.3f}"


def _format_probability(probability: float) -> str:
    return f"{probability:.0%}" if probability >= 0.01 else "<1%"
