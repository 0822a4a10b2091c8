import pytest

from tests.support.log_samples import CANONICAL_CSV

CSV_HEADER, CSV_BODY = CANONICAL_CSV.split("\n", 1)


def replace_separator(separator):
    return CANONICAL_CSV.replace(",", separator).replace(f"é{separator}", "é,")


@pytest.mark.parametrize(
    "content",
    [
        replace_separator(";"),
        replace_separator("\t").encode("utf-16"),
        replace_separator(", "),
        "sep=|\n" + replace_separator("|"),
        CANONICAL_CSV.encode("utf-8-sig"),
        CANONICAL_CSV.encode("cp1252"),
        CANONICAL_CSV.replace("\n", "\r\n"),
        CANONICAL_CSV.replace("\n", "\r"),
        f"Time Stamp,CHANNEL, Author ,Message\n{CSV_BODY}",
        f"Chat of March,,,\nExported:,today\n\n{CANONICAL_CSV}",
        f"{CSV_HEADER},,\n,,,\n\n{CSV_BODY},,,\n{CSV_HEADER},,\n",
    ],
)
def test_csv_reader_yields_same_events_for_each_dialect(reader, content):
    canonical = reader.read_content("chat.csv", CANONICAL_CSV)
    assert [post.text for post in canonical] == ["café, or “tea”?", 'she said "yes"\ntwice']
    assert reader.read_content("chat.csv", content) == canonical


def test_csv_reader_decodes_utf_8_after_long_ascii_prefix(reader, caplog):
    ascii_rows = "2026-03-14 09:00:00,#tea,wren,hallo zusammen\n" * 30_000
    assert (
        reader.read_content("chat.csv", f"{CSV_HEADER}\n{ascii_rows}{CSV_BODY}")[-2].text
        == "café, or “tea”?"
    )
    assert not caplog.records


def test_csv_reader_reverses_newest_first_table(reader):
    table = "date,user\n2026-03-15,c\n2026-03-14,b\n2026-03-14,a\n"
    assert [post.user for post in reader.read_content("chat.csv", table)] == ["a", "b", "c"]


def test_csv_reader_reports_line_numbers_of_invalid_rows(reader):
    rows = ["2026-03-14,wren,one, two", "2026-03-14,,hi", '2026-03-14,wren,"a"b', "2026-03-14,w,ok"]
    events = reader.read_content("chat.csv", "\n".join(["date,user,text", *rows]), rejected_count=3)
    assert [post.text for post in events] == ["ok"]
    assert sorted(rejected.line_number for rejected in reader.rejected) == [2, 3, 4]
