from zoneinfo import ZoneInfo

from tests.support.log_samples import (
    START_TIME,
    TELEGRAM_EXPORT,
)


def test_telegram_reader_joins_text_entities_in_chat_and_account_exports(reader):
    (post,) = reader.read_content("result.json", TELEGRAM_EXPORT)
    assert (post.text, post.links) == ("see this", ("https://shop.example",))
    assert (post.ts, post.room, post.user, post.name) == (START_TIME, "Tea", "user7", "Wren")
    assert post.reply_to == "1"
    assert reader.read_content("result.json", {"chats": {"list": [TELEGRAM_EXPORT]}}) == [post]


def test_telegram_reader_separates_chats_with_same_name(reader):
    events = reader.read_content(
        "result.json", {"chats": {"list": [TELEGRAM_EXPORT, TELEGRAM_EXPORT | {"id": 2}]}}
    )
    assert [post.room for post in events] == ["Tea 1", "Tea 2"]


def test_telegram_reader_applies_timezone_to_old_export(reader):
    old_export = {
        "messages": [{"id": 1, "date": "2026-03-02T11:00:00", "from_id": 7, "text": "hi"}]
    }
    assert (
        reader.read_content("result.json", old_export, timezone=ZoneInfo("Europe/Berlin"))[0].ts
        == START_TIME
    )
