"""Converts stored posts to bags of word ids, for batch analyses of a whole community."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from models.core.arrays import Bools, Ints
from models.core.events import Event
from models.text.content_words import create_language_counts, extract_content_words
from models.text.tokens import tokenise
from models.text.vocabulary import Vocabulary

_TEXTS_PER_CHUNK = 4096
# A username is also an ordinary word if it occurs in more posts than this per post of that user.
_MAX_MENTIONS_PER_POST = 3


class BagsOfWords(NamedTuple):
    """A sparse text-word matrix: text `rows[i]` contains `spellings[word_ids[i]]`. Rows ascend."""

    rows: Ints
    word_ids: Ints
    spellings: list[str]

    def select_words(self, word_mask: Bools) -> BagsOfWords:
        """Return the bags restricted to the word ids where `word_mask` is true, renumbered."""
        entry_mask = word_mask[self.word_ids]
        new_ids = np.cumsum(word_mask) - 1
        spellings = [self.spellings[word_id] for word_id in np.flatnonzero(word_mask).tolist()]
        return BagsOfWords(self.rows[entry_mask], new_ids[self.word_ids[entry_mask]], spellings)


def build_text_bags(texts: Sequence[str]) -> BagsOfWords:
    """Return the distinct content words of each of `texts`."""
    vocabulary, language_counts = Vocabulary(np.empty(0, np.int64)), create_language_counts()
    row_chunks: list[Ints] = [np.empty(0, np.int64)]
    word_id_chunks: list[Ints] = [np.empty(0, np.int32)]
    spellings: list[str] = []
    for start in range(0, len(texts), _TEXTS_PER_CHUNK):
        chunk = texts[start : start + _TEXTS_PER_CHUNK]
        text = tokenise(chunk)
        is_name = np.zeros(len(text.hashes), np.bool_)
        words = extract_content_words(text, np.arange(len(chunk)), is_name, language_counts)
        word_ids, new_indices = vocabulary.add(words.hashes)
        row_chunks.append(words.get_word_rows() + start)
        word_id_chunks.append(word_ids)
        spellings += words.get_spellings(new_indices)
    return BagsOfWords(np.concatenate(row_chunks), np.concatenate(word_id_chunks), spellings)


def build_post_bags(events: Sequence[Event], min_posts: int = 2) -> BagsOfWords:
    """Return the content words of `events`, except usernames and words in under `min_posts`."""
    bags = build_text_bags(list(iter_titled_texts(events)))
    post_counts = np.bincount(bags.word_ids, minlength=len(bags.spellings))
    posts_by_name = Counter(event.user.lower() for event in events)
    posts_by_name += Counter(event.name.lower() for event in events if event.name)
    # Also count each name without its affixes: "wren" addresses both wren_ and wren42.
    for name, count in list(posts_by_name.items()):
        if (stripped_name := name.strip("_-|^`[]0123456789")) != name:
            posts_by_name[stripped_name] += count
    authored_counts = np.array([posts_by_name[word] for word in bags.spellings], np.int64)
    is_ordinary_word = post_counts > _MAX_MENTIONS_PER_POST * authored_counts
    return bags.select_words((post_counts >= min_posts) & is_ordinary_word)


def iter_titled_texts(events: Sequence[Event]) -> Iterator[str]:
    """Yield the text of each of `events`, with the title prepended once per thread.

    Every post of a thread carries the title, which would otherwise be counted for each.
    """
    seen_threads = set()
    for event in events:
        thread = event.room, event.thread or event.id
        if event.title and thread not in seen_threads:
            seen_threads.add(thread)
            yield f"{event.title}\n{event.text or ''}"
        else:
            yield event.text or ""
