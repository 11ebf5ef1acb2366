import asyncio
from datetime import timedelta

import pytest
from discord import Permissions
from redis import Redis

from memewarden.bot import explainer
from memewarden.bot.discord.commands import explain as commands
from memewarden.workers.queue import TRACKED_KEY
from tests.bot.discord.conftest import ALLOWED, FLAGGED
from tests.bot.discord.test_moderation import colour_at
from tests.fakes.discord import payloads
from tests.fakes.judge import BOX_COLOUR, picture
from tests.fakes.waiting import eventually

SENTENCE = (
    'The rule "`hate`" matched at hate 70% and humor 20%; the keywords are contempt, outsiders.'
)


@pytest.fixture
def explain(discord, server):
    async def explain(by=discord.moderator, image=None, **options):
        if image:
            options["image"] = discord.upload(image, "a", None)
        return await discord.command(server, "explain", by=by, **options)

    return explain


@pytest.fixture
async def open_to_members(discord, server, monkeypatch):
    monkeypatch.setattr(commands, "MEMBER_COOLDOWN", timedelta())
    await discord.command(server, "settings", explain="members")


async def test_each_form_gives_the_sentence_and_the_boxed_copy(explain, bot, discord, server):
    flagged = await discord.post(server.general, ALLOWED, FLAGGED)
    unscanned = await discord.post(server.review, FLAGGED)
    await bot.rest()
    answers = [await explain(image=FLAGGED), await explain(case=1)]
    for message in (flagged, unscanned):
        answers += [await explain(link=message.link), await discord.use("Explain image", message)]
    for answer in answers:
        assert SENTENCE in answer.text and colour_at(answer, (4, 4)) == BOX_COLOUR
    assert bot.sql("SELECT count(*) FROM cases") == [(1,)]
    with Redis.from_url(bot.redis_url) as redis:
        await eventually(lambda: not redis.keys("*asked-*"))


async def test_an_allowed_image_is_explained_under_the_servers_policy(explain):
    text = (await explain(image=ALLOWED)).text
    assert "No rule matched" in text and "harmless" in text and "Actions: None" in text


async def test_several_images_get_an_answer_each_up_to_a_limit(bot, discord, server):
    await discord.use("Explain image", await discord.post(server.review, *[FLAGGED] * 5))
    await bot.listen()
    assert [SENTENCE in answer.text for answer in discord.answers] == [True] * 4 + [False]


async def test_a_case_with_no_keywords_yet_is_explained_from_its_evidence(explain, card_for, bot):
    await card_for(FLAGGED)
    bot.sql("UPDATE images SET explanation = NULL, boxed = NULL")
    assert SENTENCE in (await explain(case=1)).text


async def test_what_cannot_be_explained_says_why(explain, discord, server):
    words = await discord.post(server.general, content="only words")
    answers = {
        "one of these": await explain(),
        "Give me one": await explain(image=FLAGGED, case=1),
        "no case 9": await explain(case=9),
        "not a link": await explain(link="https://example.invalid/channels/1/2/3"),
        "no image": await explain(link=words.link),
        "found no image": await explain(image=b"%PDF-1.7"),
        "the file is damaged": await explain(image=FLAGGED[:30]),
        "the worker failed": await explain(image=picture(fault="raise")),
        "could not be worked out": await explain(image=picture(0.7, fault="unexplained")),
    }
    assert [cause for cause, answer in answers.items() if cause not in answer.text] == []


async def test_members_need_the_servers_leave_and_wait_between_tries(explain, discord, server):
    member, message = discord.author, await discord.post(server.general, ALLOWED)
    assert "only moderators" in (await explain(member, FLAGGED)).text
    assert "only moderators" in (await discord.use("Explain image", message, by=member)).text
    await discord.command(server, "settings", explain="members")

    assert "Only moderators" in (await explain(member, case=1)).text
    together = await asyncio.gather(explain(member, FLAGGED), explain(member, FLAGGED))
    assert sorted(SENTENCE in answer.text for answer in together) == [False, True]
    assert "ask again" in (await discord.use("Explain image", message, by=member)).text
    for _ in range(2):
        assert SENTENCE in (await explain(image=FLAGGED)).text


@pytest.mark.usefixtures("open_to_members")
async def test_a_link_never_shows_what_the_caller_could_not_see(explain, discord, server):
    member, elsewhere = discord.author, await discord.add_server()
    no_history = await discord.add_channel(server)
    await discord.overwrite(no_history, member, deny=Permissions(read_message_history=True))
    thread = await discord.add_thread(server.general, payloads.PRIVATE_THREAD)
    hidden = [
        server.review,
        await discord.add_thread(server.review),
        no_history,
        await discord.add_channel(server, payloads.VOICE),
        await discord.add_channel(server, nsfw=True),
        elsewhere.general,
        thread,
    ]
    links = [(await discord.post(each, FLAGGED, by=discord.admin)).link for each in hidden]
    forged = links[-2].replace(elsewhere.id, server.id)
    missing = payloads.Message(server.general["id"], member, guild_id=server.id).link
    for link in (*links, forged, missing):
        assert (await explain(member, link=link)).text == commands.NOT_VISIBLE

    server.thread_members.add((thread["id"], member["id"]))
    assert SENTENCE in (await explain(member, link=links[-1])).text


async def test_a_deleted_channels_case_is_only_for_those_who_see_its_card(
    explain, bot, discord, server
):
    thread = await discord.add_thread(server.general, payloads.PRIVATE_THREAD)
    await discord.post(thread, FLAGGED)
    await bot.rest()
    assert "cannot read" in (await explain(discord.admin, case=1)).text
    await discord.dispatch("THREAD_DELETE", server.channels.pop(thread["id"]))
    del discord.messages[thread["id"]]
    assert "cannot read" in (await explain(discord.admin, case=1)).text
    assert SENTENCE in (await explain(case=1)).text


async def test_a_request_goes_ahead_of_the_backlog(explain, bot, discord, server, tmp_path):
    gate, queue = tmp_path / "gate", "rq:queue:memewarden"
    with Redis.from_url(bot.redis_url, decode_responses=True) as redis:
        try:
            for number in range(4):
                await discord.post(server.general, picture(text=str(number), held=gate))
            # The worker's one lane holds the first, and the other three wait.
            await eventually(lambda: redis.scard(TRACKED_KEY) == 4 and redis.llen(queue) == 3)
            asking = asyncio.create_task(explain(image=FLAGGED))
            await eventually(lambda: redis.llen(queue) == 4)
            assert redis.lindex(queue, -1).startswith("asked-")  # Workers take from the end.
        finally:
            gate.touch()
    assert SENTENCE in (await asking).text


async def test_a_request_that_no_worker_takes_is_given_up(explain, monkeypatch):
    monkeypatch.setattr(explainer, "PATIENCE_SECONDS", 0)
    assert "No worker answered" in (await explain(image=FLAGGED)).text
