import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from memewarden import samples
from memewarden.workers.queue import connect
from tests.fakes.discord import TOKEN
from tests.fakes.fixtures import discord, redis_url, settings, start, temp_dir
from tests.fakes.judge import picture
from tests.fakes.posts import FLAGS, sql
from tests.fakes.waiting import eventually

__all__ = ["discord", "redis_url", "settings", "start", "temp_dir"]

# Long enough to download and prepare the models.
FIRST_START_SECONDS = 1800


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


async def a_post_gets_a_card(discord):
    await eventually(lambda: discord.connected)
    server = await discord.add_server()
    await discord.setup(server, policy=FLAGS)
    await discord.post(server.general, picture(0.9))
    return await eventually(lambda: discord.cards(server))


async def test_real_models_judge_what_is_posted_under_each_servers_policy(start, discord, settings):
    run = await start("run", real_models=True, discord_token=TOKEN)
    await eventually(lambda: discord.connected)
    flagging, removing = await discord.add_server(), await discord.add_server()
    await discord.setup(flagging, preset="balanced")
    await discord.setup(removing, policy=FLAGS.replace(b"[flag]", b"[remove, notify]"))

    hateful = {}
    for server in (flagging, removing):
        await discord.post(server.general, samples.png(samples.HARMLESS))
        hateful[server] = (await discord.post(server.general, samples.png(samples.HATEFUL)))["id"]

    def all_closed():
        assert run.process.returncode is None, run.output
        return sql(settings.data_dir, "SELECT state FROM cases") == [("closed",)] * 4

    await eventually(all_closed, FIRST_START_SECONDS)
    for server, title in ((flagging, "Image flagged"), (removing, "Post removed")):
        [card] = discord.cards(server)
        assert card["embeds"][0]["title"] == f"Case 1: {title}"
        assert hateful[server] in str(card["embeds"])
        assert list(card.files) == ["SPOILER_evidence.jpg"]
    assert list(discord.deleted) == [hateful[removing]]
    assert len(discord.notices) == 1


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=repr)
async def test_run_moderates_and_however_it_ends_leaves_no_orphans(start, discord, temp_dir, stop):
    run = await start("run", discord_token=TOKEN)
    await a_post_gets_a_card(discord)
    children = run.descendants()
    run.process.send_signal(stop)
    status = await run.finish()

    assert children and await eventually(lambda: not any(map(is_alive, children)))
    assert f"oauth2/authorize?client_id={discord.bot['id']}" in run.output
    assert TOKEN not in run.output
    if stop != signal.SIGKILL:
        assert (status, list(temp_dir.iterdir())) == (0, [])
        assert "Traceback" not in run.output


async def test_run_outlives_its_redis(start, discord):
    run = await start("run", discord_token=TOKEN)
    await a_post_gets_a_card(discord)
    [redis] = [child for child in run.descendants() if child.name().endswith("-server")]
    redis.kill()
    assert len(await a_post_gets_a_card(discord)) == 1


@pytest.mark.parametrize("names", [["bot", "worker"], ["run"]], ids=" and ".join)
async def test_a_named_redis_is_used_and_its_password_is_not_logged(
    start, discord, redis_url, temp_dir, names
):
    with connect(redis_url) as redis:
        redis.config_set("requirepass", "hunter2")
    url = redis_url.replace("://", "://:hunter2@")
    tokens = {"bot": TOKEN, "run": TOKEN, "worker": ""}
    commands = [await start(name, redis_url=url, discord_token=tokens[name]) for name in names]
    await a_post_gets_a_card(discord)
    assert list(temp_dir.iterdir()) == []
    for command in commands:
        command.process.terminate()
        assert await command.finish() == 0
        assert "hunter2" not in command.output


async def test_run_with_no_token_shows_the_demo_and_how_to_get_one(start):
    run = await start("run")
    assert await run.finish() == 0
    assert "broken.png" in run.output and "MEMEWARDEN_DISCORD_TOKEN=" in run.output


@pytest.mark.parametrize(
    ("name", "given", "advice"),
    [
        ("run", {"discord_token": "hunter2"}, "Reset Token"),
        ("run", {"discord_token": TOKEN}, "switch on Message Content Intent"),
        ("run", {"discord_tokn": "hunter2"}, "Did you mean MEMEWARDEN_DISCORD_TOKEN?"),
        ("bot", {}, "needs a bot token"),
        ("worker", {}, "Set MEMEWARDEN_REDIS_URL"),
    ],
)
async def test_a_mistake_in_setting_up_comes_with_its_fix(start, discord, name, given, advice):
    discord.intent_enabled = False
    command = await start(name, **given)
    assert await command.finish() != 0
    assert advice in command.output
    assert "Traceback" not in command.output and "hunter2" not in command.output


async def test_a_misspelt_name_in_the_env_file_is_refused_and_others_are_let_be(start, tmp_path):
    (tmp_path / ".env").write_text("UNRELATED=1\nMEMEWARDEN_OCR=\nMEMEWARDEN_REDISURL=hunter2\n")
    worker = await start("worker")
    assert await worker.finish() != 0
    assert "MEMEWARDEN_REDISURL is not a setting" in worker.output
    assert "hunter2" not in worker.output


def test_the_bot_never_imports_torch():
    code = "import sys, memewarden.cli, memewarden.bot.service; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], timeout=120).returncode == 0
