"""When a post last gained an image, which tells whether a moderator can have seen them all."""

import asyncio
import json
from collections.abc import Iterable

from memewarden.bot.reddit.client import Client
from memewarden.bot.reddit.memory import EVERYWHERE, Memory
from memewarden.bot.reddit.payloads import Thing

# Long enough for the image to be judged and for the mod log to be read.
KEEP_SECONDS = 7200
_ADDITIONS = "additions"


class Additions:
    """Reddit's own mark will not do: a typo's edit sets it, and an early edit does not."""

    def __init__(self, client: Client, memory: Memory) -> None:
        self._client, self._memory = client, memory
        self._turn = asyncio.Lock()

    async def note(self, thing: Thing) -> None:
        """Record that a post has a new image."""
        now = self._client.now()
        async with self._turn:
            kept = {k: v for k, v in (await self._load()).items() if v[1] > now - KEEP_SECONDS}
            kept[thing.name] = (thing.changed_by(now), now)
            await self._memory.set(_ADDITIONS, [EVERYWHERE], json.dumps(kept))

    async def latest(self, fullnames: Iterable[str]) -> dict[str, float]:
        """Return the time by which each post had all its images, if it gained one lately."""
        noted = await self._load()
        return {name: noted[name][0] for name in fullnames if name in noted}

    async def _load(self) -> dict[str, tuple[float, float]]:
        return json.loads(await self._memory.get(_ADDITIONS, EVERYWHERE) or "{}")
