"""Purge what was deleted on Reddit within two days, as its terms ask."""

import asyncio
import logging
import math
from dataclasses import dataclass
from datetime import timedelta

from memewarden.bot.reddit import PLATFORM, posts
from memewarden.bot.reddit.client import Client
from memewarden.bot.reddit.memory import EVERYWHERE, Memory
from memewarden.bot.reddit.payloads import PAGE
from memewarden.config.settings import Settings

log = logging.getLogger(__name__)

SWEEP_SECONDS = 300
SWEEPS_A_DAY = 86_400 // SWEEP_SECONDS
# Checking every post that passed would take more requests than all the listening.
KEEP_ALLOWED = timedelta(hours=47)
_SWEPT = "swept"


@dataclass(frozen=True)
class Deletions:
    """Reddit announces no deletion, so each flagged post is looked up at least once a day."""

    client: Client
    memory: Memory
    settings: Settings

    async def sweep(self) -> None:
        """Expire the posts that passed, and check the next of the others."""
        privacy = self.memory.store.privacy
        await asyncio.to_thread(
            privacy.expire,
            allowed=KEEP_ALLOWED,
            flagged=timedelta(days=self.settings.keep_flagged_days),
            platform=PLATFORM,
        )
        held = {name: home for home, name in await asyncio.to_thread(privacy.posts_held, PLATFORM)}
        last = await self.memory.get(_SWEPT, EVERYWHERE) or ""
        in_turn = sorted(held, key=lambda name: (name <= last, name))
        batch = in_turn[: PAGE * math.ceil(len(held) / PAGE / SWEEPS_A_DAY)]
        things = await self.client.things(batch)
        for name in batch:
            # What the bot can no longer see, it cannot tell from what was deleted.
            if name not in things or posts.is_withdrawn(things[name]):
                community = await self.memory.community(held[name])
                await asyncio.to_thread(privacy.erase_post, community, name)
                log.info("Purged %s, which is gone from r/%s.", name, held[name])
        if batch:
            await self.memory.set(_SWEPT, [EVERYWHERE], batch[-1])
