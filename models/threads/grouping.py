"""Grouping of posts into threads: a forum's own threads, or the conversations detected in chat."""

from collections.abc import Iterable

from models.core.results import Post

_MAX_TITLE_LENGTH = 80


def get_thread_key(post: Post) -> tuple[str, str]:
    """Return the (room, thread id) of `post`. A thread id is unique only within its room."""
    return post.room, post.event.thread or post.conversation or post.id


def group_by_thread(posts: Iterable[Post]) -> dict[tuple[str, str], list[Post]]:
    """Group `posts` by thread key, preserving their order."""
    threads: dict[tuple[str, str], list[Post]] = {}
    for post in posts:
        threads.setdefault(get_thread_key(post), []).append(post)
    return threads


def get_thread_title(posts: Iterable[Post]) -> str:
    """Return the first non-empty title or text among a thread's `posts`, truncated."""
    title = next(filter(None, (post.event.title or post.event.text for post in posts)), "")
    return truncate_text(title, _MAX_TITLE_LENGTH)


def truncate_text(text: str, max_length: int) -> str:
    """Collapse the whitespace of `text` and truncate it to `max_length` with an ellipsis."""
    line = " ".join(text.split())
    return line if len(line) <= max_length else line[: max_length - 1].rstrip() + "…"
