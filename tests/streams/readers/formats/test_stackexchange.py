from tests.support.log_samples import POSTS_XML, START_TIME

COMMENTS_XML = """<comments>
<row Id="1" PostId="2" Text="" CreationDate="2026-03-02T10:02:00.000" UserId="7" />
</comments>"""


def test_stackexchange_reader_links_posts_comments_and_users(reader, caplog):
    reader.write_file("tea/Posts.xml", POSTS_XML)
    reader.write_file("tea/Comments.xml", COMMENTS_XML)
    reader.write_file("tea/Users.xml", '<users><row Id="7" DisplayName="Wren" /></users>')
    question, answer, comment, other = events = reader.read_paths(reader.directory / "tea")
    assert (reader.rejected, caplog.text) == ([], "")
    assert (question.text, question.name, question.ts) == ("a\x0eb & c", "Wren", START_TIME)
    assert (answer.text, answer.reply_to) == ("x", question.id)
    assert answer.user != other.user
    assert (comment.text, comment.reply_to, comment.user) == ("", answer.id, question.user)
    assert {(event.room, event.thread, event.title, event.tags) for event in events} == {
        ("tea", "1", "Tea?", ("green", "pots"))
    }


def test_stackexchange_reader_reports_truncated_dump(reader):
    events = reader.read_paths(
        reader.write_file("tea/Posts.xml", POSTS_XML[: POSTS_XML.index("ParentId") + 4])
    )
    assert [post.id for post in events] == ["p1"]
    assert any("malformed XML" in rejected.cause for rejected in reader.rejected)
