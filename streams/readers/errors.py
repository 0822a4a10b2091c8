"""The exceptions that readers raise."""

from models.core.events import InvalidEventError
from streams.core.errors import Hint, UserError


class UnreadableFileError(UserError):
    """A file yields no events, or no further events. In a directory, such a file is skipped."""


class MissingOptionError(InvalidEventError):
    """A line can only be parsed with the read option that `hint` identifies."""

    def __init__(self, message: str, hint: Hint) -> None:
        super().__init__(message)
        self.hint = hint


def create_corruption_error(file_name: str, cause: Exception) -> UnreadableFileError:
    return UnreadableFileError(f"{file_name} is damaged or truncated: {cause}")
