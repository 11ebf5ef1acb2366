import logging

import pytest
import pytest_asyncio

from memewarden.errors import MemewardenError
from memewarden.workers.private_redis import private_redis
from tests.fakes.fixtures import fake_worker
from tests.fakes.reddit import FakeReddit, SimulatedTime
from tests.fakes.reddit_bot import SteppedBot, reddit_settings

POLICY = """
hate_reasons: ["Rule 1: No hate, ever"]
rules:
  - {name: certain, when: {hate: ">= 0.9"}, do: [remove, notify]}
  - {name: hate, when: {hate: ">= 0.5"}, do: [flag]}
"""


@pytest_asyncio.fixture(scope="package", loop_scope="package")
async def worker_url():
    async with private_redis() as url, fake_worker(url):
        yield url


@pytest.fixture
def clock(monkeypatch):
    clock = SimulatedTime()
    clock.install(monkeypatch.setattr)
    return clock


@pytest.fixture
async def reddit(clock, monkeypatch):
    async with FakeReddit(clock).serving(monkeypatch.setattr) as reddit:
        yield reddit


@pytest.fixture
async def bot(reddit, clock, tmp_path, migrated, worker_url, caplog):
    """A bot that is allowed in r/Memes, r/Pics and r/Art, and that nobody has invited."""
    caplog.set_level(logging.INFO, "memewarden")
    settings = reddit_settings(tmp_path, ["Memes", "Pics", "Art"])
    for name in ("Memes", "Pics", "Art"):
        reddit.subreddit(name)
    async with SteppedBot(clock, settings, worker_url) as bot:
        yield bot
    # A duty outlasts its own bugs, which must not pass unnoticed.
    logged = (record.exc_info[1] for record in caplog.get_records("call") if record.exc_info)
    assert [error for error in logged if not isinstance(error, MemewardenError)] == []


@pytest.fixture
async def memes(bot, reddit):
    """A subreddit that flags from 0.5, and removes from 0.9."""
    reddit.invite("Memes")
    reddit.edit_wiki("Memes", POLICY)
    await bot.run()
    return reddit.subreddit("Memes")
