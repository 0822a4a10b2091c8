"""The record types and constants that the stages of `pipeline` share.

"The speaker" wrote the post that is being linked, and "the author" wrote a candidate parent. A
participant is identified by their index in the room's `ParticipantTable`. A distance is a number of
posts back to an earlier post, or 0 for none. A window index is a distance minus 1.

The fields of `PostFeatures` and `PairFeatures` are the network's inputs, so adding, removing or
reordering them requires new weights.
"""

from typing import cast

import numpy as np

from models.core.records import Record, RecordArray, TypedArray, field
from models.kernels.decorators import subkernel

WINDOW_SIZE = 128
# The ring buffer holds the window and the post that is being linked.
RING_SIZE = WINDOW_SIZE + 1
MAX_CANDIDATES = 24
MAX_WORDS = 24
STORED_LINK_COUNT = 3
WORD_VECTOR_SIZE = 32
POST_UNITS = 48
# LLVM keeps a vector in SIMD registers only if its lane count is a power of two.
PADDED_POST_UNITS = 64
HIDDEN_UNITS = 64
SECOND_LAYER_UNITS = 32

NO_PARTICIPANT = -1
# Sentinel values of `Post.reply_distance`.
NO_REPLY_LINK, OUTSIDE_WINDOW = 0, WINDOW_SIZE + 1
# Values of `EventMetadata.kind`.
POST_EVENT, JOIN_EVENT, LEAVE_EVENT, RENAME_EVENT = range(4)


def _tabulate_log_scale(values: np.ndarray) -> TypedArray[np.float32]:
    """Return `log(1 + values) / 3` as float32: the scale of counts and times in the network."""
    return cast("TypedArray[np.float32]", (np.log1p(values) / 3).astype(np.float32))


LOG_COUNTS = _tabulate_log_scale(np.arange(2 * WINDOW_SIZE))
_LOG_MINUTES = _tabulate_log_scale(np.arange(4096) / 60)


@subkernel
def scale_duration(duration_s: float) -> np.float32:
    """Return `log(1 + minutes) / 3` for `duration_s`, accurate to a second and capped at a day."""
    if duration_s < len(_LOG_MINUTES) - 1:
        return _LOG_MINUTES[int(duration_s + 0.5)]
    return np.float32(np.log(np.float32(1 + min(duration_s, 86_400) / 60)) / 3)


class EventMetadata(Record):
    """Details of an event. A plain post by a known participant has no such record."""

    row = field(np.int64)  # in the batch
    kind = field(np.int64)
    name_count = field(np.int64)  # new names in the chunk, up to and including this event's
    # Copied to the fields of `Post` with the same names.
    thread_hash = field(np.int64)
    reply_distance = field(np.int64)
    addressee = field(np.int64)
    second_addressee = field(np.int64)


class Participant(Record, align=True):
    """The numeric state of one user in one room."""

    # The hash and the sketch of the displayed name, from `name_matching`.
    name_hash = field(np.int64, stored_name="name_key")
    name_prefix = field(np.int64, stored_name="name_head")
    name_bigrams = field(np.int64, stored_name="name_pairs")
    post_count = field(np.int64, stored_name="posts")
    last_post_number = field(np.int64, stored_name="last_post")
    last_post_s = field(np.float64)
    last_word_bits = field(np.int64, stored_name="last_words")  # a bit per word of the last post
    # The room's post count at the participant's last event, and after the last post naming them.
    last_seen_post_count = field(np.int64, stored_name="seen_post")
    last_named_post_count = field(np.int64, stored_name="named_in")
    # A decaying count of the times that the name was used like an ordinary word.
    word_use_count = field(np.int64, stored_name="word_uses")
    joined_s = field(np.float64)
    just_joined = field(np.bool_)
    has_left = field(np.bool_, stored_name="left")
    last_addressee = field(np.int32, stored_name="partner")
    addressing_rate = field(np.float32)


class TokenMatch(Record):
    """The results of looking up one token among the names and in the vocabulary."""

    # The name that starts at the token: its end offset in the text, and its owner.
    name_end = field(np.int64)
    participant = field(np.int32)
    similarity = field(np.float32)  # 1 for an exact match
    vocabulary_slot = field(np.int32)  # an empty slot for an unknown word
    rarity = field(np.float32)


