"""Pair features from the links of earlier posts.

Each link is weighted by its probability, so that one wrong parent does not force further errors.
"""

import numpy as np

from models.conversations.dtypes import (
    LOG_COUNTS,
    MAX_CANDIDATES,
    STORED_LINK_COUNT,
    WINDOW_SIZE,
    PairFeatures,
    Post,
    PostRing,
    Window,
    Workspace,
)
from models.kernels.bitset import (
    find_highest_bit,
    find_lowest_bit,
    mask_below,
    mask_equal,
)
from models.kernels.decorators import subkernel
from models.kernels.intrinsics import add_where_equal, to_float

_MIN_LINK_PROBABILITY = 0.01
_MAX_REPLY_COUNT, _MAX_OWN_REPLY_COUNT = 2.0, 1.0
# A less probable reply to the speaker is not counted for its author.
_MIN_REPLY_PROBABILITY = np.float32(0.05)
_ZERO, _ONE, _TWO = np.float32(0), np.float32(1), np.float32(2)


@subkernel
def compute_link_features(
    window: Window, posts: PostRing, index: int, workspace: Workspace
) -> None:
    """Write the link fields of `workspace.pair_features` for `posts[index]`.

    Reads the `overlap` field, so `compute_pair_features` must run first.
    """
    post = posts[index]
    for candidate in range(1, workspace.window_candidate_count):
        features = workspace.pair_features[candidate]
        _write_candidate_link_features(features, posts, index, workspace.distances[candidate])
        # The candidates are nearest first, so this sum covers only later posts so far.
        features.author_replies_to_speaker_since = workspace.author_replies_to_speaker[candidate]
        probability = features.replies_to_speaker
        reply = probability * to_float(probability > _MIN_REPLY_PROBABILITY)
        author, conversation = workspace.authors[candidate], workspace.conversations[candidate]
        add_where_equal(workspace.author_replies_to_speaker, workspace.authors, author, reply)
        add_where_equal(
            workspace.conversation_overlaps, workspace.conversations, conversation, features.overlap
        )
    _add_speaker_links(posts, index, workspace)
    for candidate in range(1, workspace.window_candidate_count):
        features = workspace.pair_features[candidate]
        features.author_replies_to_speaker = workspace.author_replies_to_speaker[candidate] / _TWO
        features.speaker_replies_to_author = workspace.speaker_replies_to_author[candidate] / _TWO
        features.own_last_replies_to_author = workspace.own_last_replies_to_author[candidate]
    if 0 < post.own_distance <= WINDOW_SIZE:
        own_post = posts[index - post.own_distance]
        for candidate in range(workspace.candidate_count):
            features = workspace.pair_features[candidate]
            features.own_last_start_probability = own_post.start_probability
            features.own_last_reply_count = min(own_post.expected_replies, _MAX_REPLY_COUNT)
    _write_conversation_features(window, post, workspace)


@subkernel
def _write_candidate_link_features(
    features: PairFeatures, posts: PostRing, index: int, distance: int
) -> None:
    """Write the `features` from the links of the post `distance` before `posts[index]`."""
    post, earlier = posts[index], posts[index - distance]
    features.start_probability = earlier.start_probability
    features.conversation_probability = earlier.conversation_probability
    features.reply_count = min(earlier.expected_replies, _MAX_REPLY_COUNT)
    features.author_reply_count = min(earlier.expected_own_replies, _MAX_OWN_REPLY_COUNT)
    max_distance = min(post.sequence_number, WINDOW_SIZE)
    to_speaker = to_addressee = to_own_last = _ZERO
    for link in range(STORED_LINK_COUNT):
        parent_distance = distance + earlier.link_distances[link]
        probability = earlier.link_probabilities[link] * to_float(parent_distance <= max_distance)
        parent_author = posts[index - min(parent_distance, max_distance)].author
        to_speaker += probability * to_float(parent_author == post.author)
        to_addressee += probability * to_float(parent_author == post.addressee)
        to_own_last += probability * to_float(parent_distance == post.own_distance)
    features.replies_to_speaker = to_speaker
    features.replies_to_addressee = to_addressee
    features.replies_to_own_last = to_own_last
    if 0 < post.own_distance <= WINDOW_SIZE:
        own_post = posts[index - post.own_distance]
        features.in_own_last_conversation = _estimate_same_conversation(earlier, own_post)
    if 0 < post.addressee_distance <= WINDOW_SIZE:
        addressee_post = posts[index - post.addressee_distance]
        features.in_addressee_conversation = _estimate_same_conversation(earlier, addressee_post)


