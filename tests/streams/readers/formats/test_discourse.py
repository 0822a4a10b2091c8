def test_discourse_reader_translates_topic_and_warns_of_missing_posts(reader, caplog):
    defaults = {"created_at": "2026-03-02T10:00:00Z", "username": "wren"}
    html = (
        '<aside class="quote"><blockquote>not mine</blockquote></aside><p><a class="mention" '
        'href="/u/moss">@moss</a> a &amp; b</p><p><a href="https://shop.example">see</a></p>'
    )
    posts = [
        defaults | {"post_number": 1, "cooked": "<p>hi</p>", "admin": True},
        defaults | {"post_number": 2, "cooked": html, "reply_to_post_number": 1},
        defaults | {"post_number": 3, "cooked": "", "post_type": 3},
    ]
    stream = {"posts": posts, "stream": [11, 12, 13, 14]}
    topic = {"post_stream": stream, "id": 8, "title": "Tea?", "category_id": 4, "tags": ["green"]}
    first, reply = reader.read_content("8.json", topic)
    assert (first.room, first.thread, first.title) == ("category-4", "8", "Tea?")
    assert (first.tags, first.attrs) == (("green",), {"moderator": True})
    assert (reply.text, reply.reply_to) == ("@moss a & b\nsee", first.id)
    assert (reply.mentions, reply.links) == (("moss",), ("https://shop.example",))
    assert "3 of 4" in caplog.text
