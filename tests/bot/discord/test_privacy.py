import asyncio
from datetime import timedelta

import pytest
from redis import Redis

from tests.bot.discord.conftest import ALLOWED, FLAGGED, REMOVED
from tests.fakes.judge import picture
from tests.fakes.waiting import eventually


def on_disk(bot):
    return b"".join(file.read_bytes() for file in bot.settings.data_dir.iterdir())


async def test_expiry_takes_everything_off_the_card(card_for, bot):
    card = await card_for(FLAGGED, age=timedelta(days=31))
    await bot.stop()
    bot.sql("UPDATE cases SET created_at = datetime('now', '-31 days')")
    await bot.start()
    await eventually(lambda: card.text == "Case 1 has expired.")
    assert not card.files and not card.controls and bot.sql("SELECT * FROM images") == []


async def test_catching_up_does_not_bring_back_an_expired_case(card_for, bot, discord, server):
    await card_for(FLAGGED, age=timedelta(days=2))
    await bot.stop()
    bot.settings.keep_flagged_days = 1
    bot.sql("DELETE FROM cases")
    bot.sql("UPDATE cursors SET value = '1' WHERE name = 'messages'")
    discord.downloads.clear()
    await bot.start()
    await bot.listen()
    assert discord.downloads == []


async def test_purge_destroys_every_copy_of_an_image(card_for, click, bot, discord, server):
    image = picture(0.7, text="their words")
    card, twin, other = await card_for(image), await card_for(image), await card_for(FLAGGED)
    sealed = bot.sql("SELECT evidence, boxed, features, explanation FROM images LIMIT 1")[0]
    sure = await discord.click(card, "Purge")
    assert card.files and not discord.deleted
    await click(sure, "Purge it")

    for purged in (card, twin):
        assert not purged.files and "their words" not in purged.text and "was purged" in purged.text
    assert other.files and len(discord.deleted) == 1 and not discord.notices
    assert not any(copy[:40] in on_disk(bot) for copy in sealed)
    assert "was purged" in (await discord.command(server, "explain", case=1)).text


@pytest.mark.parametrize("fate", ["purged", "erased"])
async def test_an_explanation_under_way_shows_nothing_that_has_gone_since(
    bot, discord, server, tmp_path, fate
):
    gate = tmp_path / "gate"
    await discord.post(server.general, picture(0.7, fault=gate))
    [card] = await eventually(lambda: discord.cards(server))
    asking = asyncio.create_task(discord.command(server, "explain", case=1))
    with Redis.from_url(bot.redis_url) as redis:
        await eventually(lambda: redis.keys("*asked-*"))
    if fate == "purged":
        await discord.click(await discord.click(card, "Purge"), "Purge it")
    else:
        sure = await discord.command(server, "erase", member=discord.author)
        await discord.click(sure, "Erase it", by=discord.admin)
    gate.touch()
    answer = await asking
    assert f"was {fate}" in answer.text and not answer.files


async def test_a_server_can_choose_cards_without_pictures(card_for, discord, server):
    earlier = await card_for(FLAGGED)
    await discord.command(server, "settings", pictures=False)
    later, explained = await card_for(FLAGGED), await discord.command(server, "explain", case=1)
    assert earlier.files == later.files == explained.files == {}


async def test_erasing_a_member_reaches_the_database_the_cards_and_redis(
    card_for, click, bot, discord, server, tmp_path
):
    author, gate = discord.author, tmp_path / "gate"
    card = await card_for(REMOVED)
    await click(card, "Confirm")
    await discord.submit(
        await discord.click(discord.notices[0], "Appeal", by=author), "a", by=author
    )
    kept = await discord.post(server.general, picture(0.6, fault=gate), by=discord.colleague)
    await eventually(lambda: any(kept.link in each.text for each in discord.cards(server)))
    await bot.explaining()
    await discord.post(server.general, ALLOWED)
    with Redis.from_url(bot.redis_url) as redis:
        await eventually(lambda: redis.keys("memewarden:image:judge-*"))
        sure = await discord.command(server, "erase", member=author)
        assert "Manage Server" in (await discord.click(sure, "Erase it")).text
        assert "2 case(s)" in (await discord.click(sure, "Erase it", by=discord.admin)).text
        await eventually(lambda: not redis.keys("*judge-*"))
    gate.touch()
    await bot.restart()
    await bot.rest()

    assert card.text == "Case 1 was erased." and not card.files
    assert all(author["id"] not in each.text for each in discord.cards(server))
    assert author["id"].encode() not in on_disk(bot)
    assert bot.sql("SELECT post_id FROM cases") == [(kept["id"],)]


async def test_erasing_a_moderator_keeps_their_rulings_without_their_name(
    card_for, click, bot, discord, server
):
    card = await card_for(FLAGGED)
    await click(card, "Not hate")
    sure = await discord.command(server, "erase", member=discord.moderator)
    await click(sure, "Erase it", by=discord.admin)
    assert "Marked as not hate by someone whose data was erased" in card.text
    assert discord.moderator["id"].encode() not in on_disk(bot)


async def test_an_outage_deletes_nothing_and_is_caught_up_on(card_for, bot, discord, server):
    await card_for(FLAGGED)
    await discord.set_available(server, False)
    await bot.restart()
    assert bot.sql("SELECT left_at FROM communities") == [(None,)]
    await discord.post(server.general, FLAGGED)
    await discord.set_available(server, True)
    await bot.rest()
    assert len(discord.cards(server)) == 2


async def test_a_kick_and_a_new_invitation_delete_nothing(card_for, click, bot, discord, server):
    card = await card_for(FLAGGED)
    await discord.kick(server)
    await bot.listen()
    await discord.post(server.general, FLAGGED, content="while the bot was not wanted")
    bot.sql("UPDATE communities SET left_at = datetime(left_at, '-6 days')")
    await bot.restart()
    await discord.invite(server)
    assert await click(card, "Not hate") == "Marked as not hate."
    assert bot.sql("SELECT left_at FROM communities") == [(None,)]
    assert len(discord.cards(server)) == 1


async def test_a_servers_data_goes_seven_days_after_the_bot_leaves(
    card_for, click, bot, discord, server
):
    await click(await card_for(FLAGGED), "Not hate")
    await bot.stop()
    await discord.kick(server)
    await bot.start()
    bot.sql("UPDATE communities SET left_at = datetime(left_at, '-7 days', '-1 minute')")
    await bot.restart()
    await eventually(lambda: not bot.sql("SELECT 1 FROM communities"))
    for table in ("policies", "cases", "images", "rulings", "cursors WHERE community != ''"):
        assert bot.sql(f"SELECT * FROM {table}") == []