@subkernel
def _estimate_same_conversation(left: Post, right: Post) -> np.float32:
    """Return the probability that `left` and `right` are in the same conversation."""
    first, second = right.conversation_probability, right.second_probability
    in_first = first * to_float(left.conversation == right.conversation)
    in_first += second * to_float(left.conversation == right.second_conversation)
    in_second = first * to_float(left.second_conversation == right.conversation)
    in_second += second * to_float(left.second_conversation == right.second_conversation)
    return left.conversation_probability * in_first + left.second_probability * in_second


@subkernel
def _add_speaker_links(posts: PostRing, index: int, workspace: Workspace) -> None:
    """Add the links of the last 5 posts by the author of `posts[index]` to `workspace`."""
    max_distance = min(posts[index].sequence_number, WINDOW_SIZE)
    own_distance, weight = 0, _ONE
    while (
        0 < posts[index - own_distance].own_distance <= max_distance - own_distance and weight > 0.2
    ):
        own_distance += posts[index - own_distance].own_distance
        own_post = posts[index - own_distance]
        for link in range(STORED_LINK_COUNT):
            distance = own_distance + own_post.link_distances[link]
            probability = own_post.link_probabilities[link]
            if distance > max_distance or probability < _MIN_LINK_PROBABILITY:
                break
            parent_author = posts[index - distance].author
            if parent_author >= 0:
                _add_speaker_link(workspace, parent_author, distance, probability, weight)
        weight *= np.float32(0.7)


@subkernel
def _add_speaker_link(
    workspace: Workspace, author: int, distance: int, probability: float, weight: np.float32
) -> None:
    """Add a link from the speaker to the post at `distance` to each candidate by `author`.

    `weight` is 1 for a link from the speaker's previous post, and decays for older posts.
    """
    own_last_probability, authors = probability * to_float(weight == 1), workspace.authors
    add_where_equal(workspace.speaker_replies_to_author, authors, author, weight * probability)
    add_where_equal(workspace.own_last_replies_to_author, authors, author, own_last_probability)
    candidate: int = find_lowest_bit(mask_equal(workspace.distances, distance))
    if candidate < MAX_CANDIDATES:
        features = workspace.pair_features[candidate]
        features.speaker_reply_count += probability
        features.own_last_replies_to_candidate += own_last_probability


@subkernel
def _write_conversation_features(window: Window, post: Post, workspace: Workspace) -> None:
    """Write the features of each candidate's conversation in `window`, relative to `post`."""
    occupied = mask_below(min(post.sequence_number, WINDOW_SIZE))
    by_speaker = mask_equal(window.authors, post.author)
    by_addressee = mask_equal(window.authors, post.addressee)
    for candidate in range(1, workspace.window_candidate_count):
        features = workspace.pair_features[candidate]
        conversation = workspace.conversations[candidate]
        members = occupied & mask_equal(window.conversations, conversation)
        later_members = members & mask_below(workspace.distances[candidate] - 1)
        size = np.float32(len(members))
        features.conversation_posts = LOG_COUNTS[len(members)]
        features.conversation_posts_since = LOG_COUNTS[len(later_members)]
        features.conversation_distance = LOG_COUNTS[find_lowest_bit(members) + 1]
        later_own_count = len(later_members & by_speaker)
        features.speaker_conversation_posts_since = LOG_COUNTS[later_own_count]
        features.speaker_in_conversation = to_float(len(members & by_speaker) > 0)
        features.speaker_post_ratio = np.float32(len(members & by_speaker)) / size
        features.addressee_post_ratio = np.float32(len(members & by_addressee)) / size
        first_author = window.authors[find_highest_bit(members)]
        features.started_by_speaker = to_float(first_author == post.author)
        features.started_by_author = to_float(first_author == workspace.authors[candidate])
        overlap = workspace.conversation_overlaps[candidate]
        features.conversation_overlap = _TWO * overlap / (_TWO + overlap)
