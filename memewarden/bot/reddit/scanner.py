"""Pass posts and comments to the intake, and come back for media that is not ready."""

import asyncio
import json
from collections.abc import Iterable

from memewarden.bot.intake import Intake
from memewarden.bot.reddit import posts
from memewarden.bot.reddit.client import Client
from memewarden.bot.reddit.memory import EVERYWHERE, Memory
from memewarden.bot.reddit.payloads import Thing
from memewarden.bot.reddit.roster import Roster

PATIENCE_SECONDS = 600
_WAITING = "waiting"

# For each post: when it was first found wanting, and when to look again.
Waiting = dict[str, tuple[float, float]]


class Scanner:
    """Takes the images that are ready at once, so that a slow one cannot shield the others."""

    def __init__(self, client: Client, memory: Memory, roster: Roster, intake: Intake) -> None:
        self._client, self._memory, self._roster, self._intake = client, memory, roster, intake
        self._turn = asyncio.Lock()

    async def take(self, things: Iterable[Thing]) -> None:
        """Scan what has just been posted or edited."""
        now, things = self._client.now(), list(things)
        done = await asyncio.gather(*(self._scan(thing, last_try=False) for thing in things))
        if unready := [
            thing.name for thing, is_done in zip(things, done, strict=True) if not is_done
        ]:
            async with self._turn:
                await self._save(dict.fromkeys(unready, (now, now)) | await self._load())

    async def look_again(self) -> None:
        """Fetch the posts that are due, at ever longer intervals, until patience runs out."""
        async with self._turn:
            now, waiting = self._client.now(), await self._load()
            due = {name: first for name, (first, when) in waiting.items() if when <= now}
            things = await self._client.things(due)
            for name, first in due.items():
                deadline = first + PATIENCE_SECONDS
                if name in things and not await self._scan(things[name], last_try=now >= deadline):
                    waiting[name] = (first, min(now + 2 * (now - first), deadline))
                else:
                    del waiting[name]
            if due:
                await self._save(waiting)

    async def _scan(self, thing: Thing, *, last_try: bool) -> bool:
        """Return whether there is nothing left to wait for."""
        if thing.is_deleted or thing.subreddit not in self._roster.granting():
            return True
        found = posts.images(thing)
        if attachments := found.ready + (found.awaited if last_try else []):
            await self._intake.take(posts.to_post(thing, self._client.now()), attachments)
        return found.complete or last_try

    async def _load(self) -> Waiting:
        return json.loads(await self._memory.get(_WAITING, EVERYWHERE) or "{}")

    async def _save(self, waiting: Waiting) -> None:
        await self._memory.set(_WAITING, [EVERYWHERE], json.dumps(waiting))
