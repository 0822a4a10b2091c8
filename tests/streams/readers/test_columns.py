from datetime import date
from zoneinfo import ZoneInfo

from streams.core.errors import Hint
from tests.support.log_samples import POST_TIME, expect_hint


def test_row_translator_takes_date_from_column_or_option(reader):
    berlin = ZoneInfo("Europe/Berlin")
    assert (
        reader.read_content("a.csv", "Date,Time,User\n2026-03-14,14:30,wren", timezone=berlin)[0].ts
        == POST_TIME
    )
    assert (
        reader.read_content("b.csv", "Time,User\n13:30,wren", date=date(2026, 3, 14))[0].ts
        == POST_TIME
    )


def test_require_columns_needs_mapping_for_unknown_names(reader):
    table = "Zeit;Wer;Was\n14.03.2026 13:30;wren;hi\n"
    with expect_hint(Hint.COLUMN, match=r"`ts`.*Zeit, Wer, Was"):
        reader.read_content("chat.csv", table)
    (post,) = reader.read_content(
        "chat.csv", table, columns={"ts": "zeit", "user": "Wer", "text": "Was"}
    )
    assert (post.ts, post.room, post.user, post.text) == (POST_TIME, "chat", "wren", "hi")


def test_require_columns_warns_without_text_column(reader, caplog):
    reader.read_content("chat.csv", "date,user,utterance\n2026-03-14,wren,hi\n")
    assert "`text`" in caplog.text
    assert [record.hint for record in caplog.records] == [Hint.COLUMN]


def test_row_translator_rejects_forget_kind(reader):
    reader.read_content(
        "chat.csv", "ts,user,kind\n2026-03-14,wren,forget\n2026-03-14,moss,Join\n", rejected_count=1
    )
    assert "forget" in reader.rejected[0].cause
