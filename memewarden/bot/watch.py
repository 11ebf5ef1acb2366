"""Tell moderators, once, when scanning stops or lags, and again when it has caught up."""

import asyncio
import logging
from collections.abc import Callable
from datetime import datetime, timedelta

from pydantic import BaseModel
from redis import RedisError

from memewarden.bot.adapter import Adapter
from memewarden.bot.bulletins import Bulletin, Cause, alarm, all_clear
from memewarden.errors import ActionRefused, StoreUnavailable
from memewarden.moderation.community import Community
from memewarden.store import Store
from memewarden.store.schema import now
from memewarden.workers.queue import JobQueue

log = logging.getLogger(__name__)

REST_SECONDS = 30
DATABASE_SECONDS = 60
# How long an image may wait before its community is told.
LONGEST_WAIT = timedelta(minutes=5)
# The first worker may be downloading its models.
WARM_UP = timedelta(minutes=30)
# For the bot and its database alike, so that a restart in an outage still ends in an all-clear.
LONGEST_ABSENCE = timedelta(minutes=10)
# A worker that is gone for less is being restarted, and an image that has waited less is on time.
MOMENT = timedelta(minutes=1)
# How long scanning must keep up before it counts as back to normal.
CALM = timedelta(minutes=2)

AWAKE, EPISODE = "watch-awake", "watch-episode"


class Episode(BaseModel):
    """One community's trouble, until its all-clear is sent. `told` is what it has heard."""

    cause: Cause
    since: datetime
    told: Cause | None = None

    @property
    def is_news(self) -> bool:
        """Whether an alarm is due: the first, or one for a lag that has become a stop."""
        return self.cause not in (Cause.OFFLINE, self.told) and self.told in (None, Cause.BACKLOG)


def standing_alarm(store: Store, community: Community) -> Bulletin | None:
    """Return the alarm that a community has had no all-clear for, if there is one."""
    if saved := store.cursors.get(community.platform, community.external_id, EPISODE):
        episode = Episode.model_validate_json(saved)
        return alarm(episode.cause, episode.since) if episode.cause != Cause.OFFLINE else None
    return None


class Watch:
    """Watches over one platform's communities. It works from memory while the database is down."""

    def __init__(
        self, store: Store, queue: JobQueue, adapter: Adapter, clock: Callable[[], datetime] = now
    ) -> None:
        self._store, self._queue, self._adapter, self._clock = store, queue, adapter, clock
        self._communities: dict[str, Community] = {}
        self._episodes: dict[str, Episode] = {}
        self._calm_since: dict[str, datetime] = {}
        self._awake_at: datetime | None = None
        self._worker_seen_at: datetime | None = None
        # No image's wait counts from earlier than this, when scanning could last begin.
        self._ready_at = clock()
        self._saved: dict[str, str] = {}

    async def step(self) -> None:
        """Look at each community, and send whatever bulletin is due."""
        if not self._adapter.is_connected:
            return  # To its communities, a bot that is cut off is offline.
        moment = self._clock()
        stoppage = await asyncio.to_thread(self._stoppage, moment)
        try:
            async with asyncio.timeout(DATABASE_SECONDS):
                oldest = await asyncio.to_thread(self._read, moment)
                self._note_absence(Cause.OFFLINE, moment)
                for name, community in self._communities.items():
                    self._assess(name, moment, oldest.get(community.id), stoppage)
                await asyncio.to_thread(self._save, moment)
            self._awake_at = moment
        except (StoreUnavailable, TimeoutError):
            self._calm_since.clear()
            self._note_absence(Cause.NO_DATABASE, moment)
        for name in list(self._episodes):
            await self._tell(name, moment)

    def _stoppage(self, moment: datetime) -> Cause | None:
        """Return why nothing can be judged at this moment, if nothing can."""
        try:
            if not self._queue.worker_hosts():
                return Cause.NO_WORKER
        except RedisError:
            return Cause.NO_REDIS
        if not self._worker_seen_at:
            self._ready_at = moment
        self._worker_seen_at = moment
        return None

    def _read(self, moment: datetime) -> dict[int, datetime]:
        """Bring memory up to date, and return when each community's oldest waiting image came."""
        platform, store = self._adapter.name, self._store
        found = {n: store.communities.get(platform, n) for n in store.communities.present(platform)}
        if not self._awake_at:
            self._saved = store.cursors.get_all(platform, EPISODE)
            self._episodes = {
                n: Episode.model_validate_json(e) for n, e in self._saved.items() if e
            }
            awake = store.cursors.get(platform, "", AWAKE)
            self._awake_at = datetime.fromisoformat(awake) if awake else moment
        self._communities = {name: each for name, each in found.items() if each}
        self._episodes = {name: e for name, e in self._episodes.items() if found.get(name)}
        return {id: waiting.since for id, waiting in store.backlog.waiting().items()}

    def _note_absence(self, cause: Cause, moment: datetime) -> None:
        if self._awake_at and moment - self._awake_at > LONGEST_ABSENCE:
            self._ready_at = moment
            self._calm_since.clear()
            for name in self._communities:
                self._note(name, cause, self._awake_at)

    def _assess(
        self, name: str, moment: datetime, oldest: datetime | None, stoppage: Cause | None
    ) -> None:
        if not stoppage and (not oldest or moment - oldest < MOMENT):
            self._calm_since.setdefault(name, moment)
            return
        self._calm_since.pop(name, None)
        seen = self._worker_seen_at
        patience = WARM_UP if stoppage == Cause.NO_WORKER and not seen else LONGEST_WAIT
        if oldest and moment - max(oldest, self._ready_at) > patience:
            lasts = not seen or moment - seen > MOMENT
            self._note(name, stoppage if stoppage and lasts else Cause.BACKLOG, oldest)

    def _note(self, name: str, cause: Cause, since: datetime) -> None:
        episode = self._episodes.setdefault(name, Episode(cause=cause, since=since))
        if cause != Cause.OFFLINE:
            episode.cause = cause

    async def _tell(self, name: str, moment: datetime) -> None:
        episode = self._episodes[name]
        if name in self._calm_since and moment - self._calm_since[name] >= CALM:
            if await self._send(name, all_clear(episode.cause, episode.since)):
                del self._episodes[name]
        elif episode.is_news and await self._send(name, alarm(episode.cause, episode.since)):
            episode.told = episode.cause

    async def _send(self, name: str, bulletin: Bulletin) -> bool:
        """Return whether a bulletin is done with. One that the platform refuses is."""
        try:
            await self._adapter.send_bulletin(self._communities[name], bulletin)
        except Exception as error:
            log.warning('%s was not told "%s": %s', name, bulletin.title, error)
            return isinstance(error, ActionRefused)
        log.warning('Told %s "%s".', name, bulletin.title)
        return True

    def _save(self, moment: datetime) -> None:
        """Record the episodes before any is told of, so that a restart repeats no bulletin."""
        episodes = {name: each.model_dump_json() for name, each in self._episodes.items()}
        if episodes != self._saved:
            ended = dict.fromkeys(self._saved.keys() & self._communities.keys(), "")
            self._store.cursors.set_all(self._adapter.name, EPISODE, ended | episodes)
            self._saved = episodes
        self._store.cursors.set(self._adapter.name, "", AWAKE, moment.isoformat())
