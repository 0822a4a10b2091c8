"""Pair features from position, turn-taking, addressing and shared words.

"The speaker" wrote `post`, and "the author" wrote the candidate, `earlier`. Features are
computed without branches, which would be mispredicted: `&` replaces `and`, and multiplication by
`to_float` replaces `if`.
"""

import numpy as np

from models.conversations.candidates import WindowMasks
from models.conversations.dtypes import (
    LOG_COUNTS,
    NO_PARTICIPANT,
    WINDOW_SIZE,
    PairFeatures,
    Post,
    PostRing,
    Window,
    Workspace,
    scale_duration,
)
from models.kernels.bitset import (
    Bitset128,
    clear_lowest_bit,
    find_highest_bit,
    find_lowest_bit,
    mask_below,
    mask_equal,
    mask_greater,
    shift_bits_left,
)
from models.kernels.decorators import subkernel
from models.kernels.intrinsics import add_where_equal, to_float

_ONE, _TWO, _MINUTE_S = np.float32(1), np.float32(2), np.float32(60)


@subkernel
def compute_pair_features(
    window: Window, posts: PostRing, index: int, masks: WindowMasks, workspace: Workspace
) -> None:
    """Write this module's fields of `workspace.pair_features` for `posts[index]`."""
    post = posts[index]
    to_others = masks.visible - mask_equal(window.addressees, NO_PARTICIPANT) - masks.to_speaker
    preceding_speaker = shift_bits_left(mask_equal(window.authors, post.author))
    overlapping = masks.visible & mask_greater(workspace.overlaps, 0)
    for _ in range(len(overlapping)):
        window_index, overlapping = find_lowest_bit(overlapping), clear_lowest_bit(overlapping)
        author, overlap = window.authors[window_index], workspace.overlaps[window_index]
        add_where_equal(workspace.author_overlaps, workspace.authors, author, overlap)

    workspace.pair_features[0].is_start = 1
    for candidate in range(1, workspace.window_candidate_count):
        features, distance = workspace.pair_features[candidate], workspace.distances[candidate]
        earlier, since = posts[index - distance], mask_below(distance - 1)
        by_author = masks.visible & mask_equal(window.authors, earlier.author)
        to_author = masks.visible & mask_equal(window.addressees, earlier.author)
        gap_s, authors_since = abs(post.time_s - earlier.time_s), masks.latest_per_author & since
        _write_position_features(features, distance, gap_s, authors_since)
        _write_turn_features(features, posts, index, distance, by_author & since, masks)
        _write_addressing_features(features, post, earlier)
        _write_overlap_features(features, workspace, distance - 1, post, earlier)

        speaker_to_author = to_author & masks.by_speaker
        author_to_speaker = by_author & masks.to_speaker
        others_to_author_since = (to_author & since) - masks.by_speaker
        features.speaker_to_author = _scale_count(speaker_to_author)
        features.speaker_to_author_since = _scale_count(speaker_to_author & since)
        features.author_to_speaker = _scale_count(author_to_speaker)
        features.author_to_speaker_since = _scale_count(author_to_speaker & since)
        features.others_to_author_since = _scale_count(others_to_author_since)
        features.author_to_others_since = _scale_count(by_author & to_others & since)
        features.addressee_to_author = _scale_count(to_author & masks.by_addressee)
        features.author_post_count = _scale_count(by_author)
        turn_count = np.float32(len(by_author & preceding_speaker))
        features.turn_taking_ratio = turn_count / np.float32(len(by_author) + 2)
        overlap = workspace.author_overlaps[candidate]
        features.author_overlap = _TWO * overlap / (_TWO + overlap)
    if workspace.candidate_count > workspace.window_candidate_count:
        features = workspace.pair_features[workspace.window_candidate_count]
        _write_outside_window_features(features, post, masks)


@subkernel
def _scale_count(mask: Bitset128) -> np.float32:
    """Return the number of bits set in `mask`, on the network's log scale."""
    return LOG_COUNTS[len(mask)]


@subkernel
def _write_outside_window_features(features: PairFeatures, post: Post, masks: WindowMasks) -> None:
    """Write the `features` of a candidate that has left the window, from the fields of `post`."""
    if post.addressee_distance > WINDOW_SIZE:
        gap_s, features.addresses_author = post.addressee_gap_s, 1
    else:
        gap_s, features.same_author = post.own_gap_s, 1
        features.repeated_word_ratio = post.repeated_word_ratio
    _write_position_features(features, WINDOW_SIZE, gap_s, masks.latest_per_author)
    features.is_outside_window = features.is_authors_latest = 1


