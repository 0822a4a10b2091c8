"""Runs each post through the compiled stages.

`_analyze_text` runs the stages that read its text: name matching, addressing and text features.
`_link_post` runs those that read the window: candidate selection, pair features, scoring and parent
selection.
"""

import numpy as np

from models.batch import Batch
from models.conversations.addressing import resolve_addressees
from models.conversations.candidates import advance_window, compute_window_masks, select_candidates
from models.conversations.context_features import compute_room_features, compute_speaker_features
from models.conversations.dtypes import (
    JOIN_EVENT,
    LEAVE_EVENT,
    NO_PARTICIPANT,
    NO_REPLY_LINK,
    POST_EVENT,
    RING_SIZE,
    Activations,
    EventMetadata,
    Participant,
    Post,
    PostRing,
    TokenMatch,
    Window,
    Workspace,
)
from models.conversations.embedding_features import compute_embedding_features
from models.conversations.link_features import compute_link_features
from models.conversations.name_matching import NameArrays, NameSlot, insert_names, match_names
from models.conversations.network import encode_post, prefetch_embeddings, score_candidates
from models.conversations.pair_features import compute_pair_features
from models.conversations.parent_selection import accept_reply_link, compute_priors, select_parent
from models.conversations.text_features import compute_text_features, look_up_tokens
from models.conversations.weights import QuantizedNetwork, VocabularyEntry
from models.conversations.word_overlap import advance_word_index, compute_overlaps
from models.core.arrays import Bools, Floats, Ints
from models.core.records import RecordArray
from models.kernels.decorators import kernel, subkernel
from models.kernels.intrinsics import zero_record
from models.text.tokens import TextArrays

# Each event's batch row and participant index, both (event count,) int64; the metadata, ordered by
# row; and the new names.
type EventArrays = tuple[Ints, Ints, RecordArray[EventMetadata], NameArrays]
# Per row of the batch: times (float64), resolutions (uint8), confidences (float64) and counts of
# named users (int32). Then per token: whether it is a name (bool).
type BatchColumns = tuple[Floats, Ints, Floats, Ints, Bools]
# The participants, the name table, a single window, the posts, and the (rows, 2) uint64 word index.
type RoomArrays = tuple[
    RecordArray[Participant], RecordArray[NameSlot], RecordArray[Window], PostRing, Ints
]
# The workspaces; one `Activations`; a match per token of the batch; and each post's distance to its
# parent, (batch rows,) int64, which is 0 if it starts a conversation or has a reply link.
type Buffers = tuple[
    RecordArray[Workspace], RecordArray[Activations], RecordArray[TokenMatch], Ints
]


def allocate_buffers(batch: Batch, workspace_count: int = 1) -> Buffers:
    """Return the `buffers` of `link_posts`, for all rooms of `batch`.

    One workspace is enough, except for training, which reads each post's features from them.
    """
    return (
        Workspace.make_array(workspace_count),
        Activations.make_array(1),
        TokenMatch.make_array(len(batch.is_name)),
        np.empty(len(batch.ids), np.int64),
    )


