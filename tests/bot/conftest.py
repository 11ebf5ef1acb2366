import asyncio
from contextlib import suppress

import pytest
import pytest_asyncio
from pydantic import SecretStr

from memewarden.bot.service import serve
from memewarden.workers.private_redis import private_redis
from tests.fakes.discord import TOKEN
from tests.fakes.fixtures import discord, fake_worker, queue, redis_url, settings, store
from tests.fakes.posts import REMOVES, sql
from tests.fakes.waiting import eventually

__all__ = ["discord", "queue", "redis_url", "settings", "store"]


class Bot:
    """The whole bot, as a task of the test's own loop."""

    def __init__(self, discord, settings, redis_url):
        self.discord, self.redis_url = discord, redis_url
        self.settings = settings.model_copy(update={"discord_token": SecretStr(TOKEN)})

    async def start(self):
        self.task = asyncio.create_task(serve(self.settings, redis_url=self.redis_url))
        await eventually(
            lambda: self.discord.connected or (self.task.done() and self.task.result())
        )

    async def stop(self):
        self.task.cancel()
        with suppress(asyncio.CancelledError):
            await self.task
        await eventually(lambda: not self.discord.connected)

    async def rest(self):
        """Wait until everything posted so far has been dealt with."""
        await self.discord.caught_up()
        handlers = "discord.py: on_"
        await eventually(lambda: all(handlers not in t.get_name() for t in asyncio.all_tasks()))
        await eventually(lambda: not self.sql("SELECT 1 FROM cases WHERE state != 'closed'"))

    def sql(self, statement):
        return sql(self.settings.data_dir, statement)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def redis_with_worker():
    async with private_redis() as url, fake_worker(url):
        yield url


@pytest.fixture
async def bot(discord, settings, redis_with_worker):
    bot = Bot(discord, settings, redis_with_worker)
    await bot.start()
    yield bot
    await bot.stop()


@pytest.fixture
async def server(bot, discord):
    """A server that flags from 0.5, and removes from 0.9."""
    server = await discord.add_server()
    assert "I am scanning" in await discord.setup(server, policy=REMOVES)
    return server
