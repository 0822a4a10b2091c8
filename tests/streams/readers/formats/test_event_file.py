from tests.support.log_samples import make_event_line


def test_event_reader_applies_options_only_to_missing_fields(reader):
    events = reader.read_content(
        "log",
        make_event_line() + make_event_line(community="oftc"),
        room="#pots",
        community="libera",
    )
    assert [(item.community, item.room) for item in events] == [
        ("libera", "#tea"),
        ("oftc", "#tea"),
    ]


def test_event_reader_reports_line_number_in_later_block(reader):
    lines = [make_event_line(second) for second in range(3_000)]
    lines[1_700], lines[2_900] = "\n", make_event_line(kind="forget")
    assert len(reader.read_content("log", "".join(lines), rejected_count=1)) == 2_998
    assert reader.rejected[0].line_number == 2_901
