"""The commands that run the bot and its workers."""

from typing import TYPE_CHECKING

import typer

from memewarden.cli.options import settings_for
from memewarden.errors import MissingSetting
from memewarden.workers.heap import keep_flat

if TYPE_CHECKING:
    from memewarden.config.settings import Settings

SHARE_A_REDIS = (
    "Set MEMEWARDEN_REDIS_URL to the Redis that the bot and its workers share, "
    "or use `memewarden run`, which starts everything on this machine."
)


def run() -> None:
    """Start the bot, its console, a worker and a private Redis. With no token, show the demo."""
    import asyncio
    from contextlib import nullcontext
    from functools import partial

    from memewarden.bot.service import platforms, serve
    from memewarden.cli.welcome import host_console
    from memewarden.workers.lifetime import race, run_until_stopped
    from memewarden.workers.private_redis import private_redis
    from memewarden.workers.supervisor import local_worker

    keep_flat()
    settings, worker_ready = settings_for(), asyncio.Event()
    if is_demo := not platforms(settings):
        typer.echo("No token is set, so here is the demo. The first run downloads the models.")
    console = partial(host_console, demo_after=worker_ready if is_demo else None)

    async def host_worker(url: str) -> None:
        async with local_worker(url):
            worker_ready.set()
            await asyncio.Future()

    async def everything() -> None:
        named = settings.redis_url
        async with nullcontext(named.get_secret_value()) if named else private_redis() as url:
            # The bot listens while the worker loads; what is posted meanwhile waits in the backlog.
            await race(serve(settings, redis_url=url, beside=[console]), host_worker(url))

    run_until_stopped(everything())


def bot() -> None:
    """Start the bot and its console alone, for workers that run elsewhere."""
    from memewarden.bot.service import platforms, serve
    from memewarden.cli.welcome import GET_A_TOKEN, host_console
    from memewarden.workers.lifetime import run_until_stopped

    keep_flat()
    settings = settings_for()
    url = _shared_redis(settings)
    if not platforms(settings):
        typer.echo(f"No token is set, so only the console and the API are served.\n{GET_A_TOKEN}")
    run_until_stopped(serve(settings, redis_url=url, beside=[host_console]))


def worker() -> None:
    """Start a worker alone. It needs only the Redis URL."""
    from memewarden.workers.wire import connect

    keep_flat()
    settings = settings_for()
    connection = connect(_shared_redis(settings), must_answer=False)

    from memewarden.models.judge import Judge
    from memewarden.workers.worker import work

    work(connection, Judge.load(settings))


def _shared_redis(settings: "Settings") -> str:
    if not settings.redis_url:
        raise MissingSetting(SHARE_A_REDIS)
    return settings.redis_url.get_secret_value()
