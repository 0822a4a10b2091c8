"""Errors that the operator can correct."""

from enum import StrEnum, auto


class Hint(StrEnum):
    """The remedy for an error. Each front end formats it in terms of its own options.

    An error carries it as `hint`, and a log record as `extra={"hint": ...}`.
    """

    COLUMN = auto()
    COMMUNITY = auto()
    CREATE_STORE = auto()
    DATA_DIRECTORY = auto()
    DATE = auto()
    DATE_ORDER = auto()
    ENCODING = auto()
    FORMAT = auto()
    KAFKA_ADDRESS = auto()
    LIST_ALERTS = auto()
    LISTEN_ADDRESS = auto()
    NEW_STORE = auto()
    ORIGINAL_TIME_OPTIONS = auto()
    RECORD_VERDICTS = auto()
    ROOM = auto()
    TARGET = auto()
    TIMEZONE = auto()


class UserError(Exception):
    """An error that the operator can correct. `message` gives the cause and names no option."""

    def __init__(self, message: str, hint: Hint | None = None) -> None:
        super().__init__(message)
        self.hint = hint


class NotFoundError(UserError):
    """The store has no such community, room, post, user or alert."""
