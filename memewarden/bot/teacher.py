"""Move training jobs through the queue, one at a time."""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

from redis import RedisError

from memewarden.config.presets import DEFAULT_PRESET
from memewarden.errors import StoreUnavailable
from memewarden.moderation.learning import Edition, Learnt, Report
from memewarden.moderation.policy import preset
from memewarden.store import Store
from memewarden.store.feedback import Request
from memewarden.workers.queue import TRAIN, JobQueue, NoResult, Result

log = logging.getLogger(__name__)

FAILED = Learnt(report=Report(objection="the training job failed; the log has the cause"))


@dataclass(frozen=True)
class Teacher:
    """Like the scheduler, it makes Redis match the database."""

    store: Store
    queue: JobQueue

    def edition(self, community_id: int) -> Edition:
        """Return what is live in a community, having put in Redis the heads that it names."""
        return self.editions({community_id})[community_id]

    def editions(self, community_ids: Collection[int]) -> dict[int, Edition]:
        """Do that for several communities at once."""
        versions = self.store.versions
        editions = versions.editions(community_ids)
        for shared in {edition.shared for edition in editions.values() if edition.shared}:
            self.queue.offer_heads(shared.digest, partial(versions.weights, shared.number))
        return editions

    def step(self) -> set[str]:
        """Look at the oldest request once, and return the ids of the jobs that are still wanted."""
        if not (request := self.store.feedback.next_request()):
            return set()
        job_id = f"{TRAIN}-{request.community_id}-{request.as_of:%Y%m%d%H%M%S%f}"
        match self.queue.check(job_id, Learnt):
            case NoResult.WAITING:
                return {job_id}
            case NoResult.MISSING:
                try:
                    return self._submit(request, job_id)
                except (RedisError, StoreUnavailable):
                    raise
                except Exception:  # Trying again at every step would hold up judging.
                    log.exception("A training job could not be prepared.")
                    self.store.feedback.finish(request, FAILED)
                    return set()
            case result:
                learnt = result if isinstance(result, Learnt) else FAILED
                if version := self.store.feedback.finish(request, learnt):
                    log.info("%s: %s", version.owner, version.report.summary(version.number))
                return set()

    def _submit(self, request: Request, job_id: str) -> set[str]:
        feedback = self.store.feedback
        if ruling_id := feedback.unencoded(request.community_id):
            return self._encode(ruling_id, f"{job_id}-{ruling_id}")
        self.edition(request.community_id)
        self.queue.submit_training(job_id, feedback.course(request))
        return {job_id}

    def _encode(self, ruling_id: int, job_id: str) -> set[str]:
        """Have a ruling's copy judged for its features, since the encoders have changed."""
        feedback = self.store.feedback
        match self.queue.check(job_id, Result):
            case NoResult.MISSING if copy := feedback.copy_of(ruling_id):
                self.queue.submit(job_id, copy, preset(DEFAULT_PRESET))
            case NoResult.WAITING:
                pass
            case result:
                feedback.set_features(
                    ruling_id, result.features if isinstance(result, Result) else None
                )
                return set()
        return {job_id}
