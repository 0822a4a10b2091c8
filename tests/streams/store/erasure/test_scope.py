import pytest

from models.core.results import AcceptedEvent
from streams.store.database import open_store_exclusive
from streams.store.erasure.scope import find_erasure_scope
from streams.store.writer import ResultWriter
from tests.support.events import make_event


@pytest.mark.parametrize(
    ("stored_name", "fields", "given_name", "is_same_user"),
    [
        ("Wren", {}, "wren", True),
        ("wren", {"name": "Wren"}, "WREN", True),
        ("Wren", {"room": "general"}, "wren", False),
        ("Wren", {"name": "Jo Smith"}, "wren", False),
        ("@Wren:example.org", {}, "@wren:example.org", False),
        ("wren[m]", {}, "wren{m}", False),
        ("JOSÉ", {}, "josé", False),
    ],
)
def test_find_erasure_scope_folds_case_only_for_irc_nicks(
    stored_name, fields, given_name, is_same_user, tmp_path
):
    with open_store_exclusive(tmp_path) as db:
        ResultWriter(db).write_results(
            [AcceptedEvent("default", make_event(1, stored_name, kind="join", **fields))]
        )
        scope = find_erasure_scope(db, "default", given_name)
    expected = ([given_name, stored_name], []) if is_same_user else ([given_name], [stored_name])
    assert (scope.names, scope.similar_names) == expected
