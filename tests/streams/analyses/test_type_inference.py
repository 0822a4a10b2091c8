import pytest

from streams.analyses.type_inference import parse_column


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "-2.5", ".5", "1e3", "", "NA"], [1, -2.5, 0.5, 1_000, None, None]),
        (["1,5", "2", "1.234,5"], [1.5, 2, 1_234.5]),
        (["1,234.5", "12 000", "−3"], [1_234.5, 12_000, -3]),
        (["１２", "1", "2", "#DIV/0!"], [12, 1, 2, None]),
        (["$5", "7 €", "12%"], [5, 7, 12]),
        (["0", "1", ""], ["0", "1", None]),
        (["EU", "NA", "AS", ""], ["EU", "NA", "AS", None]),
        (["01234", "20095", "80331"], ["01234", "20095", "80331"]),
        (["1", "2", "9007199254740993"], ["1", "2", "9007199254740993"]),
        (["1", "2", "1e999"], ["1", "2", "1e999"]),
    ],
)
def test_parse_column_infers_type_across_number_formats(cells, expected, caplog):
    assert parse_column("x", cells) == expected
    assert not caplog.records


def test_parse_column_warns_of_ambiguous_decimal_mark(caplog):
    assert parse_column("views", ["1,234", "5", "999"]) == [1_234, 5, 999]
    assert "views is ambiguous: 1,234 is read as 1234" in caplog.text


def test_parse_column_warns_of_text_in_mostly_numeric_column(caplog):
    cells = [*map(str, range(20)), "2O"]

    assert parse_column("age", cells) == cells
    assert "age is read as text, because '2O' is not a number" in caplog.text


def test_parse_column_warns_of_near_duplicate_categories(caplog):
    assert parse_column("city", ["Paris", "paris."]) == ["Paris", "paris."]
    assert "'Paris' and 'paris.' count as two values" in caplog.text
