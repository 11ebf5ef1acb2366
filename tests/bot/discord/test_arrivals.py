import asyncio
from datetime import timedelta

import pytest
from aiohttp import web

from memewarden.bot.discord import listener
from tests.bot.discord.conftest import ALLOWED, FLAGGED, REMOVED
from tests.fakes.discord import payloads
from tests.fakes.judge import picture
from tests.fakes.posts import FLAGS, REMOVES
from tests.fakes.waiting import eventually

ID = "1234567890123456789"
CURSOR = "SELECT value FROM cursors WHERE name = 'messages'"
PNG_STICKER, LOTTIE = 1, 3


def served_only_with(**query):
    """A file that is a video, unless the proxy is asked for it in this way."""

    async def handler(request):
        asked = query.items() <= dict(request.query).items()
        return web.Response(body=FLAGGED if asked else b"\0\0\0\x20ftypisom" + bytes(100))

    return handler


def sticker(discord):
    discord.host(FLAGGED, "stickers", f"{ID}.png")
    kinds = {ID: PNG_STICKER, "2": LOTTIE}
    return {"sticker_items": [{"id": i, "name": "s", "format_type": k} for i, k in kinds.items()]}


def emoji(discord, markup="<:a:{}>", file="{}.png"):
    discord.host(FLAGGED, "emojis", file.format(ID))
    return {"content": f"look {markup.format(ID)} and {markup.format(ID)}"}


def in_container(component):
    return {"flags": 1 << 15, "components": [{"type": 17, "components": [component]}]}


def forward(fields):
    snapshot = dict(payloads.Message("1", None)) | fields
    reference = {"type": 1, "channel_id": "1", "message_id": "1"}
    return {"message_reference": reference, "message_snapshots": [{"message": snapshot}]}


def media(discord):
    return discord.embed(FLAGGED)["thumbnail"]


ROUTES = {
    "spoiler flag": lambda d: {"attachments": [d.upload(FLAGGED) | {"flags": 1 << 3}]},
    "spoiler name": lambda d: {"attachments": [d.upload(FLAGGED, "SPOILER_a.png")]},
    "spoilered link": lambda d: {"content": "||a link||", "embeds": [d.embed(FLAGGED)]},
    "rich embed": lambda d: {"embeds": [d.embed(FLAGGED, "rich", "image")]},
    "link preview": lambda d: {"embeds": [d.embed(FLAGGED, "article")]},
    "gif pick": lambda d: {"embeds": [d.embed(FLAGGED, "gifv") | {"video": {"url": "a.mp4"}}]},
    "linked video": lambda d: {
        "embeds": [d.embed(served_only_with(format="jpeg"), "video", "video")]
    },
    "video": lambda d: {
        "attachments": [d.upload(served_only_with(format="jpeg"), "a.mp4", "video/mp4")]
    },
    "sticker": sticker,
    "emoji": emoji,
    "animated emoji": lambda d: emoji(d, "<a:a:{}>", "{}.webp"),
    "gallery": lambda d: in_container({"type": 12, "items": [{"media": media(d)}]}),
    "section": lambda d: in_container(
        {"type": 9, "components": [], "accessory": {"type": 11, "media": media(d)}}
    ),
    "file component": lambda d: in_container({"type": 13, "file": d.upload(FLAGGED)}),
    "emoji in a component": lambda d: in_container({"type": 10, **emoji(d)}),
    "forwarded file": lambda d: forward({"attachments": [d.upload(FLAGGED)]}),
    "forwarded link": lambda d: forward({"embeds": [d.embed(FLAGGED)]}),
    "forwarded sticker": lambda d: forward(sticker(d)),
}


@pytest.mark.parametrize("route", ROUTES)
async def test_an_image_is_judged_alike_however_it_arrives(bot, discord, server, route):
    message = payloads.Message(server.general["id"], discord.author, **ROUTES[route](discord))
    await discord.publish("MESSAGE_CREATE", message)
    await bot.rest()
    [card] = discord.cards(server)
    assert "Hate **70%**" in card.text and f"Author: <@{discord.author['id']}>" in card.text
    assert bot.sql("SELECT count(*) FROM images") == [(1,)]


async def test_what_nobody_sees_as_a_picture_opens_no_case(bot, discord, server):
    async def dead(request):
        return web.Response(status=404)

    await discord.post(server.general, **emoji(discord, "`<:a:{}>`"))
    await discord.post(server.general, embeds=[discord.embed(dead, "article")])
    await discord.post(server.general, embeds=[{"type": "rich", "image": {"url": "a.png"}}])
    await bot.rest()
    assert bot.sql("SELECT * FROM cases") == []


async def test_a_link_edited_into_a_message_that_is_then_pinned_is_scanned_once(
    bot, discord, server
):
    message = await discord.post(server.general, content="clean")
    embed = discord.embed(FLAGGED)
    discord.downloads.clear()
    await discord.update(message, content="a link", edited_timestamp=payloads.ago())
    await discord.update(message, embeds=[embed])
    await bot.rest()
    embed["thumbnail"]["proxy_url"] += "0"  # Discord signs it afresh.
    await discord.update(message, pinned=True)
    await bot.rest()
    assert len(discord.cards(server)) == len(discord.downloads) == 1


async def test_pinning_an_old_message_scans_nothing_but_editing_it_does(bot, discord, server):
    old = payloads.Message(server.general["id"], discord.author, timedelta(days=9))
    await discord.update(old, embeds=[discord.embed(FLAGGED)], pinned=True)
    await bot.rest()
    assert discord.cards(server) == []
    await discord.update(old, edited_timestamp=payloads.ago())
    await bot.rest()
    assert len(discord.cards(server)) == 1


