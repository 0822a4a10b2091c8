import numpy as np
import pytest

from models.features import fingerprints
from models.features.fingerprints import MinHashIndex
from models.features.skeleton import to_skeleton
from models.text.tokens import tokenise
from tests.models.detectors.scenario import SPAM_TEXT, ScenarioBuilder


def compute_fingerprints(*texts):
    return MinHashIndex().add_texts(tokenise(texts)).view(np.recarray)


@pytest.mark.parametrize(
    "equivalent_texts",
    [
        ("nice run", "nice run \U000e0000", "nice run \u034f", "NICE\u200b RUN\u2800"),
        ("free coins", "frее cоins", "ｆｒｅｅ ᴄᴏɪɴꜱ", "𝐟𝐫𝐞𝐞 çöíns"),
        ("Привет всем", "ПРИВЕТ ВСЕМ"),
    ],
)
def test_exact_hash_is_equal_for_equal_skeletons(equivalent_texts):
    assert len(set(compute_fingerprints(*equivalent_texts).exact_hash)) == 1
    assert len({to_skeleton(text).strip() for text in equivalent_texts}) == 1


def test_exact_hash_differs_for_different_skeletons():
    texts = "fail", "fall", "port 80", "port 81", "🙂", "🙁", "किताब", "कातिब"
    assert len(set(compute_fingerprints(*texts).exact_hash)) == len(texts)


def test_has_homoglyphs_requires_mixed_script_word():
    result = compute_fingerprints("frее", "free сыр", "naïve")
    assert result.has_homoglyphs.tolist() == [True, False, False]


def test_letter_count_excludes_repetition_and_links_and_weights_ideographs():
    repetitive_count, link_count, chinese_count = compute_fingerprints(
        "ha" * 50, "https://a.example/abcdefgh", "今天免费领取一百个金币"
    ).letter_count
    assert (
        repetitive_count < fingerprints.MIN_LETTERS
        and link_count == 0
        and chinese_count >= fingerprints.LONG_TEXT_LETTERS
    )


def test_minhash_index_finds_near_duplicates_without_false_positives():
    scenario = ScenarioBuilder()
    texts = [scenario.generate_text(10) for _ in range(1_000)]
    result = compute_fingerprints(*texts, *(f"{text} {scenario.generate_word()}" for text in texts))
    assert all(result.is_novel[:1_000])
    assert (
        sum(
            original == duplicate
            for original, duplicate in zip(
                result.near_hash[:1_000], result.near_hash[1_000:], strict=True
            )
        )
        >= 995
    )


def test_minhash_index_evicts_oldest_and_refreshes_duplicated_original():
    scenario, index = ScenarioBuilder(), MinHashIndex()
    evicted_text = scenario.generate_text()
    original_hash = index.add_texts(tokenise([SPAM_TEXT, evicted_text]))["near_hash"][0]
    for _ in range(5):
        filler = [scenario.generate_word(12) for _ in range(fingerprints.MAX_TEXTS // 4)]
        assert (
            index.add_texts(tokenise([*filler, f"{SPAM_TEXT} {scenario.generate_word(3)}"]))[
                "near_hash"
            ][-1]
            == original_hash
        )
    assert len(index.ring) == fingerprints.MAX_TEXTS
    assert index.add_texts(tokenise([evicted_text]))["is_novel"].tolist() == [True]