# For kernels, which cannot read a class attribute.
TOKEN_MATCH_DTYPE = TokenMatch.dtype


class Post(Record, align=True):
    """The state kept for a post while it is in the window."""

    sequence_number = field(np.int64, stored_name="number")  # in its room, from 0
    time_s = field(np.float64)
    has_seconds = field(np.bool_)
    author = field(np.int32)  # NO_PARTICIPANT once forgotten

    # From the platform's metadata.
    thread_hash = field(np.int32, stored_name="thread")  # 0 outside threads
    reply_distance = field(np.int32, stored_name="stated_back")
    has_mentions = field(np.bool_, stored_name="mentions")

    # From `name_matching` and `addressing`.
    name_prefix = field(np.int64, stored_name="name_head")
    name_bigrams = field(np.int64, stored_name="name_pairs")
    addressee = field(np.int32)
    second_addressee = field(np.int32, stored_name="also_named")
    last_addressee = field(np.int32, stored_name="partner")  # of this post or an earlier own one
    # The distances and time gaps to the latest posts by the author and by the addressee.
    own_distance = field(np.int32, stored_name="own_back")
    addressee_distance = field(np.int32, stored_name="addressee_back")
    addressee_gap_s = field(np.float32)
    own_gap_s = field(np.float32)
    # The fraction of its words that are also in the author's previous post.
    repeated_word_ratio = field(np.float32, stored_name="repeated_share")
    addressing_rate = field(np.float32)

    # From `text_features`.
    char_count = field(np.int32, stored_name="length")
    is_question = field(np.bool_)
    is_command = field(np.bool_)
    word_count = field(np.int32)
    stems = field(np.int32, MAX_WORDS)

    # From `word_overlap`.
    total_word_weight = field(np.float32, stored_name="rarity")

    # From `embedding_features`: vectors with a norm of up to 127.
    text_vector = field(np.int8, WORD_VECTOR_SIZE, stored_name="subject")
    context_vector = field(np.int8, WORD_VECTOR_SIZE, stored_name="context")

    # From `parent_selection`: the chosen conversation, and the most probable other one.
    conversation = field(np.int32)
    conversation_probability = field(np.float32, stored_name="share")
    second_conversation = field(np.int32, stored_name="rival")
    second_probability = field(np.float32, stored_name="rival_share")
    start_probability = field(np.float32)
    expected_replies = field(np.float32, stored_name="replies")  # by other participants
    expected_own_replies = field(np.float32, stored_name="own_replies")
    link_distances = field(np.int32, STORED_LINK_COUNT, stored_name="link_backs")
    link_probabilities = field(np.float32, STORED_LINK_COUNT)

    # From `network`. Fixed point halves its size.
    parent_encoding = field(np.int16, HIDDEN_UNITS, stored_name="as_parent")


# A ring buffer of up to RING_SIZE posts, indexed by `sequence_number % RING_SIZE`. Negative indices
# wrap around, so `posts[index - distance]` is the post `distance` before the one at `index`.
type PostRing = RecordArray[Post]


class Window(Record):
    """The searchable fields of the latest posts, as columns with the newest post first."""

    authors = field(np.int16, WINDOW_SIZE)  # NO_PARTICIPANT where there is no post yet
    addressees = field(np.int16, WINDOW_SIZE)
    thread_hashes = field(np.int32, WINDOW_SIZE, stored_name="threads")
    conversations = field(np.int32, WINDOW_SIZE)
    question_flags = field(np.int8, WINDOW_SIZE, stored_name="are_questions")
    # Saturating counts of the later posts and questions by the same author in the same thread.
    later_post_counts = field(np.int8, WINDOW_SIZE, stored_name="later_posts")
    later_question_counts = field(np.int8, WINDOW_SIZE, stored_name="later_questions")
    post_count = field(np.int64, stored_name="count")  # of the room's whole history


