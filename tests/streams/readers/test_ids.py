from streams.readers.ids import DuplicateEventFilter
from tests.support.log_samples import (
    DAILY_LOG_NAME,
    make_event_line,
    make_log,
    make_slack_message,
)


def test_content_ids_are_independent_of_path_and_line_number(reader):
    full_log = reader.read_content(
        "a.jsonl",
        make_event_line(0)
        + make_event_line(1)
        + make_event_line(1)
        + make_event_line(1, text="other")
        + make_event_line(2, id="x"),
    )
    partial_log = reader.read_content(
        "b/c.jsonl", make_event_line(1) + make_event_line(1, room="#pots") + make_event_line(1)
    )
    assert len({post.id for post in full_log}) == 5
    assert [post.id for post in partial_log[::2]] == [post.id for post in full_log[1:3]]
    assert full_log[-1].id == "x"


def test_content_ids_are_distinct_for_identical_lines(reader):
    events = reader.read_content(DAILY_LOG_NAME, make_log(*["10:00"] * 9))
    assert len({event.id for event in events}) == 9
    assert {event.ts.second for event in events} == {0}


def test_duplicate_filter_drops_copy_from_overlapping_export(reader):
    for export in "ab":
        message = make_slack_message(0, user="U1", text="hi", blocks=[{"block_id": export}])
        reader.write_file(f"{export}/tea/2026-03-02.json", [message])
    events = reader.read_paths(reader.directory / "a", reader.directory / "b")
    assert (len(events), len(list(DuplicateEventFilter().filter_events(events)))) == (2, 1)
