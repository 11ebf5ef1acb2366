import shutil

import pytest
import pytest_asyncio

from memewarden.store import open_store
from memewarden.workers.private_redis import private_redis
from tests.fakes.fixtures import discord, fake_worker, queue, redis_url, settings, store

__all__ = ["discord", "queue", "redis_url", "settings", "store"]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def redis_with_worker():
    """With one lane, a job that a test holds back keeps the rest in the queue."""
    async with private_redis() as url, fake_worker(url, LANES="1", STUCK_AFTER="600"):
        yield url


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("empty-store")
    with open_store(folder / "data", folder / "key"):
        return folder


@pytest.fixture
def migrated(empty_store, tmp_path):
    """Spare a bot the migrations, which would be a fifth of the cost of its test."""
    shutil.copytree(empty_store, tmp_path, dirs_exist_ok=True)
