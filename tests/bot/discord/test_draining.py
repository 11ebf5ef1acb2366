import asyncio
import logging

import pytest
from aiohttp import web

from memewarden.bot import draining
from tests.bot.discord.conftest import FLAGGED
from tests.fakes.waiting import eventually


@pytest.fixture
def begin_to_stop(bot, caplog, monkeypatch):
    monkeypatch.setattr(draining, "DRAIN_SECONDS", 90)
    caplog.set_level(logging.INFO, draining.__name__)

    async def begin_to_stop():
        stopping = asyncio.create_task(bot.stop())
        await eventually(lambda: "before stopping" in caplog.text)
        return stopping

    return begin_to_stop


@pytest.fixture
async def release(discord, server):
    """An event without which a download that has begun does not end."""

    async def slow(request):
        await release.wait()
        return web.Response(body=FLAGGED)

    release = asyncio.Event()
    post = await discord.post(server.general, discord.upload(slow))
    await eventually(lambda: post["attachments"][0]["id"] in discord.downloads)
    yield release
    release.set()


async def test_a_download_under_way_is_saved(bot, release, begin_to_stop):
    stopping = await begin_to_stop()
    release.set()
    await stopping
    assert bot.sql("SELECT count(*) FROM backlog") == [(1,)]


async def test_an_action_under_way_is_recorded(bot, discord, server, begin_to_stop):
    discord.answering.clear()
    await discord.post(server.general, FLAGGED)
    await eventually(lambda: discord.cards(server))
    stopping = await begin_to_stop()
    discord.answering.set()
    await stopping
    assert bot.sql("SELECT action, state FROM actions") == [("flag", "done")]


async def test_what_outlasts_the_drain_is_taken_up_by_the_next_start(
    bot, discord, server, release, monkeypatch
):
    monkeypatch.setattr(draining, "DRAIN_SECONDS", 0)
    await bot.stop()
    assert bot.sql("SELECT * FROM cases") == []
    release.set()
    await bot.start()
    await bot.rest()
    assert len(discord.cards(server)) == 1
