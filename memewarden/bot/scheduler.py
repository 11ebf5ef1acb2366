"""Move images from the database through the queue, and results back into their cases."""

import logging
from dataclasses import dataclass

from memewarden.bot.teacher import Teacher
from memewarden.moderation.assessment import NotScanned
from memewarden.store import Store
from memewarden.store.backlog import Ticket
from memewarden.workers.queue import EXPLAIN, JUDGE, Explained, JobQueue, NoResult, Result

log = logging.getLogger(__name__)

JOBS_AT_ONCE = 8
# An image that arrives waits behind no more explanations than this.
EXPLANATIONS_AT_ONCE = 1
MAX_TRIES = 3


@dataclass(frozen=True)
class Scheduler:
    """Makes Redis match the database, so a new job and a lost one take the same path."""

    store: Store
    queue: JobQueue

    @property
    def _teacher(self) -> Teacher:
        return Teacher(self.store, self.queue)

    def step(self) -> bool:
        """Look at each admitted image once, and return whether any has moved on."""
        unjudged = self.store.backlog.admit(JOBS_AT_ONCE)
        moved = [self._judge(ticket) for ticket in unjudged]
        self.store.cases.settle()
        # While there is a backlog, every turn of a worker goes to judging.
        room = min(EXPLANATIONS_AT_ONCE, JOBS_AT_ONCE - len(unjudged))
        unexplained = self.store.unexplained.admit(room)
        moved += [self._explain(ticket) for ticket in unexplained]
        self.queue.sweep(
            {_job_id(JUDGE, each) for each in unjudged}
            | {_job_id(EXPLAIN, each) for each in unexplained}
            | self._teacher.step()
        )
        return any(moved)

    def _judge(self, ticket: Ticket) -> bool:
        backlog, job_id = self.store.backlog, _job_id(JUDGE, ticket)
        match self.queue.check(job_id, Result):
            case NoResult.WAITING:
                return False
            case NoResult.MISSING:
                if job := backlog.read(ticket):
                    self.queue.submit(job_id, *job, self._teacher.edition(ticket.community_id))
                return False
            case Result() as result:
                backlog.finish(
                    ticket,
                    result.outcome,
                    evidence=result.evidence,
                    features=result.features,
                    fingerprint=result.fingerprint,
                    model_version=result.model_version,
                )
            case NoResult.FAILED if ticket.failures + 1 < MAX_TRIES:
                log.warning("Case %s: a worker failed on an image. Trying again.", ticket.case_id)
                backlog.count_failure(ticket)
            case NoResult.FAILED:
                log.warning("Case %s: giving up on an image.", ticket.case_id)
                reason = f"the worker failed on it {MAX_TRIES} times"
                backlog.finish(ticket, NotScanned(reason=reason))
        self.queue.forget(job_id)
        return True

    def _explain(self, ticket: Ticket) -> bool:
        unexplained, job_id = self.store.unexplained, _job_id(EXPLAIN, ticket)
        match self.queue.check(job_id, Explained):
            case NoResult.WAITING:
                return False
            case NoResult.MISSING if job := unexplained.read(ticket):
                self.queue.submit_explanation(
                    job_id, *job, self._teacher.edition(ticket.community_id)
                )
                return False
            case Explained(explanation=explanation, boxed=boxed):
                unexplained.finish(ticket, explanation, boxed)
            case NoResult.FAILED if not ticket.failures:
                unexplained.count_failure(ticket)
            case _:
                log.warning("Case %s: giving up on its keywords.", ticket.case_id)
                unexplained.finish(ticket)
        self.queue.forget(job_id)
        return True


def _job_id(kind: str, ticket: Ticket) -> str:
    # Each try has its own id, so a worker that was given up on cannot disturb the next.
    return f"{kind}-{ticket.case_id}-{ticket.image_id}-{ticket.failures}"
