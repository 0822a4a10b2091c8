import json

import msgspec
import pytest

from models.core.json_input import MAX_JSON_DEPTH, decode_json


def nest(depth, value="1"):
    return "[" * depth + value + "]" * depth


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[" * 600,
        "]" * 600,
        '"[' * 600,
        "\\",
        # These span two chunks, with the boundary at either byte of an escape sequence.
        '"]' * 400_000,
        'a"]' + '"]' * 400_000,
        "\\" * 600_000,
        "a" + "\\" * 600_000,
    ],
    ids=lambda text: f"{text[:4]}-{len(text)}",
)
def test_the_depth_limit_is_exact_and_ignores_strings(text):
    def build_document(depth):
        return nest(100, f"{json.dumps(text)},{nest(depth - 100)}")

    document = build_document(MAX_JSON_DEPTH)
    assert decode_json(msgspec.json.decode, document) == json.loads(document)
    with pytest.raises(msgspec.DecodeError, match="more than 500 levels"):
        decode_json(msgspec.json.decode, build_document(MAX_JSON_DEPTH + 1))


def test_sibling_containers_add_no_depth():
    value = [{"a": []}] * 1_000
    assert decode_json(msgspec.json.decode, json.dumps(value)) == value


@pytest.mark.parametrize(
    ("escaped", "expected"),
    [
        (r"cut \ud83d", "cut \ufffd"),
        (r"\uDE00 rest", "\ufffd rest"),
        (r"\ud83d\u0041", "\ufffdA"),
        (r"\ud83d\ud83d\ude00", "\ufffd😀"),
        (r"\\ud83d \\\ud83d", "\\ud83d \\\ufffd"),
    ],
)
def test_only_lone_surrogate_escapes_are_replaced(escaped, expected):
    assert decode_json(msgspec.json.decode, f'"{escaped}"') == expected
