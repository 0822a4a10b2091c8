from tests.support.log_samples import DAILY_LOG_NAME, list_users_and_texts


def test_unwrap_relayed_post_applies_only_to_listed_relays(reader):
    log = "10:00 <@Ferry> <w\u200bren> hi\n10:01 <thorn> <wren> hi\n10:02 <ferry> back\n"
    events = reader.read_content(DAILY_LOG_NAME, log, relays=frozenset({"ferry"}))
    assert list_users_and_texts(events) == [
        ("wren", "hi"),
        ("thorn", "<wren> hi"),
        ("ferry", "back"),
    ]
    assert events[0].attrs is None
