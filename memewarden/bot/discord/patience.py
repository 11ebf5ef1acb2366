"""Wait out an outage of Discord, of its media hosts or of the database."""

import logging
from asyncio import sleep
from collections.abc import Awaitable, Callable
from typing import TypeVar

import aiohttp
import discord

from memewarden.errors import DownloadInterrupted, StoreUnavailable

log = logging.getLogger(__name__)

T = TypeVar("T")

PASSING_FAULTS = (
    discord.HTTPException,
    discord.RateLimited,
    aiohttp.ClientError,
    OSError,
    DownloadInterrupted,
    StoreUnavailable,
)
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 1.0, 120.0


async def insist(what: str, attempt: Callable[[], Awaitable[T]]) -> T:
    """Try until no passing fault is in the way, at pauses that double."""
    pause, logged = FIRST_PAUSE_SECONDS, None
    while True:
        try:
            return await attempt()
        except PASSING_FAULTS as error:
            if type(error) is not logged:
                log.warning("%s will be tried again: %s", what, str(error) or "no answer")
            logged = type(error)
        await sleep(pause)
        pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
