import asyncio
import json
import os
import subprocess
import sys
from urllib.parse import unquote

import psutil
import pytest
from pydantic import SecretStr
from typer.testing import CliRunner

from memewarden.cli import app, operations
from memewarden.doctor.running import bot_is_live, bot_readiness
from tests.fakes.discord import TOKEN
from tests.fakes.fixtures import ROOT, discord, fake_worker, redis_url, start, temp_dir
from tests.fakes.judge import picture
from tests.fakes.postgres import PASSWORD
from tests.fakes.posts import FLAGS
from tests.fakes.waiting import eventually
from tests.store.conftest import settings

__all__ = ["discord", "redis_url", "settings", "start", "temp_dir"]


@pytest.fixture
def database():
    return "postgres"


async def test_a_bot_waits_for_its_database_and_redis_and_loses_no_post(
    start, discord, settings, postgres, redis_url, temp_dir, monkeypatch
):
    late_redis = temp_dir / "redis.sock"
    given = {"redis_url": f"unix://{late_redis}", "discord_token": TOKEN}
    with postgres.down():
        bot = await start("bot", log_format="json", **given)
        await eventually(lambda: "Waiting for the database" in bot.output)
    await eventually(lambda: discord.connected)
    server = await discord.add_server()
    await discord.setup(server, policy=FLAGS)

    sockets = psutil.Process(bot.process.pid).net_connections
    [port] = await eventually(lambda: [s.laddr.port for s in sockets() if s.status == "LISTEN"])
    here = settings.model_copy(update={"console_port": port})

    async def until_only_down(*parts):
        expected = {part: part not in parts for part in ("database", "redis", "workers", "discord")}
        await eventually(lambda: bot_readiness(here) == expected)

    await until_only_down("redis", "workers")
    with postgres.down():
        await discord.post(server.general, picture(0.9))
        await eventually(lambda: "will be tried again" in bot.output)
        await until_only_down("database", "redis", "workers")
        assert bot_is_live(here)
    late_redis.symlink_to(unquote(redis_url.removeprefix("unix://")))
    async with fake_worker(redis_url):
        assert len(await eventually(lambda: discord.cards(server))) == 1
        await until_only_down()

        shared = {name: SecretStr(value) for name, value in given.items()}
        monkeypatch.setattr(operations, "settings_for", lambda: here.model_copy(update=shared))
        doctor = await asyncio.to_thread(CliRunner().invoke, app, ["doctor"])
        for words in ("grants all that the bot needs", "1 ready", "It is running, and ready"):
            assert words in doctor.output

    bot.process.terminate()
    assert await bot.finish() == 0 and not bot_is_live(here)
    log = bot.log.read_text()
    records = [
        json.loads(line)
        for line in log.splitlines()
        if "nvite" not in line and "oauth2" not in line
    ]
    assert not any("exception" in record for record in records)
    assert PASSWORD not in log and TOKEN not in log


@pytest.mark.parametrize("command", ["doctor", "health"])
def test_a_fault_shows_in_the_exit_status(command, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMEWARDEN_DATA_DIR", str(tmp_path))
    monkeypatch.setattr("memewarden.doctor.running._get", lambda *_: (503, b""))
    assert CliRunner().invoke(app, [command], catch_exceptions=False).exit_code == 1


def test_the_help_imports_nothing_slow():
    argv = [sys.executable, "-X", "importtime", "-m", "memewarden", "--help"]
    env = os.environ | {"PYTHONPATH": str(ROOT)}
    ended = subprocess.run(argv, env=env, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in ended.stderr.splitlines()}
    assert "typer" in imported and "doctor" in ended.stdout
    assert not imported & {"pydantic", "numpy", "sqlalchemy", "aiohttp", "redis", "torch"}
