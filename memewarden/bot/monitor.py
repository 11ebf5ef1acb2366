"""Probe what the bot depends on, so that a health check or a scrape costs nothing."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

from redis import RedisError

from memewarden.bot import metrics
from memewarden.bot.adapter import Services
from memewarden.errors import StoreUnavailable
from memewarden.workers.queue import JobQueue

log = logging.getLogger(__name__)

PERSISTENT = (
    "This Redis writes to disk, so images can end up there unencrypted. "
    'Start it with --save "" --appendonly no.'
)


@dataclass
class Monitor:
    """Each probe blocks. The loops that meet an outage log it, so these need not."""

    services: Services
    queue: JobQueue
    platforms: Iterable[str]
    _has_met_redis: bool = False

    def __post_init__(self) -> None:
        for part in ("database", "redis", "workers", *self.platforms):
            self.services.vitals.note(part, False)

    def probe_database(self) -> None:
        """Measure the backlog, which takes a turn as any transaction does."""
        try:
            count, oldest = self.services.store.backlog.depth()
        except StoreUnavailable:
            self.services.vitals.note("database", False)
            return
        self.services.vitals.note("database", True)
        metrics.BACKLOG.set(count)
        metrics.LAG.set((datetime.now(UTC) - oldest).total_seconds() if oldest else 0)

    def probe_queue(self) -> None:
        """Count the workers."""
        try:
            workers = len(self.queue.worker_hosts())
            if not self._has_met_redis and self.queue.is_persistent():
                log.warning(PERSISTENT)
            self._has_met_redis = True
        except RedisError:
            workers = None
        self.services.vitals.note("redis", workers is not None)
        self.services.vitals.note("workers", bool(workers))
        metrics.WORKERS.set(workers or 0)

    def probe_platforms(self) -> None:
        """See which platforms are signed in and answering."""
        for name in self.platforms:
            adapter = self.services.adapters.get(name)
            self.services.vitals.note(name, bool(adapter and adapter.is_connected))
