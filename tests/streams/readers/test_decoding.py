import json

import pytest

from streams.core.errors import Hint
from tests.support.log_samples import (
    DAILY_LOG_NAME,
    list_users_and_texts,
    make_event_line,
)

TEXT_FORMATS = {
    "2026-03-02.log": ("", lambda user, text: f"10:00 <{user}> {text}\n"),
    "chat.csv": ("ts,user,text\n", lambda user, text: f"2026-03-02 10:00,{user},{text}\n"),
    "chat.jsonl": ("", lambda user, text: make_event_line(user=user, text=text)),
}


def format_log(name, posts):
    header, format_line = TEXT_FORMATS[name]
    return header + "".join(format_line(*post) for post in posts)


def test_decoder_falls_back_to_windows_1252_with_warning(reader, caplog):
    log = b"10:00 <wren> caf\xe9\n" + "10:01 <moss> naïve\n".encode()
    assert list_users_and_texts(reader.read_content(DAILY_LOG_NAME, log)) == [
        ("wren", "café"),
        ("moss", "naïve"),
    ]
    assert [record.hint for record in caplog.records] == [Hint.ENCODING]
    assert reader.read_content(DAILY_LOG_NAME, log, encoding="cp1251")[0].text == "cafй"


@pytest.mark.parametrize("name", TEXT_FORMATS)
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("ascii_post_count", [0, 1_500])
def test_decoder_reads_every_format_in_every_encoding(reader, name, encoding, ascii_post_count):
    posts = [("wren", "tea" * 40)] * ascii_post_count
    posts += [("José", "il a gelé à côté"), ("Josè", "l’été coûte 25 €")]
    events = reader.read_content(name, format_log(name, posts).encode(encoding))
    assert [(event.user, event.text) for event in events] == posts


@pytest.mark.parametrize("name", TEXT_FORMATS)
@pytest.mark.parametrize("text", ["naïve 😀", "привет мир", "お茶をどうぞ"])
def test_decoder_preserves_utf_8_around_invalid_byte(reader, name, text):
    content = format_log(name, [("wren", text), ("moss", f"{text}~{text}")]).encode()
    events = reader.read_content(name, content.replace(b"~", b"\xe9"))
    assert [event.text for event in events] == [text, f"{text}é{text}"]


def test_decoder_preserves_utf_8_around_invalid_byte_in_document(reader):
    document = json.dumps([{"ts": 1772445600, "user": "茶", "text": "caf~"}], ensure_ascii=False)
    (post,) = reader.read_content("chat.json", document.encode().replace(b"~", b"\xe9"))
    assert (post.user, post.text) == ("茶", "café")


@pytest.mark.parametrize(
    ("encoding", "text"), [("cp1251", "привет как дела"), ("cp932", "お茶をどうぞ")]
)
def test_decoder_uses_detected_csv_code_page(reader, encoding, text):
    (post,) = reader.read_content(
        "chat.csv", format_log("chat.csv", [("wren", text)]).encode(encoding)
    )
    assert post.text == text
