import asyncio

from discord import Permissions

from memewarden.bot.discord import permissions
from tests.bot.discord.conftest import FLAGGED, REMOVED
from tests.fakes.judge import picture
from tests.fakes.posts import FLAGS
from tests.fakes.waiting import eventually


async def test_a_new_server_is_told_how_to_begin_once_and_is_not_scanned(bot, discord):
    await bot.stop()
    server = await discord.add_server()
    await bot.start()
    await bot.restart()
    await discord.post(server.general, picture(0.99))
    await bot.rest()
    [greeting] = discord.sent(server.general)
    assert "/setup" in greeting.text and discord.downloads == []
    assert "not set up" in (await discord.command(server, "status")).text


async def test_the_invite_link_asks_for_no_more_than_the_presets_need(bot, capsys):
    await bot.restart()
    needed = permissions.REVIEW | Permissions(manage_messages=True)
    assert f"permissions={needed.value}" in capsys.readouterr().out


async def test_a_public_bot_stays_only_where_its_operator_allows(bot, discord):
    discord.public = True
    await bot.stop()
    stranger, visited, managed, listed = [await discord.add_server() for _ in range(4)]
    visited.join(discord.operator)
    managed.join(discord.operator, [managed.add_role(Permissions(manage_guild=True))])
    bot.settings.discord_servers = {int(listed.id)}
    await bot.start()
    assert [server.has_bot for server in discord.servers] == [False, False, True, True]
    assert stranger.id in discord.sent(stranger.general)[0].text

    del managed.members[discord.operator["id"]]
    bot.settings.discord_servers = set()
    await bot.restart()
    assert (managed.has_bot, listed.has_bot) == (True, False)


async def test_administering_needs_manage_server(bot, discord, server):
    before = bot.sql("SELECT * FROM communities, policies")
    commands = {
        "setup": {"channel": server.general},
        "settings": {"pictures": False},
        "erase": {"member": discord.author},
        "resume": {},
        "policy import": {"file": discord.upload(FLAGS)},
        "policy preset": {"name": "strict"},
        "policy mode": {"mode": "shadow"},
        "policy exempt": {"channel": server.general},
        "policy test": {"preset": "strict"},
        **{f"policy {name}": {} for name in ("show", "edit", "export", "history", "revert")},
    }
    for name, options in commands.items():
        answer = await discord.command(server, name, by=discord.moderator, **options)
        assert answer.text.startswith("Only someone with the Manage Server")
    for name in ("status", "pause"):
        assert "Only a reviewer" in (await discord.command(server, name, by=discord.author)).text
    assert bot.sql("SELECT * FROM communities, policies") == before


async def test_a_review_channel_that_cannot_take_cards_is_refused(bot, discord):
    server = await discord.add_server(permissions.INVITE & ~Permissions(attach_files=True))
    assert (await discord.setup(server)).text.endswith("run /setup again: Attach Files.")
    assert bot.sql("SELECT * FROM policies") == []


async def test_the_answer_says_whether_the_policy_removes(bot, discord):
    server = await discord.add_server()
    assert "removes nothing" in (await discord.setup(server)).text
    assert "removes some posts" in (await discord.setup(server, preset="strict")).text


async def test_setup_and_status_name_what_is_missing_and_where(discord, server):
    denials = {
        "View Channel": Permissions(view_channel=True),
        "Manage Messages": Permissions(manage_messages=True),
        "Read Message History": Permissions(read_message_history=True),
    }
    expected = [f"<#{server.general['id']}> is public"]
    for name, denied in denials.items():
        channel = await discord.add_channel(server)
        await discord.overwrite(channel, discord.bot, deny=denied)
        expected.append(f"I lack {name} in <#{channel['id']}>,")
    answers = (
        await discord.setup(server, channel=server.general),
        await discord.command(server, "status"),
    )
    assert all(line in answer.text for line in expected for answer in answers)

    await discord.dispatch("CHANNEL_DELETE", server.general)
    assert "review channel is gone" in (await discord.command(server, "status")).text


async def test_a_review_channel_that_a_members_role_can_read_is_warned_of(discord, server):
    channel = await discord.add_channel(
        server, only=[server.bot_role, server.moderators, server.role]
    )
    answer = await discord.setup(server, channel=channel)
    assert f"Members with <@&{server.role}> can see the cards" in answer.text
    answer = await discord.command(server, "settings", reviewer_role=server.roles[server.role])
    assert "can see the cards" not in answer.text


async def test_private_channels_are_scanned_only_once_chosen(click, bot, discord, server):
    first, second = [await discord.add_channel(server, only=[server.bot_role]) for _ in range(2)]
    unseen = await discord.add_channel(server, only=[])
    places = [first, await discord.add_thread(first), second, server.review]

    async def scanned():
        posts = [await discord.post(place, picture(0.1)) for place in places]
        await bot.rest()
        return [(post["id"],) in bot.sql("SELECT post_id FROM cases") for post in posts]

    question = await discord.setup(server)
    assert f"do not scan: <#{first['id']}>, <#{second['id']}>" in question.text
    assert "Manage Server" in await click(question, "All of them")
    assert await scanned() == [False, False, False, False]
    await click(question, "menu", first["id"], by=discord.admin)
    assert await scanned() == [True, True, False, False]
    answer = await click(question, "All of them", by=discord.admin)
    assert f"I lack View Channel in <#{unseen['id']}>" in answer
    assert await scanned() == [True, True, True, False]


async def test_status_counts_what_was_done(card_for, discord, server):
    await card_for(FLAGGED)
    await card_for(REMOVED)
    text = (await discord.command(server, "status", by=discord.moderator)).text
    assert "Posts flagged: 2\nAutomatic removals this hour: 1 of 20" in text
    assert "Cases to review: 2, 1" in text


async def test_everyone_cannot_be_made_a_reviewer(discord, server):
    answer = await discord.command(server, "settings", reviewer_role=server.roles[server.id])
    assert "every member" in answer.text


async def test_a_command_that_missed_the_deadline_changes_nothing(bot, discord, server, caplog):
    discord.deadline = 0
    waiting = asyncio.create_task(discord.command(server, "pause"))
    await eventually(lambda: "3 seconds" in caplog.text)
    waiting.cancel()
    assert bot.sql("SELECT options FROM communities") == [("{}",)]