class PostFeatures(Record):
    """The network's inputs for one post. Counts and times are on a log scale."""

    # From `addressing`.
    has_addressee = field(np.float32)
    marked_address = field(np.float32)
    leading_address = field(np.float32)
    fuzzy_address = field(np.float32)
    has_second_addressee = field(np.float32)
    addresses_unknown_name = field(np.float32)
    addressee_inactive = field(np.float32)
    same_addressee = field(np.float32)
    addressing_rate = field(np.float32)
    speaker_addressing_rate = field(np.float32)
    is_first_post = field(np.float32)
    speaker_post_count = field(np.float32)
    own_gap = field(np.float32)
    own_distance = field(np.float32)
    just_joined = field(np.float32)
    join_gap = field(np.float32)
    addressee_has_left = field(np.float32)

    # From `text_features`.
    has_no_text = field(np.float32)
    char_count = field(np.float32)
    word_count = field(np.float32)
    has_no_words = field(np.float32)
    is_question = field(np.float32)
    ends_with_question_mark = field(np.float32)
    ends_with_exclamation_mark = field(np.float32)
    ends_with_period = field(np.float32)
    ends_with_continuation = field(np.float32)
    is_correction = field(np.float32)
    starts_with_symbol = field(np.float32)
    is_command = field(np.float32)
    has_url = field(np.float32)
    has_emoticon = field(np.float32)
    technical_char_count = field(np.float32)
    digit_count = field(np.float32)
    has_quotes = field(np.float32)
    unknown_word_ratio = field(np.float32)

    # From `context_features`.
    follows_command = field(np.float32)
    speaker_command_reply_ratio = field(np.float32)
    speaker_question_ratio = field(np.float32)
    speaker_recent_post_count = field(np.float32)
    speaker_addressee_changes = field(np.float32)
    speaker_addressed_count = field(np.float32)
    addressed_since_own_post = field(np.float32)
    room_gap = field(np.float32)
    room_recent_duration = field(np.float32)
    room_author_count = field(np.float32)
    room_new_author_ratio = field(np.float32)
    room_question_ratio = field(np.float32)
    room_mean_char_count = field(np.float32)

    # From `word_overlap`.
    total_word_weight = field(np.float32)
    new_word_ratio = field(np.float32)


class PairFeatures(Record):
    """The network's inputs for a post and one of its candidate parents.

    "Since" restricts a count to the posts after the candidate. "Own last" is the speaker's
    previous post.
    """

    # From `pair_features`: position and turn-taking.
    is_start = field(np.float32)
    is_outside_window = field(np.float32)
    distance = field(np.float32)
    inverse_distance = field(np.float32)
    gap = field(np.float32)
    recency = field(np.float32)
    authors_since = field(np.float32)
    same_author = field(np.float32)
    similar_name = field(np.float32)
    is_authors_latest = field(np.float32)
    author_posts_since = field(np.float32)
    speaker_posts_since = field(np.float32)
    speaker_inactive_since = field(np.float32)
    starts_turn = field(np.float32)
    next_speaker_post_distance = field(np.float32)
    next_author_post_recency = field(np.float32)
    author_questions_since = field(np.float32)

    # From `pair_features`: addressing.
    addresses_author = field(np.float32)
    names_author = field(np.float32)
    addresses_other = field(np.float32)
    addresses_speaker = field(np.float32)
    names_speaker = field(np.float32)
    candidate_addresses_other = field(np.float32)
    same_addressee = field(np.float32)
    author_is_last_addressee = field(np.float32)
    speaker_was_last_addressee = field(np.float32)
    same_last_addressee = field(np.float32)
    speaker_to_author = field(np.float32)
    author_to_speaker = field(np.float32)
    speaker_to_author_since = field(np.float32)
    author_to_speaker_since = field(np.float32)
    others_to_author_since = field(np.float32)
    author_to_others_since = field(np.float32)
    addressee_to_author = field(np.float32)
    turn_taking_ratio = field(np.float32)

    # From `pair_features`: shared words.
    overlap = field(np.float32)
    overlap_ratio = field(np.float32)
    candidate_overlap_ratio = field(np.float32)
    max_shared_weight = field(np.float32)
    author_overlap = field(np.float32)
    author_post_count = field(np.float32)
    is_repeat = field(np.float32)
    repeated_word_ratio = field(np.float32)

    # From `embedding_features`: a vector of the post, then a vector of the candidate.
    text_similarity = field(np.float32)
    text_context_similarity = field(np.float32)
    context_text_similarity = field(np.float32)
    context_similarity = field(np.float32)

    # From `link_features`.
    start_probability = field(np.float32)
    reply_count = field(np.float32)
    speaker_reply_count = field(np.float32)
    author_reply_count = field(np.float32)
    replies_to_speaker = field(np.float32)
    replies_to_own_last = field(np.float32)
    own_last_replies_to_candidate = field(np.float32)
    own_last_replies_to_author = field(np.float32)
    replies_to_addressee = field(np.float32)
    speaker_replies_to_author = field(np.float32)
    in_own_last_conversation = field(np.float32)
    in_addressee_conversation = field(np.float32)
    own_last_start_probability = field(np.float32)
    own_last_reply_count = field(np.float32)
    conversation_probability = field(np.float32)
    conversation_posts = field(np.float32)
    conversation_posts_since = field(np.float32)
    conversation_distance = field(np.float32)
    speaker_post_ratio = field(np.float32)
    addressee_post_ratio = field(np.float32)
    conversation_overlap = field(np.float32)
    started_by_speaker = field(np.float32)
    started_by_author = field(np.float32)
    speaker_conversation_posts_since = field(np.float32)
    speaker_in_conversation = field(np.float32)
    author_replies_to_speaker = field(np.float32)
    author_replies_to_speaker_since = field(np.float32)


