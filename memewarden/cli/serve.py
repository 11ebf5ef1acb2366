"""The commands that run the bot and its workers."""

import asyncio
from contextlib import nullcontext

import typer

from memewarden.cli.demo import demo
from memewarden.config.settings import Settings
from memewarden.errors import MissingSetting

GET_A_TOKEN = """\
To moderate a Discord server, memewarden needs a bot token:
  1. Open https://discord.com/developers/applications and choose New Application.
  2. Under Bot, switch on Message Content Intent and switch off Public Bot.
  3. Choose Reset Token, and save it in a file named .env as MEMEWARDEN_DISCORD_TOKEN=...
  4. Start memewarden again. It prints the link that invites the bot.
For Reddit, which grants API access only by approval, see docs/reddit.md."""
SHARE_A_REDIS = (
    "Set MEMEWARDEN_REDIS_URL to the Redis that the bot and its workers share, "
    "or use `memewarden run`, which starts everything on this machine."
)


def run() -> None:
    """Start the bot, a worker and a private Redis. With no token, run the demo."""
    from memewarden.bot.service import platforms, serve
    from memewarden.workers.lifetime import race, run_until_stopped
    from memewarden.workers.private_redis import private_redis
    from memewarden.workers.supervisor import local_worker

    settings = Settings()
    if not platforms(settings):
        typer.echo("No token is set, so here is the demo.")
        demo()
        typer.echo(f"\n{GET_A_TOKEN}")
        return

    async def host_worker(url: str) -> None:
        async with local_worker(url):
            await asyncio.Future()

    async def everything() -> None:
        named = settings.redis_url
        async with nullcontext(named.get_secret_value()) if named else private_redis() as url:
            # The bot listens while the worker loads; what is posted meanwhile waits in the backlog.
            await race(serve(settings, redis_url=url), host_worker(url))

    run_until_stopped(everything())


def bot() -> None:
    """Start the bot alone, for workers that run elsewhere."""
    from memewarden.bot.service import platforms, serve
    from memewarden.workers.lifetime import run_until_stopped

    settings = Settings()
    if not platforms(settings):
        raise MissingSetting(GET_A_TOKEN)
    run_until_stopped(serve(settings, redis_url=_shared_redis(settings)))


def worker() -> None:
    """Start a worker alone. It needs only the Redis URL."""
    from memewarden.workers.queue import connect

    settings = Settings()
    connection = connect(_shared_redis(settings))

    from memewarden.models.judge import Judge
    from memewarden.workers.worker import work

    work(connection, Judge.load(settings))


def _shared_redis(settings: Settings) -> str:
    if not settings.redis_url:
        raise MissingSetting(SHARE_A_REDIS)
    return settings.redis_url.get_secret_value()
