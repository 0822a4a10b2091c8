from tests.support.log_samples import START_TIME, make_discord_export


def test_discord_reader_distinguishes_users_with_same_name(reader):
    first, second = reader.read_content("export.json", make_discord_export({}, {}, {}))
    assert first.user != second.user
    assert first.name == second.name == "Deleted User"
    assert (first.community, first.room, first.ts) == ("Teahouse", "tea", START_TIME)


def test_discord_reader_translates_threads_embeds_and_joins(reader):
    thread = {"type": "GuildPublicThread", "category": "help", "name": "Too bitter"}
    reply = {"type": "Reply", "reference": {"messageId": "7"}, "mentions": [{"id": "5"}]}
    bot = {"author": {"id": "6", "isBot": True}, "content": "", "embeds": [{"title": "built"}]}
    notices = {"type": "GuildMemberJoin"}, {"type": "ChannelPinnedMessage"}
    reply, bot, join = reader.read_content(
        "export.json", make_discord_export(thread, reply, bot, *notices)
    )
    assert (reply.room, reply.thread, reply.title) == ("help", "2", "Too bitter")
    assert (reply.reply_to, reply.mentions) == ("7", ("5",))
    assert (bot.text, bot.attrs, join.kind) == ("built", {"bot": True}, "join")