POST_FEATURE_COUNT = len(PostFeatures.dtype.names or ())
PAIR_FEATURE_COUNT = len(PairFeatures.dtype.names or ())


class Workspace(Record):
    """The intermediate results for the post that is being linked."""

    # Per candidate. Candidate 0 is the post itself, and means that it starts a conversation.
    pair_features = field(PairFeatures, MAX_CANDIDATES)
    distances = field(np.int32, MAX_CANDIDATES)
    authors = field(np.int32, MAX_CANDIDATES)  # NO_PARTICIPANT outside the window
    conversations = field(np.int32, MAX_CANDIDATES)
    priors = field(np.float32, MAX_CANDIDATES)
    probabilities = field(np.float32, MAX_CANDIDATES)
    # The sum of `probabilities` over the candidates in the same conversation.
    conversation_probabilities = field(np.float32, MAX_CANDIDATES)
    # Sums over the candidate's conversation or author, from which pair features are derived.
    conversation_overlaps = field(np.float32, MAX_CANDIDATES)
    author_overlaps = field(np.float32, MAX_CANDIDATES)
    author_replies_to_speaker = field(np.float32, MAX_CANDIDATES)
    speaker_replies_to_author = field(np.float32, MAX_CANDIDATES)
    own_last_replies_to_author = field(np.float32, MAX_CANDIDATES)

    # Per word.
    embedding_rows = field(np.int32, MAX_WORDS)
    vocabulary_slots = field(np.int32, MAX_WORDS)
    rarities = field(np.float32, MAX_WORDS)

    # Per window index: the sum and the maximum of the weights of shared words.
    overlaps = field(np.float32, WINDOW_SIZE)
    max_shared_weights = field(np.float32, WINDOW_SIZE)
    # The window indices of the posts that contain the word being weighted.
    matching_indices = field(np.int32, MAX_WORDS)

    post_features = field(PostFeatures)
    word_count = field(np.int32)
    candidate_count = field(np.int32)
    # Candidate 0 and the candidates in the window. At most one from outside it follows them.
    window_candidate_count = field(np.int32)


class Activations(Record):
    """Buffers for the outputs of the network's layers."""

    hidden_layer = field(np.float32, (MAX_CANDIDATES, HIDDEN_UNITS))
    post_layer = field(np.float32, PADDED_POST_UNITS)
    reply_encoding = field(np.float32, HIDDEN_UNITS)
    max_pooled = field(np.float32, HIDDEN_UNITS)  # `hidden_layer`, over the candidates
