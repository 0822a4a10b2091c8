import pytest

from models.subgroups.config import SearchConfig
from streams.analyses.tables import describe_table
from streams.core.errors import Hint, UserError

CSV_TEXT = "age,plan,spam\n1,free,yes\n2,free,yes\n30,free,no\n40,paid,no\n,paid,no\n"


@pytest.fixture
def describe_csv(tmp_path):
    def write_and_describe(text, target="spam=yes", **options):
        (tmp_path / "table.csv").write_text(text, encoding="utf-8")
        return describe_table(tmp_path / "table.csv", target, SearchConfig(), **options)

    return write_and_describe


def test_describe_table_gives_same_result_for_spreadsheet_export(describe_csv):
    exported = "\ufeffAccounts in May;;\n;;\n" + CSV_TEXT.replace(",", ";").replace("yes", "YES")

    assert describe_csv(exported) == describe_csv(CSV_TEXT)
    assert describe_csv(CSV_TEXT).patterns[0].conditions == ["age < 20"]


def test_describe_table_skips_unlabelled_rows(describe_csv, caplog):
    assert describe_csv(CSV_TEXT + "3,free,\n") == describe_csv(CSV_TEXT)
    assert "having no spam: 1" in caplog.text


def test_describe_table_excludes_ignored_columns(describe_csv):
    assert describe_csv(CSV_TEXT, ignored=["AGE"]).patterns[0].conditions == ["plan = free"]


def test_describe_table_accepts_equals_signs_in_target(describe_csv):
    text = CSV_TEXT.replace("spam", "a=b").replace("yes", ">=5")

    assert describe_csv(text, "a=b=>=5").positives == 2


@pytest.mark.parametrize(
    ("text", "target", "expected_message"),
    [
        (CSV_TEXT, "", "needs a column and a value. The columns are age, plan, spam"),
        (CSV_TEXT, "class=1", "no column class"),
        (CSV_TEXT, "spam=1", "The column holds no, yes"),
        (CSV_TEXT.replace("no", "yes"), "spam=yes", "Every row"),
        (CSV_TEXT.replace("plan", "age"), "spam=yes", "two columns called age"),
        ("age,spam\n", "spam=yes", "no rows"),
    ],
)
def test_describe_table_reports_invalid_input(describe_csv, text, target, expected_message):
    with pytest.raises(UserError, match=expected_message):
        describe_csv(text, target)


def test_describe_table_without_target_raises_with_hint(describe_csv):
    with pytest.raises(UserError) as raised:
        describe_csv(CSV_TEXT, "")
    assert raised.value.hint is Hint.TARGET
