"""The whole bot, on the real clock."""

import asyncio
import logging
from contextlib import asynccontextmanager, suppress

import pytest

from memewarden.bot.reddit.adapter import RESTS
from memewarden.bot.service import serve
from memewarden.errors import PlatformUnavailable
from tests.fakes.discord import TOKEN
from tests.fakes.fixtures import start, temp_dir
from tests.fakes.judge import KEYWORDS, picture
from tests.fakes.posts import sql
from tests.fakes.reddit import CREDENTIALS, REFRESH_TOKEN, SECRET, FakeReddit
from tests.fakes.reddit_bot import reddit_settings
from tests.fakes.reddit_site import BOT, MODERATOR
from tests.fakes.waiting import eventually

__all__ = ["start", "temp_dir"]


@pytest.fixture
async def reddit(monkeypatch):
    for name in RESTS:
        monkeypatch.setitem(RESTS, name, 0.3)
    async with FakeReddit(allowance=10**6).serving(monkeypatch.setattr) as reddit:
        yield reddit


@asynccontextmanager
async def running(settings, redis_url):
    task = asyncio.create_task(serve(settings, redis_url=redis_url))
    try:
        yield
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


async def test_from_invitation_to_stored_ruling(reddit, tmp_path, worker_url, caplog):
    caplog.set_level(logging.DEBUG, "memewarden")
    settings, memes = reddit_settings(tmp_path, ["r/Memes"]), reddit.subreddit("Memes")
    async with running(settings, worker_url):
        await eventually(lambda: reddit.count("accept_moderator_invite"))
        reddit.invite("Memes", ["posts", "wiki", "mail"])
        [hello] = await eventually(reddit.mail_from_bot)
        assert BOT in memes.moderators
        assert "/r/memes/wiki/memewarden" in hello.body
        assert "# The first rule that matches decides." in memes.wiki["memewarden"]["content_md"]
        assert memes.wiki_levels == {"memewarden": 2}

        gallery = reddit.post_gallery("Memes", picture(0.1), picture(0.94), picture(0.2))
        [report] = await eventually(lambda: reddit.reports_on(gallery))
        assert report == f"Hate 94% in image 2 of 3: {', '.join(KEYWORDS)} (rule hate)"

        reddit.approve(gallery)
        rulings = "SELECT position, hate, moderator_id, source FROM rulings"
        stored = await eventually(lambda: sql(settings.data_dir, rulings))
    assert stored == [(1, False, MODERATOR.lower(), "platform")]
    assert gallery["approved"] and len(reddit.reports) == 1 and len(reddit.mail) == 1
    assert not any(secret in caplog.text for secret in (SECRET, REFRESH_TOKEN, "access-"))


@pytest.mark.parametrize(
    ("wrong", "advice"),
    [
        ("reddit_refresh_token", "memewarden reddit-token"),
        ("reddit_client_secret", "MEMEWARDEN_REDDIT_CLIENT_SECRET"),
    ],
)
async def test_wrong_credentials_stop_the_start(reddit, tmp_path, worker_url, wrong, advice):
    settings = reddit_settings(tmp_path, ["memes"], **{wrong: "mistyped-secret"})
    with pytest.raises(PlatformUnavailable, match=advice) as caught:
        await serve(settings, redis_url=worker_url)
    assert "mistyped-secret" not in str(caught.value)


async def test_an_outage_at_the_start_is_waited_out(reddit, tmp_path, worker_url):
    reddit.fail("access_token", 503, times=3)
    reddit.invite("Memes")
    async with running(reddit_settings(tmp_path, ["memes"]), worker_url):
        assert await eventually(lambda: reddit.mail_from_bot("is watching"))


@pytest.mark.parametrize("others", [{}, {"discord_token": TOKEN}], ids=["alone", "with-discord"])
async def test_the_command_serves_reddit(reddit, discord, start, worker_url, monkeypatch, others):
    monkeypatch.setenv("FAKE_REDDIT", reddit.url)
    reddit.invite("Memes")
    given = CREDENTIALS | others | {"reddit_subreddits": "memes, pics", "redis_url": worker_url}
    command = await start("bot", **given)
    await eventually(lambda: reddit.mail_from_bot() and bool(discord.connected) == bool(others))
    command.process.terminate()
    assert await command.finish() == 0
    assert "Invite u/warden_bot to moderate r/memes, r/pics." in command.output
    assert REFRESH_TOKEN not in command.output and "Traceback" not in command.output
