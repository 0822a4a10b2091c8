"""Maintains the window's columns, and selects a post's candidate parents from them."""

from typing import NamedTuple

from models.conversations.dtypes import (
    MAX_CANDIDATES,
    NO_PARTICIPANT,
    WINDOW_SIZE,
    Post,
    Window,
    Workspace,
)
from models.core.records import RecordArray
from models.kernels.bitset import (
    Bitset128,
    clear_lowest_bit,
    find_lowest_bit,
    keep_lowest_bits,
    mask_below,
    mask_equal,
    mask_greater,
)
from models.kernels.decorators import subkernel
from models.kernels.intrinsics import push_front

# `Window.later_post_counts` saturates at this value.
_MAX_LATER_POSTS = 3
# One slot is reserved for starting a conversation, and one for a post outside the window.
_MAX_WINDOW_CANDIDATES = MAX_CANDIDATES - 2
# Candidates selected only for recency must be among this many nearest, which leaves the remaining
# slots to more probable ones.
_RECENT_CANDIDATE_SLOTS = 16
_MIN_CANDIDATE_OVERLAP = 0.45


class WindowMasks(NamedTuple):
    """Sets of window indices, relative to the post that is being linked."""

    # The posts in its thread whose author is not forgotten. The other masks are subsets of this.
    visible: Bitset128
    by_speaker: Bitset128
    to_speaker: Bitset128
    by_addressee: Bitset128
    questions: Bitset128
    latest_per_author: Bitset128


def make_window() -> RecordArray[Window]:
    """Return an array of one `Window` that holds no posts."""
    windows = Window.make_array(1)
    windows["authors"] = windows["addressees"] = NO_PARTICIPANT
    return windows


@subkernel
def compute_window_masks(window: Window, post: Post) -> WindowMasks:
    """Return the masks of `window` for `post`, which is not in it yet."""
    visible = mask_equal(window.thread_hashes, post.thread_hash) - mask_equal(
        window.authors, NO_PARTICIPANT
    )
    return WindowMasks(
        visible,
        visible & mask_equal(window.authors, post.author),
        visible & mask_equal(window.addressees, post.author),
        visible & mask_equal(window.authors, post.addressee),
        visible & mask_equal(window.question_flags, 1),
        visible & mask_equal(window.later_post_counts, 0),
    )


@subkernel
def advance_window(window: Window, post: Post, masks: WindowMasks) -> None:
    """Insert `post` at index 0 of each column of `window`, and drop the oldest post."""
    own_posts = masks.by_speaker
    if post.is_question and len(own_posts & masks.questions):
        window.later_question_counts[find_lowest_bit(own_posts & masks.questions)] = 1
    for later_count in range(1, min(len(own_posts), _MAX_LATER_POSTS) + 1):
        window.later_post_counts[find_lowest_bit(own_posts)] = later_count
        own_posts = clear_lowest_bit(own_posts)
    push_front(window.authors, post.author)
    push_front(window.addressees, post.addressee)
    push_front(window.thread_hashes, post.thread_hash)
    push_front(window.conversations, post.conversation)
    push_front(window.question_flags, post.is_question)
    push_front(window.later_post_counts, 0)
    push_front(window.later_question_counts, 0)
    window.post_count += 1


@subkernel
def select_candidates(window: Window, post: Post, masks: WindowMasks, workspace: Workspace) -> None:
    """Write the candidate parents of `post` into `workspace`, nearest first.

    Reads `workspace.overlaps`. Writes `distances`, `authors`, `conversations` and both candidate
    counts.
    """
    selected = _select_likely_posts(window, post, masks)
    overlapping = masks.visible & mask_greater(workspace.overlaps, _MIN_CANDIDATE_OVERLAP)
    selected |= keep_lowest_bits(2, overlapping - selected)
    if post.addressee == NO_PARTICIPANT:
        recent = _select_recent_posts(window, masks)
        selected |= recent & keep_lowest_bits(_RECENT_CANDIDATE_SLOTS, selected | recent)

    for candidate in range(MAX_CANDIDATES):
        workspace.authors[candidate] = NO_PARTICIPANT
    workspace.conversations[0] = post.sequence_number
    candidate_count = 1 + min(len(selected), _MAX_WINDOW_CANDIDATES)
    workspace.candidate_count = workspace.window_candidate_count = candidate_count
    for candidate in range(1, candidate_count):
        window_index, selected = find_lowest_bit(selected), clear_lowest_bit(selected)
        workspace.distances[candidate] = window_index + 1
        workspace.authors[candidate] = window.authors[window_index]
        workspace.conversations[candidate] = window.conversations[window_index]

    # The addressee's last post, or else the speaker's, is a candidate even outside the window.
    distance = (
        post.addressee_distance if post.addressee_distance > WINDOW_SIZE else post.own_distance
    )
    if distance > WINDOW_SIZE and not post.thread_hash:
        workspace.distances[candidate_count] = distance
        workspace.conversations[candidate_count] = post.sequence_number - distance
        workspace.candidate_count += 1


@subkernel
def _select_likely_posts(window: Window, post: Post, masks: WindowMasks) -> Bitset128:
    """Return the nearest posts, and the latest that involve the speaker or addressees of `post`."""
    likely: Bitset128 = (
        keep_lowest_bits(4, masks.by_addressee)
        | keep_lowest_bits(2, masks.by_speaker)
        | keep_lowest_bits(2, masks.to_speaker)
        | keep_lowest_bits(1, masks.visible & mask_equal(window.authors, post.last_addressee))
        | keep_lowest_bits(1, masks.visible & mask_equal(window.authors, post.second_addressee))
        | masks.visible & mask_below(4 if post.addressee == NO_PARTICIPANT else 1)
    )
    return likely


@subkernel
def _select_recent_posts(window: Window, masks: WindowMasks) -> Bitset128:
    """Return each author's latest post and, where near, their latest question and last 3 posts."""
    last_questions = masks.questions & mask_equal(window.later_question_counts, 0)
    last_posts = masks.visible - mask_equal(window.later_post_counts, _MAX_LATER_POSTS)
    recent: Bitset128 = (
        masks.latest_per_author | last_questions & mask_below(29) | last_posts & mask_below(13)
    )
    return recent
