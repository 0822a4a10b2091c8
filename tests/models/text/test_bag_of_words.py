import numba
import numpy as np

from models.text.bag_of_words import build_post_bags, build_text_bags
from models.text.content_words import MAX_WORDS_PER_TEXT
from models.text.vocabulary import UNKNOWN_ID, Vocabulary, find_token_id
from tests.support.events import make_event


def extract_last_text_words(*texts):
    bags = build_text_bags(texts)
    return [bags.spellings[word_id] for word_id in bags.word_ids[bags.rows == len(texts) - 1]]


def test_build_text_bags_keeps_each_content_word_once():
    text = (
        "Hahaha the Kettle, noooo! My kettle [b]leaks[/b] at https://tea.example/spout on a banana"
    )
    assert extract_last_text_words(text) == ["kettle", "banana"]


def test_stop_list_applies_only_after_text_in_its_language():
    english = ["the kettle and the teapot are on the shelf over there"] * 20
    german = ["ich habe den Tee nicht auf dem Tisch und auch nicht im Schrank"] * 20
    assert extract_last_text_words(*english, "war hat") == ["war", "hat"]
    assert extract_last_text_words(*german, "war hat Kessel") == ["kessel"]


def test_build_text_bags_drops_chinese_particles():
    assert extract_last_text_words("我的，红茶") == ["红茶"]


def test_build_text_bags_truncates_at_max_words_per_text():
    letters = "bcdfghjklmnpqrstv"
    text = " ".join(f"zo{first}a{second}" for first in letters for second in letters)
    assert len(extract_last_text_words(text)) == MAX_WORDS_PER_TEXT


def test_build_post_bags_drops_usernames_unless_frequent_as_words():
    events = [make_event(index, "wren_", "wren likes oolong") for index in range(10)]
    events += [make_event(10, "oolong", "hello"), make_event(11, "moss", "sencha")]
    assert build_post_bags(events).spellings == ["likes", "oolong"]


def test_build_post_bags_counts_thread_title_once():
    bags = build_post_bags(
        [make_event(index, text="", thread="t", title="Oolong") for index in range(3)], 1
    )
    assert (bags.rows.tolist(), bags.spellings) == ([0], ["oolong"])


def test_vocabulary_keeps_token_ids_when_resized():
    hashes = np.arange(1, 3001) << 20  # All of them hash to slot 0.
    vocabulary = Vocabulary(hashes[:2])
    token_ids, new_indices = vocabulary.add(np.concatenate((hashes, hashes)))
    lookup_kernel = numba.njit(lambda table, token_hash: find_token_id(table, token_hash))
    assert token_ids.tolist() == [*range(3000)] * 2
    assert new_indices.tolist() == [*range(2, 3000)]
    assert [lookup_kernel(vocabulary.table, token_hash) for token_hash in (hashes[7], 5)] == [
        7,
        UNKNOWN_ID,
    ]
