"""Fixtures for the spine: a real store, a real Redis, real processes and the fake Discord."""

import asyncio
import os
import sys
import tempfile
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest
from aiohttp.test_utils import TestServer

from memewarden.config.settings import PREFIX, Settings
from memewarden.store import open_configured
from memewarden.workers import supervisor
from memewarden.workers.private_redis import private_redis
from memewarden.workers.queue import JobQueue
from memewarden.workers.wire import connect
from tests.fakes.discord import FakeDiscord, point_client_at

ROOT = Path(__file__).parents[2]


@asynccontextmanager
async def fake_worker(redis_url, **env):
    """Run the real worker under the real supervisor, with the fake judge."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(supervisor, "WORKER_COMMAND", (sys.executable, "-m", "tests.fakes.judge"))
        for name, value in (env | {"PYTHONPATH": str(ROOT)}).items():
            patch.setenv(name, value)
        worker = supervisor.local_worker(redis_url)
    async with worker:
        yield


@pytest.fixture
def settings(tmp_path):
    return Settings(_env_file=None, data_dir=tmp_path / "data", key_file=tmp_path / "key")


@pytest.fixture
def store(settings):
    with open_configured(settings) as store:
        yield store


@pytest.fixture
async def redis_url():
    async with private_redis() as url:
        yield url


@pytest.fixture
def queue(redis_url):
    with connect(redis_url) as connection:
        yield JobQueue(connection)


@pytest.fixture
async def discord(monkeypatch):
    fake = FakeDiscord()
    async with TestServer(fake.app) as server:
        fake.url = str(server.make_url("").origin())
        point_client_at(fake.url, monkeypatch.setattr)
        yield fake
        fake.answering.set()


@dataclass
class Command:
    """A running `memewarden` command."""

    process: asyncio.subprocess.Process
    log: Path

    @property
    def output(self):
        """Everything printed so far, with line breaks undone."""
        return " ".join(self.log.read_text().split())

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    async def finish(self, seconds=120):
        return await asyncio.wait_for(self.process.wait(), seconds)


@pytest.fixture
def temp_dir():
    """The commands' TMPDIR, short enough for a Unix socket's path."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@pytest.fixture
async def start(settings, discord, tmp_path, temp_dir):
    """Start a command against the fake Discord. Keywords are MEMEWARDEN_ settings."""
    commands = []

    async def start(name, *arguments, real_models=False, **given):
        given |= {"data_dir": settings.data_dir, "key_file": settings.key_file}
        if settings.database_url:
            given.setdefault("database_url", settings.database_url.get_secret_value())
        env = os.environ | {f"{PREFIX}{key.upper()}": str(value) for key, value in given.items()}
        env |= {"PYTHONPATH": str(ROOT), "TMPDIR": str(temp_dir), "COLUMNS": "200"}
        env |= {"FAKE_DISCORD": discord.url, "FAKE_JUDGE": "" if real_models else "1"}
        log = tmp_path / f"command-{len(commands)}.log"
        with log.open("w") as file:
            argv = (sys.executable, "-m", "tests.fakes.cli", name, *arguments)
            process = await asyncio.create_subprocess_exec(
                *argv, env=env, cwd=tmp_path, stdout=file, stderr=file
            )
        commands.append(Command(process, log))
        return commands[-1]

    yield start
    for command in commands:
        if command.process.returncode is None:
            command.process.terminate()
        await command.finish()
        print(command.log.read_text())