@kernel
def link_posts(
    events: EventArrays,
    text: TextArrays,
    columns: BatchColumns,
    room: RoomArrays,
    vocabulary: RecordArray[VocabularyEntry],
    networks: RecordArray[QuantizedNetwork],
    buffers: Buffers,
) -> None:
    """Process a chunk of one room's `events`. The tuples' aliases give their shapes.

    `networks` has one element. Updates all of `room`, and writes the last three `columns` for each
    post. In `buffers`, post `i` of the chunk overwrites element `i` of the distances, and post `n`
    of the room overwrites workspace `n`, modulo their count.
    """
    rows, participant_indices, metadata, new_names = events
    workspaces, activations, matches, distances = buffers
    times_s, resolutions_s, confidences, named_counts, is_name = columns
    participants, name_table, windows, posts, _ = room
    window = windows[0]
    post_count = metadata_index = name_count = 0
    for event_index in range(len(rows)):
        participant_index: int = participant_indices[event_index]
        row, participant, kind = rows[event_index], participants[participant_index], POST_EVENT
        has_metadata = metadata_index < len(metadata) and metadata[metadata_index].row == row
        if has_metadata:
            entry = metadata[metadata_index]
            insert_names(name_table, participants, new_names, name_count, entry.name_count)
            kind, name_count, metadata_index = entry.kind, entry.name_count, metadata_index + 1
        participant.last_seen_post_count = window.post_count
        participant.has_left = kind == LEAVE_EVENT
        if kind == JOIN_EVENT:
            participant.just_joined, participant.joined_s = True, times_s[row]
        if kind != POST_EVENT:
            continue

        index = window.post_count % RING_SIZE
        post, workspace = posts[index], workspaces[window.post_count % len(workspaces)]
        zero_record(post)
        zero_record(workspace)
        post.sequence_number, post.author = window.post_count, participant_index
        post.time_s, post.has_seconds = times_s[row], resolutions_s[row] == 1
        post.addressee = post.second_addressee = NO_PARTICIPANT
        if has_metadata:
            _copy_metadata(metadata[metadata_index - 1], post)
        named_count = _analyze_text(text, row, room, index, vocabulary, matches, is_name, workspace)
        named_counts[row] = max(named_counts[row], named_count)
        distances[post_count], confidences[row] = _link_post(
            room, index, vocabulary, networks[0], workspace, activations[0]
        )
        post_count += 1


@subkernel
def _copy_metadata(metadata: EventMetadata, post: Post) -> None:
    """Copy the thread, the reply link and the mentions from `metadata` to `post`."""
    post.thread_hash, post.reply_distance = metadata.thread_hash, metadata.reply_distance
    post.addressee, post.second_addressee = metadata.addressee, metadata.second_addressee
    post.has_mentions = metadata.addressee != NO_PARTICIPANT


@subkernel
def _analyze_text(
    text: TextArrays,
    row: int,
    room: RoomArrays,
    index: int,
    vocabulary: RecordArray[VocabularyEntry],
    matches: RecordArray[TokenMatch],
    is_name: Bools,
    workspace: Workspace,
) -> int:
    """Run the text stages on text `row`, and return the number of participants that it names.

    Writes the post at ring index `index`, `workspace`, and its tokens' `matches` and `is_name`.
    """
    participants, name_table, _, posts, _ = room
    first_tokens, hashes, post = text[3], text[7], posts[index]
    look_up_tokens(hashes, first_tokens[row], first_tokens[row + 1], vocabulary, matches)
    match_names(text, row, name_table, participants[post.author], posts, index, matches)
    named_count = resolve_addressees(
        text, row, matches, participants, posts, index, workspace.post_features, is_name
    )
    compute_text_features(text, row, matches, is_name, vocabulary, post, workspace)
    return named_count


@subkernel
def _link_post(
    room: RoomArrays,
    index: int,
    vocabulary: RecordArray[VocabularyEntry],
    network: QuantizedNetwork,
    workspace: Workspace,
    activations: Activations,
) -> tuple[int, float]:
    """Link the post at ring index `index`, and add it to the window and word index of `room`.

    Return the distance to its parent and the link's probability, or `(0, 1.0)` for a reply link.
    """
    _, _, windows, posts, word_index = room
    window, post = windows[0], posts[index]
    prefetch_embeddings(post, workspace, network)
    masks = compute_window_masks(window, post)
    compute_overlaps(word_index, posts, index, workspace)
    compute_speaker_features(window, posts, index, masks, workspace.post_features)
    compute_room_features(posts, index, masks, workspace.post_features)
    if post.reply_distance == NO_REPLY_LINK:
        select_candidates(window, post, masks, workspace)
    compute_embedding_features(posts, index, vocabulary, workspace)
    encode_post(post, workspace, network, activations)
    if post.reply_distance == NO_REPLY_LINK:
        compute_pair_features(window, posts, index, masks, workspace)
        compute_link_features(window, posts, index, workspace)
        compute_priors(posts, index, workspace)
        score_candidates(posts, index, workspace, network, activations)
        link = select_parent(posts, index, workspace)
    else:
        accept_reply_link(posts, index)
        link = 0, 1.0
    advance_word_index(word_index, posts, index)
    advance_window(window, post, masks)
    return link
