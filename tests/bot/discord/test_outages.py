import asyncio
from contextlib import suppress
from datetime import timedelta

import pytest
from aiohttp import web
from discord.backoff import ExponentialBackoff

from memewarden.bot import media, watch
from memewarden.bot.discord import listener
from memewarden.bot.discord.client import Client
from memewarden.errors import StoreUnavailable
from memewarden.store.opening import Opening
from tests.bot.discord.conftest import ALLOWED, FLAGGED, REMOVED
from tests.fakes.discord.payloads import Message
from tests.fakes.waiting import eventually


class Host:
    """Serves one file, with a 503 until it is up."""

    def __init__(self, content):
        self.content, self.is_up, self.refused = content, False, 0

    async def __call__(self, request):
        self.refused += not self.is_up
        return web.Response(body=self.content) if self.is_up else web.Response(status=503)


@pytest.mark.parametrize("path", ["/api", "/api/applications", "/gateway"])
async def test_an_outage_at_start_up_is_waited_out(bot, discord, server, path, monkeypatch, caplog):
    monkeypatch.setattr(ExponentialBackoff, "delay", lambda _: 0)
    await bot.stop()
    await discord.post(server.general, FLAGGED)
    discord.down.add(path)
    starting = asyncio.create_task(bot.start())
    await eventually(lambda: discord.refusals.count((503, 0)) > 2)
    discord.down.clear()
    await starting
    await bot.rest()
    assert len(discord.cards(server)) == 1
    # discord.py logs a reconnection as an error.
    caplog.records[:] = [each for each in caplog.records if each.name != "discord.client"]


async def test_a_stop_that_discord_py_misses_still_stops_the_bot(bot, monkeypatch):
    connect = Client.connect

    async def deaf_at_first(client):
        with suppress(asyncio.CancelledError):
            await connect(client)
        await asyncio.Future()

    monkeypatch.setattr(Client, "connect", deaf_at_first)
    await bot.restart()
    await bot.stop()
    assert bot.task.cancelled()


async def test_what_is_posted_while_the_gateway_is_lost_is_caught_up_on(
    bot, discord, server, monkeypatch
):
    monkeypatch.setattr(Client, "before_identify_hook", lambda *_, **__: asyncio.sleep(0))
    await discord.hang_up()
    await discord.post(server.general, FLAGGED)
    assert await eventually(lambda: discord.cards(server))


async def test_a_new_post_that_catching_up_sees_first_is_not_late(bot, discord, server):
    await bot.stop()
    await discord.post(server.general, FLAGGED)
    new = Message(server.general["id"], discord.author, attachments=[discord.upload(REMOVED)])
    discord.messages[server.general["id"]][new["id"]] = new
    await bot.start()
    await discord.publish("MESSAGE_CREATE", new)
    await bot.rest()
    assert list(discord.deleted) == [new["id"]]


@pytest.mark.parametrize("late", [False, True], ids=["live", "late"])
async def test_an_image_outlasts_its_media_host_and_holds_up_no_other(bot, discord, server, late):
    host = Host(FLAGGED)
    if late:
        await bot.stop()
    await discord.post(server.general, ALLOWED, discord.upload(host))
    await discord.post(server.general, discord.upload(host), FLAGGED)
    starting = asyncio.create_task(bot.start() if late else asyncio.sleep(0))
    await eventually(lambda: host.refused > 7 and discord.cards(server))
    host.is_up = True
    await starting
    await bot.rest()
    texts = [card.text for card in discord.cards(server)]
    assert ["Hate **70%**" in text and "not scanned" not in text for text in texts] == [True, True]


async def test_a_host_that_never_recovers_ends_as_not_scanned(card_for, discord, monkeypatch):
    monkeypatch.setattr(media, "OUTAGE_SECONDS", 0.1)
    monkeypatch.setattr(media, "RETRY_PAUSES", ())
    assert "HTTP status 503" in (await card_for(discord.upload(Host(FLAGGED)))).text


async def test_a_restart_finds_a_link_whose_picture_was_still_awaited(
    bot, discord, server, monkeypatch
):
    monkeypatch.setattr(listener, "TRAIL", timedelta(milliseconds=1))
    host = Host(FLAGGED)
    message = await discord.post(server.general, content="a link")
    await bot.listen()
    await discord.update(message, embeds=[discord.embed(host)])
    await eventually(lambda: host.refused > 1)
    await discord.post(server.general, ALLOWED)
    await eventually(lambda: bot.sql("SELECT 1 FROM cases WHERE state = 'closed'"))
    await bot.stop()
    assert not bot.handlers()
    host.is_up = True
    await bot.start()
    await bot.rest()
    assert len(discord.cards(server)) == 1


@pytest.mark.parametrize("late", [False, True], ids=["live", "late"])
async def test_a_post_outlasts_the_database(bot, discord, server, monkeypatch, late):
    faults, save = [StoreUnavailable("The database is down.")] * 3, Opening.save

    def failing(*args, **options):
        if faults:
            raise faults.pop()
        return save(*args, **options)

    monkeypatch.setattr(Opening, "save", failing)
    if late:
        await bot.stop()
    await discord.post(server.general, REMOVED)
    if late:
        await bot.start()
    await bot.rest()
    assert len(discord.cards(server)) == 1 and len(discord.deleted) == (not late) and not faults


async def test_the_review_channel_hears_once_of_a_stop_and_once_of_its_end(
    bot, discord, server, redis_url, monkeypatch
):
    def titles():
        return [card["embeds"][0]["title"].partition(" (")[0] for card in discord.cards(server)]

    for name in ("WARM_UP", "CALM"):
        monkeypatch.setattr(watch, name, timedelta())
    monkeypatch.setattr(watch, "REST_SECONDS", 0.05)
    with_worker, bot.redis_url = bot.redis_url, redis_url
    await bot.restart()
    discord.answering.clear()
    await discord.post(server.general, ALLOWED)
    await eventually(titles)
    await bot.stop()
    discord.answering.set()
    discord.nonces.clear()
    await bot.start()
    await eventually(lambda: bot.sql("""SELECT 1 FROM cursors WHERE value LIKE '%"told":"no%'"""))
    assert "Scanning has stopped" in (await discord.command(server, "status")).text
    bot.redis_url = with_worker
    await bot.restart()
    await eventually(lambda: len(titles()) > 1)
    assert titles() == ["Scanning has stopped", "Scanning is back to normal"]


async def test_an_action_outlasts_an_outage_and_logs_no_traceback(bot, discord, server, caplog):
    discord.down.add("/api/channels")
    await discord.post(server.general, REMOVED)
    await eventually(lambda: "will be tried again" in caplog.text)
    discord.down.clear()
    await bot.rest()
    assert len(discord.cards(server)) == len(discord.notices) == len(discord.deleted) == 1
    assert "Traceback" not in caplog.text
