"""Reads the conversation and the explicit tags of each post from a batch's columns."""

from collections.abc import Iterator
from itertools import repeat

from models.batch import Batch
from models.core.arrays import Ints
from models.topics.tags import extract_tags

# A post's (room, conversation id), and its explicit tags. They are None if it has neither explicit
# tags nor a thread.
type PostTags = tuple[tuple[str, str], tuple[str, ...] | None]


def iter_post_tags(batch: Batch, rows: Ints) -> Iterator[PostTags]:
    """Return the tags of the posts at `rows`. A thread counts as a post's conversation."""
    events, conversations, ids = batch.events, batch.conversations, batch.ids
    tagged_rows = [row for row in batch.metadata_rows if events[row].thread or events[row].tags]
    threads, explicit_tags = {}, {}
    for row in {*tagged_rows, *_find_rows_with_hash_sign(batch)}:
        names, thread = extract_tags(events[row]), events[row].thread
        if thread:
            threads[row] = thread
        if names or thread:
            explicit_tags[row] = names
    row_list = rows.tolist()
    rooms = map(batch.room_names.__getitem__, batch.rooms[rows].tolist())
    conversation_ids = [conversations[row] or ids[row] for row in row_list]
    if threads:
        conversation_ids = list(map(threads.get, row_list, conversation_ids, strict=True))
    return zip(
        zip(rooms, conversation_ids, strict=True),
        map(explicit_tags.get, row_list) if explicit_tags else repeat(None),
        strict=False,
    )


def _find_rows_with_hash_sign(batch: Batch) -> list[int]:
    """Return the rows whose text may contain a hashtag. A row may occur more than once."""
    text = batch.text
    if "#" not in text.joined:
        return []
    indices = (text.chars == ord("#")).nonzero()[0]
    rows: list[int] = (text.char_offsets.searchsorted(indices, "right") - 1).tolist()
    return rows
