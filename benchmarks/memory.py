"""The memory of `memewarden run`, with the real models, as images are posted on a local Discord."""

import asyncio
import os
import sys
import tempfile
from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path

import psutil
from aiohttp.test_utils import TestServer

from memewarden.config.settings import PREFIX
from memewarden.samples import HATEFUL, png
from memewarden.training.progress import progress
from tests.fakes.discord import TOKEN, FakeDiscord
from tests.fakes.fixtures import ROOT
from tests.fakes.posts import sql
from tests.fakes.waiting import eventually

READINGS = 4
PATIENCE_SECONDS = 3600
DONE = """
    SELECT count(*) FROM cases WHERE state = 'closed' AND NOT EXISTS (SELECT 1 FROM unexplained)
"""


async def megabytes(files: Sequence[Path]) -> dict[str, list[float]]:
    """Return each process's resident memory after each quarter of the files."""
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        discord = FakeDiscord()
        site = await stack.enter_async_context(TestServer(discord.app, access_log=None))
        discord.url = str(site.make_url("").origin())
        bot = await _start(stack, folder, discord.url)
        await eventually(lambda: discord.connected)
        server = await discord.add_server()
        await discord.setup(server, preset="balanced")

        async def moderated(images: Sequence[bytes], in_all: int) -> None:
            for data in images:
                await discord.post(server.general, data)
            await eventually(lambda: sql(folder, DONE) == [(in_all,)], PATIENCE_SECONDS)

        await moderated([png(HATEFUL)], 1)  # Its keywords show that the explainer is loaded.
        [worker] = [one for one in bot.children() if "worker" in one.cmdline()]
        readings: dict[str, list[float]] = {"worker": [], "bot": []}
        posted = 1
        for quarter in progress(range(READINGS), "Memory"):
            images = [file.read_bytes() for file in files[quarter::READINGS]]
            await moderated(images, posted := posted + len(images))
            for name, process in (("worker", worker), ("bot", bot)):
                readings[name].append(process.memory_info().rss / 1e6)
        return readings


async def _start(stack: AsyncExitStack, folder: Path, discord_url: str) -> psutil.Process:
    given = {"discord_token": TOKEN, "data_dir": folder, "key_file": folder / "key"}
    env = os.environ | {f"{PREFIX}{name.upper()}": str(value) for name, value in given.items()}
    env |= {f"{PREFIX}CONSOLE_PORT": "0", "PYTHONPATH": str(ROOT), "FAKE_DISCORD": discord_url}
    log = stack.enter_context((folder / "run.log").open("w"))
    run = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "tests.fakes.cli", "run", env=env, cwd=folder, stdout=log, stderr=log
    )
    stack.push_async_callback(run.wait)
    stack.callback(run.terminate)
    return psutil.Process(run.pid)
