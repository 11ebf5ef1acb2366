"""Move images from the database through the queue, and results back into their cases."""

import asyncio
import logging
import time
from collections import deque
from contextlib import ExitStack
from typing import Self

from memewarden.bot import metrics
from memewarden.bot.bell import Bell
from memewarden.bot.teacher import Teacher
from memewarden.moderation.assessment import NotScanned
from memewarden.store import Store
from memewarden.store.backlog import Judged
from memewarden.store.lines import Left, Ticket
from memewarden.store.watching import IMAGE_WAITS
from memewarden.workers.queue import EXPLAIN, JUDGE, Explained, JobQueue, NoResult, Order, Result

log = logging.getLogger(__name__)

# Enough that no lane waits for the bot, and few enough that a quiet community soon has its turn.
JOBS_PER_LANE, FEWEST_JOBS = 4, 8
# Fast workers also get as many as they finish in this time, so that the bot's batches are large.
LEAD_SECONDS, MOST_LEAD = 0.5, 64
# Of originals in Redis.
MOST_BYTES = 200 * 2**20
MAX_TRIES = 3
CHORE_SECONDS = 0.25


class Scheduler:
    """Makes Redis match the database, so a new job and a lost one take the same path."""

    def __init__(self, store: Store, queue: JobQueue) -> None:
        self.store, self.queue = store, queue
        self._teacher = Teacher(store, queue)
        self._exits = ExitStack()
        self._chores_due = 0.0
        self._judged_at: deque[float] = deque(maxlen=MOST_LEAD)
        # A great raid ends over several steps. These are the answers that its heirs are owed.
        self._owed_outcomes: dict[Ticket, Judged] = {}
        self._owed_keywords: dict[Ticket, Explained] = {}

    async def __aenter__(self) -> Self:
        self._bell = Bell()
        self._exits.enter_context(IMAGE_WAITS.listening(self._bell.ring))
        self._exits.enter_context(self.queue.listening(self._bell.ring))
        return self

    async def __aexit__(self, *_: object) -> None:
        self._exits.close()

    async def turn(self) -> None:
        """Take a step, and if nothing moved, wait for a post or an answer."""
        if not await asyncio.to_thread(self.step, chores=time.monotonic() >= self._chores_due):
            await self._bell.wait(CHORE_SECONDS)

    def step(self, *, chores: bool = True) -> bool:
        """Look at each admitted image once, and return whether any has moved on."""
        workers = self.queue.recent_workers()
        if judges := {(worker.model, worker.encoders) for worker in workers}:
            self.store.cases.judges.update(judges)
            self.store.cases.judges.intersection_update(judges)
        lanes, lately = sum(worker.lanes for worker in workers), time.monotonic() - LEAD_SECONDS
        lead = sum(moment > lately for moment in self._judged_at)
        limit = max(FEWEST_JOBS, JOBS_PER_LANE * lanes + lead)
        unjudged = self.store.backlog.admit(limit, MOST_BYTES)
        moved = [self._judge(unjudged)]
        # A worker explains one image at a time.
        unexplained = self.store.unexplained.admit(max(1, len(workers)))
        owed, self._owed_keywords = self._owed_keywords, {}
        moved += [self._explain(each, owed.get(each)) for each in unexplained]
        if chores:
            judging = {_job_id(JUDGE, each) for each in unjudged}
            self._do_chores(judging | {_job_id(EXPLAIN, each) for each in unexplained})
        return any(moved)

    def _do_chores(self, wanted: set[str]) -> None:
        start = time.monotonic()
        self.store.cases.settle()
        self.queue.sweep(wanted | self._teacher.step())
        # They take longer when the backlog is long, and then get a tenth of the time at most.
        self._chores_due = start + max(CHORE_SECONDS, min(10 * (time.monotonic() - start), 5))

    def _judge(self, tickets: list[Ticket]) -> bool:
        owed = {each: self._owed_outcomes[each] for each in tickets if each in self._owed_outcomes}
        tickets = [each for each in tickets if each not in owed]
        answers = self.queue.check_all([_job_id(JUDGE, each) for each in tickets], Result)
        missing, retried, judged = [], [], {}
        for ticket, answer in zip(tickets, answers, strict=True):
            match answer:
                case NoResult.MISSING:
                    missing.append(ticket)
                case Result(outcome=outcome, evidence=evidence, features=features):
                    by = answer.model_version, answer.encoders
                    judged[ticket] = Judged(outcome, evidence, features, answer.fingerprint, *by)
                case NoResult.FAILED if ticket.failures + 1 < MAX_TRIES:
                    log.warning("Case %s: a worker failed on an image.", ticket.case_id)
                    self.store.backlog.count_failure(ticket)
                    retried.append(ticket)
                case NoResult.FAILED:
                    log.warning("Case %s: setting an image aside.", ticket.case_id)
                    reason = f"the worker failed on it {MAX_TRIES} times"
                    judged[ticket] = Judged(NotScanned(reason=reason))
        self._submit(missing)
        self._finish(judged, owed)
        self.queue.forget(*(_job_id(JUDGE, each) for each in (*judged, *retried)))
        return bool(judged or owed or retried)

    def _finish(self, judged: dict[Ticket, Judged], owed: dict[Ticket, Judged]) -> None:
        results = judged | owed
        left = self.store.backlog.finish_all(results) if results else Left([], [])
        by_file = {ticket.file: each for ticket, each in results.items()}
        self._owed_outcomes = {heir: by_file[heir.file] for heir in left.heirs}
        metrics.IMAGES.labels("repost").inc(sum(each not in judged for each in left.tickets))
        for each in judged.values():
            self._judged_at.append(time.monotonic())
            is_scanned = not isinstance(each.outcome, NotScanned)
            metrics.IMAGES.labels("judged" if is_scanned else "not_scanned").inc()

    def _submit(self, tickets: list[Ticket]) -> None:
        for lot in self.store.backlog.read_all(tickets):
            editions = self._teacher.editions({ticket.community_id for ticket in lot})
            orders = [
                Order(
                    _job_id(JUDGE, ticket),
                    JUDGE,
                    original,
                    (policy, editions[ticket.community_id]),
                    alone=bool(ticket.failures),
                )
                for ticket, (original, policy) in lot.items()
            ]
            self.queue.submit_all(orders)

    def _explain(self, ticket: Ticket, owed: Explained | None) -> bool:
        unexplained, job_id = self.store.unexplained, _job_id(EXPLAIN, ticket)
        match owed or self.queue.check(job_id, Explained):
            case NoResult.WAITING:
                return False
            case NoResult.MISSING if job := unexplained.read(ticket):
                self.queue.submit_explanation(
                    job_id, *job, self._teacher.edition(ticket.community_id)
                )
                return False
            case Explained() as answer:
                left = unexplained.finish(ticket, answer.explanation, answer.boxed)
                self._owed_keywords |= dict.fromkeys(left.heirs, answer)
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