async def test_late_embeds_make_one_case_graver_on_one_card(bot, discord, server):
    message = await discord.post(server.general, ALLOWED)
    for image in (FLAGGED, picture(0.6), REMOVED):
        await bot.rest()
        await discord.update(message, embeds=[*message["embeds"], discord.embed(image)])
    await bot.rest()
    [card] = discord.cards(server)
    assert "Case 1: Post removed" in card.text and "image 4 of 4" in card.text


async def test_an_image_edited_into_a_cleared_post_gets_a_new_card(click, bot, discord, server):
    message = await discord.post(server.general, FLAGGED)
    await bot.rest()
    await click(discord.cards(server)[0], "Not hate")
    await discord.update(message, embeds=[discord.embed(picture(0.6))])
    await bot.rest()
    old, new = discord.cards(server)
    assert "has a new card" in old.text and not old.files
    assert "Hate **60%**" in new.text and "Not hate" in new.controls
    assert bot.sql("SELECT position, hate FROM rulings") == [(0, False)]


@pytest.mark.parametrize("kind", [payloads.TEXT, payloads.FORUM], ids=["thread", "forum post"])
async def test_threads_follow_their_parents(bot, discord, server, kind):
    exempt, watched = [await discord.add_channel(server, kind) for _ in range(2)]
    in_category = await discord.add_channel(server, kind, parent_id=server.category["id"])
    ids = f"exempt: {{channels: [{exempt['id']}, {server.category['id']}]}}"
    await discord.setup(server, policy=FLAGS + ids.encode())
    for parent in (exempt, in_category, watched):
        message = await discord.post(await discord.add_thread(parent), FLAGGED)
    await bot.rest()
    assert bot.sql("SELECT post_id FROM cases") == [(message["id"],)]


async def test_what_is_posted_during_downtime_is_only_flagged(bot, discord, server):
    await discord.setup(server, policy=REMOVES + f"exempt: {{roles: {server.moderators}}}".encode())
    thread = await discord.add_thread(server.general)
    await discord.post(server.general, FLAGGED)
    await bot.rest()
    await bot.stop()
    for _ in range(101):
        await discord.post(server.general, content="chat")
    await discord.post(server.general, REMOVED)
    await discord.post(thread, REMOVED)
    await discord.post(server.general, REMOVED, by=discord.moderator)
    await bot.start()
    await bot.rest()
    await bot.restart()
    await bot.rest()
    _, *late = discord.cards(server)
    assert ["posted while the bot was offline" in card.text for card in late] == [True, True]
    assert not discord.deleted and not discord.notices


async def test_catching_up_outlasts_a_fault_at_discord(bot, discord, server):
    await bot.stop()
    await discord.post(server.general, FLAGGED)
    discord.history_faults = 3
    await bot.start()
    await bot.rest()
    assert len(discord.cards(server)) == 1 and not discord.history_faults


@pytest.mark.parametrize("event", ["MESSAGE_CREATE", "MESSAGE_UPDATE"])
async def test_a_live_message_outlasts_a_fault_at_discord(bot, discord, server, event):
    thread = payloads.thread(server.general)
    server.channels[thread["id"]] = thread  # Unannounced, so the bot has to look it up.
    discord.channel_faults = 1
    message = payloads.Message(thread["id"], discord.author, attachments=[discord.upload(FLAGGED)])
    await discord.publish(event, message)
    await bot.rest()
    assert len(discord.cards(server)) == 1 and not discord.channel_faults


async def test_a_thread_that_was_archived_during_downtime_is_caught_up_on(
    bot, discord, server, monkeypatch
):
    monkeypatch.setattr(listener, "SHORTEST_THREAD_LIFE", timedelta())
    await bot.stop()
    thread = await discord.add_thread(server.general)
    await discord.post(thread, FLAGGED)
    thread["thread_metadata"] |= {"archived": True, "archive_timestamp": payloads.ago()}
    await bot.start()
    await bot.rest()
    assert len(discord.cards(server)) == 1


async def test_the_cursor_never_passes_a_post_that_is_still_downloading(
    bot, discord, server, monkeypatch
):
    monkeypatch.setattr(listener, "TRAIL", timedelta(milliseconds=1))
    release = asyncio.Event()

    async def slow(request):
        await release.wait()
        return web.Response(body=FLAGGED)

    stuck = await discord.post(server.general, discord.upload(slow))
    await eventually(lambda: stuck["attachments"][0]["id"] in discord.downloads)
    await discord.post(server.general, ALLOWED)
    await eventually(lambda: bot.sql("SELECT 1 FROM cases WHERE state = 'closed'"))
    assert bot.sql(CURSOR)[0][0] < stuck["id"]

    release.set()
    await bot.rest()
    await discord.post(server.general, content="chat")
    await bot.rest()
    assert bot.sql(CURSOR)[0][0] > stuck["id"]


@pytest.mark.parametrize("upgraded", [False, True], ids=["set up", "upgraded"])
async def test_a_first_start_scans_no_history(bot, discord, upgraded):
    server = await discord.add_server()
    await discord.post(server.general, FLAGGED, age=timedelta(seconds=1))
    await bot.rest()
    await discord.setup(server)
    await bot.stop()
    if upgraded:
        bot.sql("DELETE FROM cursors")
    await bot.start()
    await bot.rest()
    assert discord.downloads == []
