"""Explain an image because somebody asked: ahead of the backlog, and keeping nothing."""

import asyncio
import hashlib
import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from redis import RedisError

from memewarden.bot.teacher import Teacher
from memewarden.errors import QueueUnavailable
from memewarden.moderation.assessment import Assessment, NotScanned, Outcome
from memewarden.moderation.case import Case
from memewarden.moderation.community import Community
from memewarden.moderation.decision import Decision, decide
from memewarden.moderation.explanation import Explanation
from memewarden.moderation.fingerprint import Fingerprint
from memewarden.moderation.post import Post
from memewarden.moderation.verdicts import Verdict
from memewarden.store import Store
from memewarden.workers.queue import Explained, JobQueue, M, NoResult, Result

REQUESTS_AT_ONCE = 2
PATIENCE_SECONDS = 300
POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Finding:
    """One image's verdict and why. `picture` is a JPEG copy, boxed if it was explained."""

    outcome: Outcome
    decision: Decision
    explanation: Explanation | None = None
    picture: bytes | None = None
    features: bytes | None = None
    fingerprint: Fingerprint | None = None
    model_version: str = ""

    @property
    def sentence(self) -> str:
        """The rule, the scores and the keywords, or else why there are none."""
        if isinstance(self.outcome, NotScanned):
            return f"The image could not be scanned: {self.outcome.reason}."
        if self.explanation is None:
            return f"Hate is {self.outcome.hate:.0%}, but the keywords could not be worked out."
        return self.explanation.sentence(self.outcome, self.decision)


class Explainer:
    """Runs the jobs that a posted image gets. Raises QueueUnavailable if no worker answers."""

    def __init__(self, store: Store, queue: JobQueue) -> None:
        self._feedback, self._queue, self._teacher = store.feedback, queue, Teacher(store, queue)
        self._room = asyncio.Semaphore(REQUESTS_AT_ONCE)

    async def image(self, data: bytes, community: Community, post: Post | None = None) -> Finding:
        """Judge an image as if it were posted in a community, and explain that verdict."""
        return await self.explain(await self.judge(data, community, post), community, post)

    async def check(self, name: str, data: bytes, community: Community) -> Verdict:
        """Give an image the verdict of `memewarden check`: keywords only if it draws an action."""
        finding = await self.judge(data, community)
        if finding.decision.acts:
            with suppress(QueueUnavailable):  # The verdict stands without its keywords.
                finding = await self.explain(finding, community)
        return Verdict(name, finding.outcome, finding.decision, finding.explanation)

    async def judge(self, data: bytes, community: Community, post: Post | None = None) -> Finding:
        """Judge an image as if it were posted in a community."""
        policy = community.policy
        result = await self._run(Result, self._queue.submit, community, data, policy)
        if result is None:
            outcome = NotScanned(reason="the worker failed on it")
            return Finding(outcome, decide(policy, outcome, post))
        found, digest = result.outcome, hashlib.sha256(data).hexdigest()
        if isinstance(found, Assessment):
            precedent = await asyncio.to_thread(
                self._feedback.precedent, community, digest, result.fingerprint, found
            )
            found = found.model_copy(update={"precedent": precedent})
        kept = result.evidence, result.features, result.fingerprint, result.model_version
        return Finding(found, decide(policy, found, post), None, *kept)

    async def case(self, case: Case) -> Finding:
        """Explain the verdict that the bot acted on, from what the case has kept."""
        image = case.deciding_image
        picture = image.boxed or image.evidence
        decision = case.verdict.decision
        finding = Finding(image.outcome, decision, image.explanation, picture, image.features)
        return await self.explain(finding, case.community, case.post)

    async def explain(
        self, finding: Finding, community: Community, post: Post | None = None
    ) -> Finding:
        """Add keywords and boxes to a finding, if it has none and they can be worked out."""
        if finding.explanation or not (finding.picture and isinstance(finding.outcome, Assessment)):
            return finding
        job = finding.picture, finding.features, community.policy, post, finding.outcome.precedent
        done = await self._run(Explained, self._queue.submit_explanation, community, *job)
        return (
            replace(finding, explanation=done.explanation, picture=done.boxed) if done else finding
        )

    async def _run(
        self, kind: type[M], submit: Callable[..., None], community: Community, *job: object
    ) -> M | None:
        """Return an urgent job's result, or None if it failed."""
        job_id = f"asked-{secrets.token_hex(10)}"
        try:
            async with asyncio.timeout(PATIENCE_SECONDS), self._room:
                while True:
                    match await asyncio.to_thread(self._queue.check, job_id, kind):
                        case NoResult.MISSING:
                            edition = await asyncio.to_thread(self._teacher.edition, community.id)
                            await asyncio.to_thread(submit, job_id, *job, edition, urgent=True)
                        case NoResult.WAITING:
                            await asyncio.sleep(POLL_SECONDS)
                        case result:
                            return result if isinstance(result, kind) else None
        except (TimeoutError, RedisError) as error:
            raise QueueUnavailable("No worker answered. Please try again later.") from error
        finally:
            with suppress(RedisError):
                await asyncio.to_thread(self._queue.forget, job_id)
