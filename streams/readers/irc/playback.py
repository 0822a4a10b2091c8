"""Filters the posts that ZNC plays back after a reconnect, which a client logs a second time."""

import re
from collections import deque

from models.core.events import Event

_BOUNCER_NICK = "***"
_START_MARKER, _END_MARKER = "Buffer Playback...", "Playback Complete."
_ORIGINAL_TIMESTAMP = re.compile(r"^\[\d\d:\d\d(?::\d\d)?\] ")
_MAX_BUFFER_POSTS = 500


class PlaybackFilter:
    def __init__(self) -> None:
        self._is_in_playback = False
        self._recent_posts: deque[tuple[str, str | None]] = deque(maxlen=_MAX_BUFFER_POSTS)

    def filter_events(self, events: list[Event]) -> list[Event]:
        """Return `events` without ZNC's markers and played-back posts that the log already has."""
        if not events or events[0].kind != "post":
            return events
        post = events[0]
        if post.user == _BOUNCER_NICK and post.text in (_START_MARKER, _END_MARKER):
            self._is_in_playback = post.text == _START_MARKER
            return events[1:]
        if self._is_in_playback:
            post.text = _ORIGINAL_TIMESTAMP.sub("", post.text or "")
            if (post.user, post.text) in self._recent_posts:
                return events[1:]
        self._recent_posts.append((post.user, post.text))
        return events
