"""Factories of forum histories, for the interest group and prediction models."""

import numpy as np

from models.core.durations import DAY_S
from models.timelines.history import CommunityHistory, HistoryNames
from simulator.forum import ForumParameters, generate_events


def make_history(posts):
    """Build a `History` from `posts`, which are (day, user, room, topic or None) tuples."""
    days, *columns = zip(*sorted(posts, key=lambda post: post[0]), strict=True)
    names_by_column = [sorted(set(column) - {None}) for column in columns]
    encoded_columns = []
    for names, column in zip(names_by_column, columns, strict=True):
        indices = {None: -1} | {name: index for index, name in enumerate(names)}
        encoded_columns.append(np.array([indices[name] for name in column]))
    return CommunityHistory(
        HistoryNames(*names_by_column), np.array(days, float) * DAY_S, *encoded_columns
    )


def simulate_forum_posts(**parameters):
    """Simulate a forum with `parameters`.

    Return its posts in the format of `make_history`, and each user's ground-truth group.
    """
    stream = generate_events(ForumParameters(**parameters))
    labelled_posts = [(event, truth) for event, truth in stream if event.kind == "post"]
    posts = [
        (post.ts.timestamp() / DAY_S, post.user, post.room, post.title)
        for post, _ in labelled_posts
    ]
    return posts, {post.user: truth.group for post, truth in labelled_posts}


# The dimensions of the data in Li, Zhang and Zhou (2008), who keep users with at least 50 posts.
PAPER_USER_COUNT = 1_109
_PAPER_TOPIC_COUNT = 4_512
_DAY_COUNT = 1_066
_BOARD_COUNT = 17
_MIN_POSTS_PER_USER = 50


def generate_board_history(user_count: int, seed: int = 0) -> CommunityHistory:
    """Generate a bulletin board's history, fast enough for millions of posts.

    Post counts per user are log-normal, with a mean of about 150. Each user is active during one
    interval, prefers a few boards and posts in bursts. The number of topics is proportional to
    `user_count`. A topic belongs to one board and is active for a few days.
    """
    rng = np.random.default_rng(seed)
    board_weights = 1 / np.arange(1, _BOARD_COUNT + 1)
    board_weights /= board_weights.sum()
    post_counts = _MIN_POSTS_PER_USER + rng.lognormal(4.0, 1.1, user_count).astype(int)
    days_by_user, boards_by_user = zip(
        *(_sample_user_posts(count, board_weights, rng) for count in post_counts), strict=True
    )
    days, boards = np.concatenate(days_by_user), np.concatenate(boards_by_user)
    topic_count = max(_BOARD_COUNT, round(user_count * _PAPER_TOPIC_COUNT / PAPER_USER_COUNT))
    topics = _assign_topics(days, boards, topic_count, board_weights, rng)
    names = HistoryNames(
        [f"user{index:06}" for index in range(user_count)],
        [f"board{index:02}" for index in range(_BOARD_COUNT)],
        [f"topic{index:06}" for index in range(topic_count)],
    )
    authors = np.repeat(np.arange(user_count, dtype=np.int32), post_counts)
    return CommunityHistory(names, days * DAY_S, authors, boards, topics)[np.argsort(days)]


def _sample_user_posts(post_count, board_weights, rng):
    """Return the times in days and the board indices of one user's `post_count` posts."""
    active_days = rng.uniform(0.2, 1) * _DAY_COUNT
    first_day = np.clip(
        rng.uniform(-0.2 * _DAY_COUNT, 1.2 * _DAY_COUNT - active_days), 0, _DAY_COUNT - active_days
    )
    session_days = rng.uniform(first_day, first_day + active_days, post_count // 2)
    days = (rng.choice(session_days, post_count) + rng.exponential(0.3, post_count)) % _DAY_COUNT
    board_probabilities = rng.dirichlet(3 * board_weights)
    return days, rng.choice(_BOARD_COUNT, post_count, p=board_probabilities).astype(np.int32)


def _assign_topics(days, boards, topic_count, board_weights, rng):
    """Return each post's topic index: a recent topic of its board, with log-normal weights."""
    topic_boards = np.concatenate(
        (
            np.arange(_BOARD_COUNT),
            rng.choice(_BOARD_COUNT, topic_count - _BOARD_COUNT, p=board_weights),
        )
    )
    topics = np.zeros(len(days), np.int32)
    for board in range(_BOARD_COUNT):
        board_topics, rows = np.flatnonzero(topic_boards == board), np.flatnonzero(boards == board)
        cumulative_weights = np.cumsum(rng.lognormal(0, 0.7, len(board_topics)))
        creation_days = (days[rows] - rng.exponential(4, len(rows))) % _DAY_COUNT
        positions = creation_days / _DAY_COUNT * cumulative_weights[-1]
        topics[rows] = board_topics[np.searchsorted(cumulative_weights, positions)]
    return topics
