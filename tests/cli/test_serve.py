import re
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import httpx
import psutil
import pytest

from memewarden import samples
from memewarden.workers.wire import connect
from tests.fakes.console import CLIENT
from tests.fakes.discord import TOKEN
from tests.fakes.fixtures import discord, redis_url, settings, start, temp_dir
from tests.fakes.judge import picture
from tests.fakes.posts import FLAGS, sql
from tests.fakes.waiting import eventually

__all__ = ["discord", "redis_url", "settings", "start", "temp_dir"]

# Long enough to download and prepare the models.
FIRST_START_SECONDS = 1800
LINK = re.compile(r"(http://\S+)/sign-in#(\w+)")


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


async def test_run_with_no_token_shows_the_demo_and_serves_the_console_and_the_api(start):
    run = await start("run")
    address, secret = (await eventually(lambda: LINK.search(run.output))).groups()
    assert "broken.png" in run.output and "MEMEWARDEN_DISCORD_TOKEN=" in run.output
    assert (
        sum(child.cmdline()[-1] == "worker" and child.name() != "sh" for child in run.descendants())
        == 1
    )

    async def output_of(*arguments):
        command = await start(*arguments)
        assert await command.finish() == 0
        return command.output

    fresh = LINK.search(await output_of("console"))
    key = {"Authorization": f"Bearer {await output_of('keys', 'create', '--community=api:forum')}"}
    async with httpx.AsyncClient(base_url=address, headers={"Origin": address}, **CLIENT) as web:
        for each in (secret, fresh[2]):
            assert (await web.post("/sign-in", data={"secret": each})).status_code == 303
        assert "contempt" in (await web.post("/try", content=picture(0.9))).text
        checked = await web.post("/v1/check", content=picture(0.9), headers=key)
        assert checked.json()["actions"] == ["flag"]
        number, _, community, _ = (await output_of("keys", "list")).split()
        assert community == "api:forum"
        await output_of("keys", "revoke", number)
        assert (await web.post("/v1/check", headers=key)).status_code == 401
    run.process.terminate()
    assert await run.finish() == 0
    assert fresh[2] not in run.output and run.output.count(secret) == 1


async def test_a_taken_port_is_told_and_does_not_stop_moderation(start, discord):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        run = await start("run", discord_token=TOKEN, console_port=taken.getsockname()[1])
        assert await a_post_gets_a_card(discord)
        await eventually(lambda: "MEMEWARDEN_CONSOLE_PORT" in run.output)
        refused = await start("console")
        assert await refused.finish() == 2 and "not being served" in refused.output
    await eventually(lambda: "The console is at" in run.output)
    assert not LINK.search(run.output)


@pytest.mark.parametrize(
    ("name", "given", "advice"),
    [
        ("run", {"discord_token": "hunter2"}, "Reset Token"),
        ("run", {"discord_token": TOKEN}, "switch on Message Content Intent"),
        ("run", {"discord_tokn": "hunter2"}, "Did you mean MEMEWARDEN_DISCORD_TOKEN?"),
        ("bot", {}, "Set MEMEWARDEN_REDIS_URL"),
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


def test_the_bot_never_imports_torch_or_matplotlib():
    code = (
        "import sys, memewarden.cli.welcome, memewarden.bot.service;"
        "sys.exit(bool({'torch', 'matplotlib'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], timeout=120).returncode == 0
