"""Pass posts and comments to the intake, and come back to those that can still change."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field

from memewarden.bot import media
from memewarden.bot.intake import Intake
from memewarden.bot.reddit import posts
from memewarden.bot.reddit.additions import Additions
from memewarden.bot.reddit.client import Client
from memewarden.bot.reddit.memory import EVERYWHERE, Memory
from memewarden.bot.reddit.payloads import UNMARKED_SECONDS, Thing
from memewarden.bot.reddit.roster import Roster
from memewarden.errors import DownloadInterrupted
from memewarden.moderation.post import Attachment

PATIENCE_SECONDS = 600
LONGEST_PAUSE_SECONDS = 120
# What a listing showed is some seconds old by the time that it is scanned.
MARGIN_SECONDS = 20
_WAITING = "waiting"

# For each post: when it was first seen, and when to look again.
Waiting = dict[str, tuple[float, float]]


@dataclass(frozen=True)
class Scanner:
    """Takes the images that are ready at once, so that a slow one cannot shield the others."""

    client: Client
    memory: Memory
    roster: Roster
    intake: Intake
    additions: Additions
    read_mod_log: Callable[[], Awaitable[None]]
    _turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def take(self, things: Iterable[Thing]) -> None:
        """Scan what has just been posted or edited."""
        now = self.client.now()
        if waiting := await self._scan_all([(thing, now) for thing in things], now):
            async with self._turn:
                await self._save(waiting | await self._load())

    async def look_again(self) -> None:
        """Fetch the posts that lacked their media, or whose time for unmarked edits is up."""
        if not self.roster.granting():
            return
        async with self._turn:
            now, waiting = self.client.now(), await self._load()
            if due := {name: first for name, (first, when) in waiting.items() if when <= now}:
                things = await self.client.things(due)
                again = await self._scan_all([(things[n], due[n]) for n in things], now)
                await self._save({n: waiting[n] for n in waiting if n not in due} | again)

    async def _scan_all(self, sightings: list[tuple[Thing, float]], now: float) -> Waiting:
        looks = await asyncio.gather(*(self._scan(thing, first, now) for thing, first in sightings))
        return {
            thing.name: (first, when)
            for (thing, first), when in zip(sightings, looks, strict=True)
            if when is not None
        }

    async def _scan(self, thing: Thing, first: float, now: float) -> float | None:
        """Return when to look again, if ever. Media is awaited at ever longer intervals."""
        if thing.is_deleted or thing.subreddit not in self.roster.granting():
            return None
        found, deadline = posts.images(thing), first + PATIENCE_SECONDS
        if attachments := found.ready + (found.awaited if now >= deadline else []):
            await self._note_additions(thing, attachments)
            patient = now < first + media.OUTAGE_SECONDS
            try:
                await self.intake.take(posts.to_post(thing, now), attachments, patient=patient)
            except DownloadInterrupted:
                return now + min(now - first, LONGEST_PAUSE_SECONDS)
        if not found.complete and now < deadline:
            return min(now + 2 * (now - first), deadline)
        settled = thing.created_utc + UNMARKED_SECONDS + MARGIN_SECONDS
        return settled if thing.is_self and now < settled else None

    async def _note_additions(self, thing: Thing, attachments: list[Attachment]) -> None:
        if not (thing.is_self or thing.edited):
            return
        community = await self.memory.community(thing.subreddit)
        known = await asyncio.to_thread(self.memory.store.cases.known_images, community, thing.name)
        if all(each.id in known for each in attachments):
            return
        if known and (case := await self.memory.case(community, thing.name)) and case.number:
            # A ruling on the images so far must be in before another joins them.
            await self.read_mod_log()
        await self.additions.note(thing)

    async def _load(self) -> Waiting:
        return json.loads(await self.memory.get(_WAITING, EVERYWHERE) or "{}")

    async def _save(self, waiting: Waiting) -> None:
        await self.memory.set(_WAITING, [EVERYWHERE], json.dumps(waiting))
