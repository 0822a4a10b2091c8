import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.text.tokens import EMOJI, FRAGMENT, GRAM, HASHTAG, LINK, MENTION, WORD, tokenise


def list_tokens(text):
    tokenised = tokenise([text])
    return [
        (tokenised.get_spelling(token), kind) for token, kind in enumerate(tokenised.kinds.tolist())
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Don't stir, Größe!", [("Don't", WORD), ("stir", WORD), ("Größe", WORD)]),
        ("(https://tea.example/a?b=1).", [("https://tea.example/a?b=1", LINK)]),
        ("www.tea.example, yes", [("www.tea.example", LINK), ("yes", WORD)]),
        ("#oolong @wren", [("oolong", HASHTAG), ("wren", MENTION)]),
        ("wren@tea", [("wren", FRAGMENT), ("tea", FRAGMENT)]),
        ("pot.fill(x86)", [("pot", FRAGMENT), ("fill", FRAGMENT), ("x86", FRAGMENT)]),
        ("<b> :smile:", [("b", FRAGMENT), ("smile", FRAGMENT)]),
        ("hot🍵", [("hot", WORD), ("🍵", EMOJI)]),
        ("乌龙茶", [("乌龙", GRAM), ("龙茶", GRAM)]),
        ("紅茶とミルク", [("紅茶", GRAM), ("と", FRAGMENT), ("ミルク", WORD)]),
        ("กาแฟเย", [("กาแฟ", GRAM), ("าแฟเ", GRAM), ("แฟเย", GRAM)]),
        (" \x00\u200b…", []),
    ],
)
def test_tokenise_assigns_token_kinds(text, expected):
    assert list_tokens(text) == expected


def test_token_hash_ignores_case_width_and_apostrophe_style():
    hashes = tokenise(["it's", "IT’S", "ｉｔ'ｓ", "its"]).hashes.tolist()
    assert hashes[0] == hashes[1] == hashes[2] != hashes[3]


def test_token_hash_is_folded_fnv_1a():
    """The shipped network weights depend on these hash values."""
    value = 0xCBF29CE484222325
    for byte in b"kettle":
        value = (value ^ byte) * 0x100000001B3 % 2**64
    assert tokenise(["Kettle"]).hashes.view("uint64").tolist() == [value ^ value >> 32]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("aw1_ .:/#@'(茶ก\u0301🍵\ud800", max_size=12), max_size=5))
def test_tokenise_is_independent_of_other_texts_in_batch(texts):
    tokenised = tokenise(texts)
    for row, text in enumerate(texts):
        token_indices = range(tokenised.token_offsets[row], tokenised.token_offsets[row + 1])
        assert [
            (tokenised.get_spelling(index), tokenised.kinds[index]) for index in token_indices
        ] == list_tokens(text)
