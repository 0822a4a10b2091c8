"""Result types of forecasts and backtests."""

from datetime import date, datetime
from typing import Literal

import msgspec

SLOT_DAYS = 5
Method = Literal["pm", "comm", "bpuc", "default"]
METHODS: tuple[Method, ...] = ("pm", "comm", "bpuc", "default")


class ActionProbability(msgspec.Struct, gc=False):
    """The probability of one room or topic. `rests_on` explains it to the user."""

    name: str
    probability: float
    rests_on: str


class Forecast(msgspec.Struct):
    """A user's rooms and topics in a slot, given that they post, most probable first."""

    method: Method
    start: datetime
    # False for the paper's methods, and if there were too few training examples.
    calibrated: bool
    rooms: list[ActionProbability]
    topics: list[ActionProbability]


class Prediction(msgspec.Struct, gc=False):
    """One method's most probable room and topic for one user and slot."""

    slot: date
    user: str
    method: Method
    room: str
    topic: str | None


class BacktestResult(msgspec.Struct):
    """Error rates: the fraction of predictions that were wrong, or None if there were none."""

    since: date
    cases: int  # the number of (user, slot) pairs
    errors: dict[Method, float | None]
    topic_errors: dict[Method, float | None]
    # The default method's error rates without access to any posts in the slot, as in a forecast.
    blind_error: float | None
    blind_topic_error: float | None
    predictions: list[Prediction]
