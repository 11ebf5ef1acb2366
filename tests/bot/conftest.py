import pytest_asyncio

from memewarden.workers.private_redis import private_redis
from tests.fakes.fixtures import discord, fake_worker, queue, redis_url, settings, store

__all__ = ["discord", "queue", "redis_url", "settings", "store"]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def redis_with_worker():
    """With one lane, a job that a test holds back keeps the rest in the queue."""
    async with private_redis() as url, fake_worker(url, LANES="1"):
        yield url
