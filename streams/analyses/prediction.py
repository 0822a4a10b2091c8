"""The forecast analysis, and backtests of the prediction methods."""

import sqlite3
from datetime import date
from math import inf

import msgspec
lazy import numpy as np

from models.core.durations import DAY_S
from models.interests.settings import InterestSettings
from models.prediction.results import BacktestResult, Forecast, Method
from models.timelines.view import date_to_epoch_day
from streams.analyses.analysis import Analysis
from streams.analyses.settings import AnalysisConfig
from streams.core.errors import UserError
lazy from models.prediction import backtest
lazy from models.prediction.bpuc import forecast_with_paper_method
lazy from models.prediction.forecast import Forecaster
lazy from models.timelines.history import UNKNOWN_USER, CommunityHistory
lazy from streams.analyses.history import load_history


class Forecasts(msgspec.Struct):
    """Every user's forecast. Each is decoded only on access."""

    newcomer: Forecast | None  # for users without posts; None if the community has no posts
    users: dict[str, msgspec.Raw]

    def get_forecast(self, user: str) -> Forecast | None:
        """Return the forecast of `user`, or `newcomer` if the user has not posted."""
        encoded = self.users.get(user)
        return self.newcomer if encoded is None else msgspec.json.decode(encoded, type=Forecast)


def _compute_forecasts(db: sqlite3.Connection, community: str, _: AnalysisConfig) -> Forecasts:
    history = load_history(db, community)
    if not len(history):
        return Forecasts(None, {})
    names = history.names.users
    forecasts = Forecaster(history).forecast_users(np.array([UNKNOWN_USER, *range(len(names))]))
    newcomer = next(forecasts)
    encoded = (msgspec.Raw(msgspec.json.encode(forecast)) for forecast in forecasts)
    return Forecasts(newcomer, dict(zip(names, encoded, strict=True)))


FORECASTS = Analysis("forecasts", _compute_forecasts)


def compute_paper_forecast(
    db: sqlite3.Connection, community: str, user: str, method: Method, settings: InterestSettings
) -> Forecast:
    """Return the forecast of `user` by `method`, one of the paper's. It is not stored."""
    history = _load_nonempty_history(db, community)
    user_id = history.names.users.index(user) if user in history.names.users else UNKNOWN_USER
    return forecast_with_paper_method(history, user_id, method, settings)


def run_backtest(
    db: sqlite3.Connection, community: str, since: date | None, settings: InterestSettings
) -> BacktestResult:
    """Score every method from `since` on, by default on the last fifth of the history."""
    since = since or backtest.get_default_test_start(_load_nonempty_history(db, community))
    history = _load_nonempty_history(db, community, cutoff_s=date_to_epoch_day(since) * DAY_S)
    return backtest.run_backtest(history, since, settings)


def _load_nonempty_history(
    db: sqlite3.Connection, community: str, cutoff_s: float = inf
) -> CommunityHistory:
    history = load_history(db, community, cutoff_s)
    if not len(history):
        raise make_no_posts_error(community)
    return history


def make_no_posts_error(community: str) -> UserError:
    return UserError(f"Nobody has posted in {community} yet, so there is nothing to predict from.")
