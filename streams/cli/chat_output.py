"""Renders posts in the terminal, with a label and a colour for each conversation."""

from string import ascii_uppercase

from rich.table import Table
from rich.text import Text

from models.core.results import Post
from streams.cli.terminal import sanitize_text

# Mid-tones, which are legible on both dark and light backgrounds.
_COLOURS = [f"color({code})" for code in (33, 166, 34, 163, 37, 136, 99, 196, 66, 205, 64)]
_LABELS = [first + second for first in ("", *ascii_uppercase) for second in ascii_uppercase]
_NAME_WIDTH = 16
_MAX_TEXT_LENGTH = 600


class ChatRenderer:
    """Labels conversations `A` to `ZZ`, to distinguish them without colour. Labels wrap around."""

    def __init__(self) -> None:
        self._label_indices: dict[tuple[str, str], int] = {}

    def render_label(self, post: Post) -> Text:
        """Return the label of the conversation of `post`, assigning the next if it has none."""
        key = post.room, post.conversation
        if key not in self._label_indices:
            if len(self._label_indices) == len(_LABELS):
                self._label_indices.clear()
            self._label_indices[key] = len(self._label_indices)
        index = self._label_indices[key]
        return Text(_LABELS[index], _COLOURS[index % len(_COLOURS)])

    def render_post(self, post: Post) -> Table:
        """Return the time, label, author and text of `post`. The text wraps within its column."""
        label, event = self.render_label(post), post.event
        colour, text = str(label.style), event.text or ""
        if len(text) > _MAX_TEXT_LENGTH:
            text = text[:_MAX_TEXT_LENGTH] + "…"
        grid = Table.grid(padding=(0, 1))
        grid.add_column(no_wrap=True)
        grid.add_column(width=2)
        grid.add_column(width=_NAME_WIDTH, justify="right", no_wrap=True)
        grid.add_column(overflow="fold")
        grid.add_row(
            sanitize_text(f"{post.ts:%H:%M:%S}", "dim"),
            label,
            sanitize_text(event.name or post.user, f"bold {colour}"),
            sanitize_text(f"* {text}" if event.action else text, colour),
        )
        return grid
