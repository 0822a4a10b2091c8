"""Post features from the recent activity of the speaker and of the room."""

from models.conversations.candidates import WindowMasks
from models.conversations.dtypes import (
    LOG_COUNTS,
    WINDOW_SIZE,
    PostFeatures,
    PostRing,
    Window,
    scale_duration,
)
from models.kernels.bitset import mask_below, mask_equal
from models.kernels.decorators import subkernel

# The room's features are averaged over this many posts.
_ROOM_SAMPLE_SIZE = 20


@subkernel
def compute_speaker_features(
    window: Window, posts: PostRing, index: int, masks: WindowMasks, features: PostFeatures
) -> None:
    """Write the `features` that summarise the recent posts by the author of `posts[index]`.

    They distinguish users who ask questions, users who answer them, and bots.
    """
    post, recent_count = posts[index], len(masks.by_speaker)
    features.speaker_recent_post_count = LOG_COUNTS[recent_count]
    features.speaker_question_ratio = len(masks.by_speaker & masks.questions) / (recent_count + 1)
    features.speaker_addressed_count = LOG_COUNTS[len(masks.to_speaker - masks.by_speaker)]
    since_own_post = mask_below(max(min(post.own_distance, WINDOW_SIZE) - 1, 0))
    to_speaker = mask_equal(window.addressees, post.author)
    features.addressed_since_own_post = len(to_speaker & since_own_post) > 0

    oldest_index = index - min(post.sequence_number, WINDOW_SIZE) + 1
    own_index, own_post_count, command_reply_count, addressee_changes = index, 0, 0, 0
    while 0 < posts[own_index].own_distance <= own_index - oldest_index:
        previous_index = own_index - posts[own_index].own_distance
        addressee_changes += posts[previous_index].last_addressee != posts[own_index].last_addressee
        command_reply_count += posts[previous_index - 1].is_command
        own_index, own_post_count = previous_index, own_post_count + 1
    features.speaker_command_reply_ratio = command_reply_count / (own_post_count + 0.5)
    features.speaker_addressee_changes = LOG_COUNTS[addressee_changes]


@subkernel
def compute_room_features(
    posts: PostRing, index: int, masks: WindowMasks, features: PostFeatures
) -> None:
    """Write the `features` that summarise the room's posts before `posts[index]`."""
    features.room_author_count = LOG_COUNTS[min(len(masks.latest_per_author), 50)]
    time_s, sample_size = posts[index].time_s, min(posts[index].sequence_number, _ROOM_SAMPLE_SIZE)
    if not sample_size:
        return
    new_author_count = question_count = char_count = 0
    for earlier_index in range(index - sample_size, index):
        earlier = posts[earlier_index]
        new_author_count += (earlier.own_distance == 0) | (earlier.own_distance > 4 * WINDOW_SIZE)
        question_count += earlier.is_question
        char_count += min(earlier.char_count, 300)
    features.room_new_author_ratio = 2 * new_author_count / sample_size
    features.room_question_ratio = 2 * question_count / sample_size
    features.room_mean_char_count = char_count / sample_size / 100
    features.follows_command = posts[index - 1].is_command
    features.room_gap = scale_duration(abs(time_s - posts[index - 1].time_s))
    duration_s = abs(time_s - posts[index - sample_size].time_s)
    features.room_recent_duration = scale_duration(duration_s * _ROOM_SAMPLE_SIZE / sample_size)
