"""Computes the candidates' priors, selects a post's parent, and stores the link probabilities.

The priors cover what the training logs lack: timestamps with seconds, high post rates, threads and
mentions. Each prior is added to the log odds that the network gives a candidate.
"""

import numpy as np

from models.conversations.dtypes import STORED_LINK_COUNT, WINDOW_SIZE, Post, PostRing, Workspace
from models.kernels.bitset import find_max_index
from models.kernels.decorators import subkernel
from models.kernels.intrinsics import add_where_equal, to_float
from models.kernels.simd import load_vector, store_vector

_READING_TIME_S, _TYPED_CHARS_PER_S, _MAX_TYPED_CHARS = 2, 20, 160
# If the window fills in less time than this, users cannot read every post.
_HIGH_RATE_WINDOW_S = 180
_DECISIVE_LOG_ODDS = 100
# A mention of a user who has been inactive for longer may also start a conversation.
_MENTION_TIMEOUT_S = 3600
# A wrong start splits a conversation in two, which costs more than one wrong link within it.
_START_DISCOUNT = np.float32(0.6)


@subkernel
def compute_priors(posts: PostRing, index: int, workspace: Workspace) -> None:
    """Write `workspace.priors` for the candidates of `posts[index]`, from its pair features."""
    post = posts[index]
    post_rate_prior = _compute_post_rate_prior(posts, index)
    if post.thread_hash and workspace.candidate_count > 1:
        workspace.priors[0] = -_DECISIVE_LOG_ODDS
    mentions_active_user = post.has_mentions and post.addressee_gap_s < _MENTION_TIMEOUT_S
    for candidate in range(1, workspace.candidate_count):
        features = workspace.pair_features[candidate]
        addressing_count = (
            features.addresses_author
            + features.addresses_speaker
            + features.author_is_last_addressee
        )
        prior = post_rate_prior * to_float(addressing_count == 0)
        if post.has_seconds and candidate < workspace.window_candidate_count:
            prior += _compute_typing_prior(post, posts[index - workspace.distances[candidate]])
        if mentions_active_user and (features.addresses_author or features.names_author):
            prior += _DECISIVE_LOG_ODDS
        workspace.priors[candidate] = prior * (1 - features.same_author)


@subkernel
def _compute_typing_prior(post: Post, earlier: Post) -> float:
    """Return negative log odds if `post` follows `earlier` too soon to have been typed, else 0.

    A reply to a command is exempt, since a bot writes it.
    """
    gap_s = abs(post.time_s - earlier.time_s) + 0.5
    required_s = _READING_TIME_S + min(post.char_count, _MAX_TYPED_CHARS) / _TYPED_CHARS_PER_S
    if gap_s >= required_s or earlier.is_command:
        return 0.0
    return float(2 * np.log(np.float32(gap_s / required_s)))


@subkernel
def _compute_post_rate_prior(posts: PostRing, index: int) -> float:
    """Return negative log odds if the window before `posts[index]` filled very quickly, else 0.

    At such a rate, similar posts are reactions to the same event and not replies to each other.
    """
    post = posts[index]
    if post.sequence_number < WINDOW_SIZE:
        return 0.0
    span_s = abs(post.time_s - posts[index - WINDOW_SIZE].time_s) + (1 if post.has_seconds else 60)
    return float(2 * np.log(span_s / _HIGH_RATE_WINDOW_S)) if span_s < _HIGH_RATE_WINDOW_S else 0.0


@subkernel
def select_parent(posts: PostRing, index: int, workspace: Workspace) -> tuple[int, float]:
    """Return the distance to the parent of `posts[index]`, and its probability to 3 decimals.

    Writes the post's conversation and link fields, adds to the expected replies of its possible
    parents, and overwrites `workspace.conversation_probabilities`.
    """
    for candidate in range(workspace.candidate_count):
        add_where_equal(
            workspace.conversation_probabilities,
            workspace.conversations,
            workspace.conversations[candidate],
            workspace.probabilities[candidate],
        )
    selected = _select_candidate(posts[index], workspace)
    confidence = np.rint(workspace.probabilities[selected] * 1e3) / 1e3
    _store_top_links(posts[index], workspace)
    _update_expected_replies(posts, index)
    return workspace.distances[selected], confidence


@subkernel
def accept_reply_link(posts: PostRing, index: int) -> None:
    """Link `posts[index]` with probability 1 to the post at its `reply_distance`."""
    post = posts[index]
    is_in_window = post.reply_distance <= WINDOW_SIZE
    post.conversation = (
        posts[index - post.reply_distance].conversation if is_in_window else post.sequence_number
    )
    post.conversation_probability = post.link_probabilities[0] = 1
    post.link_distances[0] = post.reply_distance
    _update_expected_replies(posts, index)


@subkernel
def _select_candidate(post: Post, workspace: Workspace) -> int:
    """Return the most probable candidate in the most probable conversation.

    Writes that conversation and the most probable other one into `post`.
    """
    probabilities, conversations = workspace.probabilities, workspace.conversations
    totals = workspace.conversation_probabilities
    selected = 0
    best_total: float | np.float32 = totals[0] * _START_DISCOUNT
    for candidate in range(1, workspace.candidate_count):
        if (
            probabilities[candidate] > probabilities[selected]
            if conversations[candidate] == conversations[selected]
            else totals[candidate] > best_total
        ):
            selected, best_total = candidate, totals[candidate]
    post.conversation, post.conversation_probability = conversations[selected], totals[selected]
    for candidate in range(workspace.candidate_count):
        conversation = conversations[candidate]
        if conversation != post.conversation and totals[candidate] > post.second_probability:
            post.second_conversation, post.second_probability = conversation, totals[candidate]
    return selected


@subkernel
def _store_top_links(post: Post, workspace: Workspace) -> None:
    """Write the start probability and the most probable links into `post`.

    Overwrites `workspace.conversation_probabilities`, which is reused as a scratch buffer.
    """
    remaining = workspace.conversation_probabilities
    store_vector(remaining, load_vector(workspace.probabilities))
    post.start_probability, remaining[0] = remaining[0], 0
    for link in range(STORED_LINK_COUNT):
        candidate: int = find_max_index(remaining)
        post.link_distances[link] = workspace.distances[candidate]
        post.link_probabilities[link] = remaining[candidate]
        remaining[candidate] = 0


@subkernel
def _update_expected_replies(posts: PostRing, index: int) -> None:
    """Add each link probability of `posts[index]` to the expected replies of the link's target."""
    post = posts[index]
    for link in range(STORED_LINK_COUNT):
        if post.link_distances[link] <= WINDOW_SIZE:
            parent = posts[index - post.link_distances[link]]
            same_author = parent.author == post.author
            parent.expected_own_replies += post.link_probabilities[link] * to_float(same_author)
            parent.expected_replies += post.link_probabilities[link] * to_float(not same_author)