@subkernel
def _write_position_features(
    features: PairFeatures, distance: int, gap_s: float, authors_since: Bitset128
) -> None:
    """Write the `features` for a candidate that is `distance` posts and `gap_s` seconds earlier.

    `authors_since` has one bit for each participant who has posted since the candidate.
    """
    features.distance = LOG_COUNTS[distance]
    features.inverse_distance = _ONE / np.float32(distance)
    features.gap = scale_duration(gap_s)
    features.recency = _compute_recency(gap_s)
    features.authors_since = _scale_count(authors_since)


@subkernel
def _compute_recency(gap_s: float) -> np.float32:
    """Return a weight that is 1 for a `gap_s` of 0, and 0.5 for one minute."""
    return _MINUTE_S / (_MINUTE_S + np.float32(gap_s))


@subkernel
def _write_turn_features(
    features: PairFeatures,
    posts: PostRing,
    index: int,
    distance: int,
    by_author_since: Bitset128,
    masks: WindowMasks,
) -> None:
    """Write the turn-taking `features` of `posts[index]` and the post `distance` before it."""
    post, earlier = posts[index], posts[index - distance]
    by_speaker_since = masks.by_speaker & mask_below(distance - 1)
    same_author = earlier.author == post.author
    features.same_author = to_float(same_author)
    same_prefix = (earlier.name_prefix == post.name_prefix) & (post.name_prefix != 0)
    features.similar_name = to_float(same_prefix & (not same_author))
    is_own_last = distance == post.own_distance
    features.repeated_word_ratio = post.repeated_word_ratio * to_float(is_own_last)
    features.is_authors_latest = to_float(len(by_author_since) == 0)
    features.author_posts_since = _scale_count(by_author_since)
    features.speaker_inactive_since = to_float(len(by_speaker_since) == 0)
    features.speaker_posts_since = _scale_count(by_speaker_since)
    features.author_questions_since = _scale_count(by_author_since & masks.questions)
    resumes_turn = (distance + earlier.own_distance > post.own_distance) & (post.own_distance > 0)
    features.starts_turn = to_float((earlier.own_distance == 0) | resumes_turn)
    next_distance = LOG_COUNTS[distance - 1 - find_highest_bit(by_speaker_since)]
    features.next_speaker_post_distance = next_distance * to_float(len(by_speaker_since) > 0)
    next_gap_s = abs(posts[index - 1 - find_highest_bit(by_author_since)].time_s - earlier.time_s)
    next_recency = _compute_recency(next_gap_s)
    features.next_author_post_recency = next_recency * to_float(len(by_author_since) > 0)


@subkernel
def _write_addressing_features(features: PairFeatures, post: Post, earlier: Post) -> None:
    """Write the `features` that compare the authors and addressees of `post` and `earlier`."""
    has_addressee = post.addressee != NO_PARTICIPANT
    features.addresses_author = to_float(post.addressee == earlier.author)
    features.names_author = to_float(post.second_addressee == earlier.author)
    features.addresses_speaker = to_float(earlier.addressee == post.author)
    features.names_speaker = to_float(earlier.second_addressee == post.author)
    features.addresses_other = to_float(has_addressee & (post.addressee != earlier.author))
    addresses_other = (earlier.addressee != NO_PARTICIPANT) & (earlier.addressee != post.author)
    features.candidate_addresses_other = to_float(addresses_other)
    features.same_addressee = to_float(has_addressee & (post.addressee == earlier.addressee))
    features.author_is_last_addressee = to_float(post.last_addressee == earlier.author)
    features.speaker_was_last_addressee = to_float(earlier.last_addressee == post.author)
    is_same = post.last_addressee == earlier.last_addressee
    features.same_last_addressee = to_float(is_same & (post.last_addressee != NO_PARTICIPANT))


@subkernel
def _write_overlap_features(
    features: PairFeatures, workspace: Workspace, window_index: int, post: Post, earlier: Post
) -> None:
    """Write the `features` of the words that `post` shares with `earlier`, at `window_index`."""
    overlap, smoothing = workspace.overlaps[window_index], np.float32(0.1)
    features.overlap = _TWO * overlap / (_ONE + overlap)
    features.max_shared_weight = workspace.max_shared_weights[window_index]
    features.overlap_ratio = overlap / (post.total_word_weight + smoothing)
    candidate_ratio = overlap / (earlier.total_word_weight + smoothing)
    features.candidate_overlap_ratio = min(candidate_ratio, _ONE)
    is_similar = (post.char_count == earlier.char_count) & (post.stems[0] == earlier.stems[0])
    features.is_repeat = to_float(is_similar & (overlap > 0))
