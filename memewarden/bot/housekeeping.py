"""Delete what is past its time, or over its share of the disk."""

import logging
from datetime import timedelta

from memewarden.bot import metrics, reddit
from memewarden.bot.reddit.deletions import KEEP_ALLOWED
from memewarden.config.settings import Settings
from memewarden.store import Store
from memewarden.store.backups import expire_backups

log = logging.getLogger(__name__)

MEGABYTE = 10**6


def expire(store: Store, settings: Settings) -> bool:
    """Delete old cases, whether or not the bot is signed in. Return whether more may be left."""
    store.feedback.keep_examples()
    allowed = timedelta(days=settings.keep_allowed_days)
    flagged = timedelta(days=settings.keep_flagged_days)
    more = store.privacy.expire(allowed=allowed, flagged=flagged)
    more |= store.privacy.expire(allowed=KEEP_ALLOWED, flagged=flagged, platform=reddit.PLATFORM)
    expire_backups(settings.data_dir)
    return more


def cap_evidence(store: Store, settings: Settings) -> None:
    """Bring the cases' pictures back within the operator's limit."""
    held = store.upkeep.evidence_bytes()
    if (excess := held - settings.max_evidence_mb * MEGABYTE) > 0:
        store.feedback.keep_examples()
        count = store.upkeep.shed_evidence(excess)
        log.info("Deleted the pictures of %d image(s), for MEMEWARDEN_MAX_EVIDENCE_MB.", count)
        held = store.upkeep.evidence_bytes()
    metrics.EVIDENCE.set(held)
