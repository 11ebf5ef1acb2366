"""The bot process: each platform's listener, and the loops that move cases along."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from functools import partial
from itertools import count

import aiohttp
from redis import RedisError

from memewarden.bot import discord, metrics, reddit, watch
from memewarden.bot.adapter import Adapter, Services
from memewarden.bot.discord.adapter import connect_discord
from memewarden.bot.dispatch import Dispatcher
from memewarden.bot.draining import drain
from memewarden.bot.explainer import Explainer
from memewarden.bot.housekeeping import cap_evidence, expire
from memewarden.bot.monitor import Monitor
from memewarden.bot.reddit.adapter import connect_reddit
from memewarden.bot.scheduler import Scheduler
from memewarden.config.settings import Settings
from memewarden.errors import PlatformUnavailable, StoreUnavailable
from memewarden.moderation.learning import NOT_PERMITTED
from memewarden.store import open_configured
from memewarden.store.backend import Backend
from memewarden.store.database import backend_of
from memewarden.workers.lifetime import Routine, race
from memewarden.workers.queue import JobQueue
from memewarden.workers.wire import connect

log = logging.getLogger(__name__)

RETRY_SECONDS = 5
PROBE_SECONDS = 2
CAP_SECONDS = 60
EXPIRY_SECONDS = 600

# Signs in, or raises PlatformUnavailable.
Connector = Callable[[Services], AbstractAsyncContextManager[Adapter]]
# Each platform, with the setting that switches it on.
PLATFORMS: dict[str, tuple[str, Connector]] = {
    discord.PLATFORM: ("discord_token", connect_discord),
    reddit.PLATFORM: ("reddit_refresh_token", connect_reddit),
}


def platforms(settings: Settings) -> dict[str, Connector]:
    """Return the platforms that the operator has given credentials for."""
    return {name: each for name, (setting, each) in PLATFORMS.items() if getattr(settings, setting)}


async def serve(
    settings: Settings, *, redis_url: str, beside: Sequence[Callable[[Services], Routine]] = ()
) -> None:
    """Moderate, with any routines beside that, until cancelled or until no platform is left."""
    await _wait_for(backend_of(settings))
    # Never closed here: a thread that was still reading from it would wait out its timeout.
    queue = JobQueue(connect(redis_url, must_answer=False))
    with open_configured(settings, sole=True) as store:
        if not settings.training_permitted:
            log.info(NOT_PERMITTED)
        async with aiohttp.ClientSession() as session, Scheduler(store, queue) as scheduler:
            services = Services(settings, store, session, Explainer(store, queue))
            monitor = Monitor(services, queue, platforms(settings))
            await race(
                _moderate(services, queue),
                *(routine(services) for routine in beside),
                repeat(scheduler.turn, 0),
                _in_thread(partial(expire, store, settings), EXPIRY_SECONDS),
                _in_thread(partial(cap_evidence, store, settings), CAP_SECONDS),
                _in_thread(monitor.probe_database, PROBE_SECONDS),
                _in_thread(monitor.probe_queue, PROBE_SECONDS),
                _in_thread(monitor.probe_platforms, PROBE_SECONDS),
            )


async def _wait_for(database: Backend) -> None:
    """Wait for a server that is not up yet. Without it, no post could be saved."""
    for attempt in count():
        if await asyncio.to_thread(database.is_up):
            return
        if attempt % 60 == 0:
            log.warning("Waiting for the database %s, which does not answer.", database.name)
        await asyncio.sleep(1)


async def _moderate(services: Services, queue: JobQueue) -> None:
    """Run every platform. One that shuts the bot out stops the bot only if it was the last."""
    running = platforms(services.settings)

    async def run(name: str) -> None:
        try:
            await _run_platform(running[name], services, queue)
        except PlatformUnavailable as error:
            del running[name]
            services.adapters.pop(name, None)
            if not running:
                raise
            log.error("%s Until a restart, the bot goes on without that platform.", error)
            await asyncio.Future()

    await race(*map(run, running), asyncio.Event().wait())


async def _run_platform(connector: Connector, services: Services, queue: JobQueue) -> None:
    async with (
        connector(services) as adapter,
        Dispatcher(services.store, adapter) as dispatcher,
    ):
        services.adapters[adapter.name] = adapter
        try:
            await race(
                adapter.listen(),
                repeat(dispatcher.turn, 0),
                repeat(watch.Watch(services.store, queue, adapter).step, watch.REST_SECONDS),
            )
        except asyncio.CancelledError:
            # Nothing new begins now, and the platform's client is still open.
            await drain()
            raise


def _in_thread(step: Callable[[], bool | None], rest: float) -> Routine:
    """Repeat a step that blocks."""
    return repeat(partial(asyncio.to_thread, step), rest)


async def repeat(step: Callable[[], Awaitable[bool | None]], rest: float) -> None:
    """Take a step for ever, resting whenever it finds nothing to do and outlasting its errors.

    An error that lasts is logged once.
    """
    trouble = None
    while True:
        try:
            is_busy = await step()
        except Exception as error:
            metrics.ERRORS.inc()
            if trouble != (str(error) or repr(error)):
                is_outage = isinstance(error, RedisError | StoreUnavailable)
                log.error("Waiting out an error: %s", error, exc_info=not is_outage)
            trouble = str(error) or repr(error)
            await asyncio.sleep(RETRY_SECONDS)
            continue
        if trouble:
            log.info("An error has passed: %s", trouble)
            trouble = None
        if not is_busy:
            await asyncio.sleep(rest)
