import asyncio
import logging
from contextlib import suppress

import pytest
from discord import Permissions
from pydantic import SecretStr
from redis import Redis

from memewarden.bot import draining, service
from memewarden.bot.discord import patience, permissions
from memewarden.workers.wire import held_key
from tests.fakes.discord import TOKEN
from tests.fakes.judge import picture
from tests.fakes.posts import REMOVES, sql
from tests.fakes.waiting import eventually

ALLOWED, FLAGGED, REMOVED = picture(0.1), picture(0.7), picture(0.95)
TIMES_OUT = REMOVES.replace(b"[remove, notify]", b"[remove, notify, timeout], timeout: 2h")
WORK_LEFT = """
    SELECT 1 FROM cases WHERE state != 'closed'
    UNION SELECT 1 FROM images WHERE NOT settled
    UNION SELECT 1 FROM backlog
    UNION SELECT 1 FROM unexplained
    UNION SELECT 1 FROM retired_cards
"""


class Bot:
    """The whole bot, as a task of the test's own loop."""

    def __init__(self, discord, settings, redis_url):
        self.discord, self.redis_url = discord, redis_url
        self.settings = settings.model_copy(update={"discord_token": SecretStr(TOKEN)})

    async def start(self):
        self.task = asyncio.create_task(service.serve(self.settings, redis_url=self.redis_url))
        await eventually(
            lambda: self.discord.connected or (self.task.done() and self.task.result())
        )
        await self.listen()

    async def stop(self):
        self.task.cancel()
        await eventually(self.task.done)
        with suppress(asyncio.CancelledError):
            await self.task
        await eventually(lambda: not self.discord.connected)

    async def restart(self):
        await self.stop()
        await self.start()

    async def listen(self):
        """Wait until every event so far has been handled."""
        await self.discord.caught_up()
        for _ in range(50):  # discord.py announces each server a few turns of the loop later.
            await asyncio.sleep(0)
        await eventually(lambda: not self.handlers())

    def handlers(self):
        names = (task.get_name() for task in asyncio.all_tasks())
        return [name for name in names if name.startswith(("discord.py: on_", "CommandTree"))]

    async def rest(self):
        """Wait until everything posted so far has been dealt with."""
        await self.listen()
        await eventually(lambda: not self.sql(WORK_LEFT))

    async def explaining(self):
        """Wait until the worker has taken an image to explain. Its card can come before that."""
        with Redis.from_url(self.redis_url, decode_responses=True) as redis:

            def in_hand():
                return [job for key in redis.keys(held_key("*")) for job in redis.lrange(key, 0, 0)]

            await eventually(lambda: any(job.startswith("explain-") for job in in_hand()))

    def sql(self, statement):
        return sql(self.settings.data_dir, statement)


@pytest.fixture
async def bot(discord, settings, migrated, redis_with_worker, monkeypatch, caplog):
    monkeypatch.setattr(draining, "DRAIN_SECONDS", 0)  # So that a stop is as good as a crash.
    monkeypatch.setattr(patience, "FIRST_PAUSE_SECONDS", 0.05)
    bot = Bot(discord, settings, redis_with_worker)
    await bot.start()
    yield bot
    await bot.stop()
    assert [r for r in caplog.get_records("call") if r.levelno >= logging.ERROR] == []


@pytest.fixture
async def server(bot, discord):
    """A server that flags from 0.5, and removes from 0.9."""
    server = await discord.add_server(permissions.INVITE | Permissions(moderate_members=True))
    await bot.listen()
    assert "I am scanning" in (await discord.setup(server, policy=REMOVES)).text
    return server


@pytest.fixture
def card_for(bot, discord, server):
    """Post in the server, and return the one card that follows."""

    async def card_for(*files, **fields):
        before = len(discord.cards(server))
        await discord.post(server.general, *files, **fields)
        await bot.rest()
        [card] = discord.cards(server)[before:]
        return card

    return card_for


@pytest.fixture
def click(bot, discord):
    """Use a control, let all that follows happen, and return the answer's words."""

    async def click(*control, **who):
        answer = await discord.click(*control, **who)
        await bot.rest()
        return answer.text

    return click
