import pytest

from streams.core.errors import UserError
from streams.readers.tables import open_table


def test_open_table_returns_header_and_padded_rows(reader):
    table = open_table(
        reader.write_file("t.csv", "Accounts;;\n\nname;age;spam\nwren;3\0\nmoss;4;no\n")
    )
    assert table.header == ["name", "age", "spam"]
    assert list(table) == [(4, ["wren", "3\0", ""]), (5, ["moss", "4", "no"])]


@pytest.mark.parametrize(
    ("content", "cause"),
    [("", "empty"), (b"PK\x03\x04", "Save its sheet"), ("a,b\n1,2\n3,4\n5,6,7\n", r"t\.csv:4")],
)
def test_open_table_error_names_the_cause(reader, content, cause):
    with pytest.raises(UserError, match=cause):
        list(open_table(reader.write_file("t.csv", content)))
