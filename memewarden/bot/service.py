"""The bot process: each platform's listener, and the loops that move cases along."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from datetime import timedelta
from functools import partial

import aiohttp
from redis import RedisError

from memewarden.bot import reddit
from memewarden.bot.adapter import Adapter, Services
from memewarden.bot.discord.adapter import connect_discord
from memewarden.bot.dispatch import Dispatcher
from memewarden.bot.explainer import Explainer
from memewarden.bot.reddit.adapter import connect_reddit
from memewarden.bot.reddit.deletions import KEEP_ALLOWED
from memewarden.bot.scheduler import Scheduler
from memewarden.config.settings import Settings
from memewarden.errors import PlatformUnavailable
from memewarden.moderation.learning import NOT_PERMITTED
from memewarden.store import Store, open_configured
from memewarden.workers.lifetime import Routine, race
from memewarden.workers.queue import JobQueue, connect

log = logging.getLogger(__name__)

IDLE_SECONDS = 0.1
RETRY_SECONDS = 5
EXPIRY_SECONDS = 600

# Signs in, or raises PlatformUnavailable.
Connector = Callable[[Services], AbstractAsyncContextManager[Adapter]]
# Each platform, under the setting that switches it on.
PLATFORMS: dict[str, Connector] = {
    "discord_token": connect_discord,
    "reddit_refresh_token": connect_reddit,
}


def platforms(settings: Settings) -> list[Connector]:
    """Return the platforms that the operator has given credentials for."""
    return [connector for setting, connector in PLATFORMS.items() if getattr(settings, setting)]


async def serve(
    settings: Settings, *, redis_url: str, beside: Sequence[Callable[[Services], Routine]] = ()
) -> None:
    """Moderate, with any routines beside that, until cancelled or until no platform is left."""
    with (
        connect(redis_url) as connection,
        open_configured(settings, sole=True) as store,
    ):
        queue = JobQueue(connection)
        queue.warn_if_persistent()
        if not settings.training_permitted:
            log.info(NOT_PERMITTED)
        async with aiohttp.ClientSession() as session:
            services = Services(settings, store, session, Explainer(store, queue))
            await race(
                _moderate(services),
                *(routine(services) for routine in beside),
                repeat(partial(asyncio.to_thread, Scheduler(store, queue).step), IDLE_SECONDS),
                repeat(partial(asyncio.to_thread, expire, store, settings), EXPIRY_SECONDS),
            )


def expire(store: Store, settings: Settings) -> None:
    """Delete what is past its time, on every platform, whether or not the bot is signed in."""
    store.feedback.keep_examples()
    flagged = timedelta(days=settings.keep_flagged_days)
    store.privacy.expire(allowed=timedelta(days=settings.keep_allowed_days), flagged=flagged)
    store.privacy.expire(allowed=KEEP_ALLOWED, flagged=flagged, platform=reddit.PLATFORM)


async def _moderate(services: Services) -> None:
    """Run every platform. One that shuts the bot out stops the bot only if it was the last."""
    running = platforms(services.settings)

    async def run(connector: Connector) -> None:
        try:
            async with (
                connector(services) as adapter,
                Dispatcher(services.store, adapter) as dispatcher,
            ):
                services.adapters[adapter.name] = adapter
                await race(adapter.listen(), repeat(dispatcher.step, IDLE_SECONDS))
        except PlatformUnavailable as error:
            running.remove(connector)
            if not running:
                raise
            log.error("%s Until a restart, the bot goes on without that platform.", error)
            await asyncio.Future()

    await race(*map(run, running), asyncio.Event().wait())


async def repeat(step: Callable[[], Awaitable[bool | None]], rest: float) -> None:
    """Take a step for ever, resting whenever it finds nothing to do and outlasting its errors."""
    while True:
        try:
            if not await step():
                await asyncio.sleep(rest)
        except Exception as error:
            log.error("Waiting out an error: %s", error, exc_info=not isinstance(error, RedisError))
            await asyncio.sleep(RETRY_SECONDS)
