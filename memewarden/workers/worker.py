"""The long-lived worker: it keeps the models loaded, and needs nothing but Redis."""

import faulthandler
import logging
import threading
import time
from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING

from redis import Redis, RedisError
from rq import Queue, SimpleWorker
from rq.job import Job

from memewarden.models.images import decode, reduced_copy
from memewarden.moderation.assessment import Assessment
from memewarden.moderation.decision import decide
from memewarden.moderation.learning import AS_SHIPPED, Course, Edition
from memewarden.moderation.policy import Policy
from memewarden.samples import HARMLESS, png
from memewarden.workers.queue import (
    EXPLAIN,
    JOB_TIMEOUT_SECONDS,
    JUDGE,
    NOT_YET,
    TRAIN,
    Explained,
    JobQueue,
    Result,
    Subject,
    heads_key,
)

if TYPE_CHECKING:
    from memewarden.models.judge import Judge
    from memewarden.training.guard import Guard

log = logging.getLogger(__name__)

STUCK_AFTER_SECONDS = JOB_TIMEOUT_SECONDS + 30
MAINTENANCE_SECONDS = 60
WARMING_PAUSE_SECONDS = 0.5


def judge_image(
    judge: "Judge", connection: Redis, image_key: str, policy: str, edition: str
) -> str:
    """Judge the image under a key, and return the Result as JSON."""
    judge = _for_community(judge, connection, Edition.model_validate_json(edition))
    judgement = judge.judge(_fetch(connection, image_key))
    return Result(
        outcome=judgement.outcome,
        decision=decide(Policy.model_validate_json(policy), judgement.outcome),
        # The bot has the last word, so it may want evidence that this decision does not.
        evidence=judgement.frame and reduced_copy(judgement.frame),
        features=judgement.features,
        fingerprint=judgement.fingerprint,
        model_version=judge.version,
    ).model_dump_json()


def explain_image(
    judge: "Judge", connection: Redis, image_key: str, about: str, edition: str
) -> str:
    """Explain the evidence under a key, and return what was Explained as JSON."""
    subject = Subject.model_validate_json(about)
    [frame] = decode(_fetch(connection, image_key))
    judge = _for_community(judge, connection, Edition.model_validate_json(edition))

    def acts(assessment: Assessment) -> bool:
        ruled = assessment.model_copy(update={"precedent": subject.precedent})
        return bool(decide(subject.policy, ruled, subject.post).actions)

    explanation, boxed = judge.explain(frame, subject.features, acts)
    return Explained(explanation=explanation, boxed=reduced_copy(boxed)).model_dump_json()


def train_community(judge: "Judge", connection: Redis, course_key: str) -> str:
    """Follow the course under a key, and return what was Learnt as JSON."""
    from memewarden.training.adapting import Pupil

    course = Course.model_validate_json(_fetch(connection, course_key))
    base = _for_community(judge, connection, Edition(shared=course.edition.shared))
    pupil = Pupil(base.version, base.heads, base.encoders.unpack, _guard(judge))
    return pupil.learn(course).model_dump_json()


@cache
def _guard(judge: "Judge") -> "Guard":
    from memewarden.training.guard import Guard

    return Guard.encode(judge.encoders)


def _for_community(judge: "Judge", connection: Redis, edition: Edition) -> "Judge":
    if edition == AS_SHIPPED:
        return judge
    return judge.edition(edition, lambda digest: _fetch(connection, heads_key(digest)))


def _warm(judge: "Judge") -> None:
    try:
        judge.warm_explainer()
    except Exception as error:
        log.warning("Images will be judged, but keywords may be missing: %s", error)


def _fetch(connection: Redis, image_key: str) -> bytes:
    data = connection.get(image_key)
    if not isinstance(data, bytes):
        raise LookupError(f"Redis no longer holds {image_key}")
    return data


class WatchedWorker(SimpleWorker):
    """A worker whose death shows at once, and which dies rather than hang."""

    def execute_job(self, job: Job, queue: Queue) -> None:
        """Hold a job while it runs, and exit if it sticks in native code, beyond RQ's timeout."""
        faulthandler.dump_traceback_later(STUCK_AFTER_SECONDS, exit=True)
        try:
            with JobQueue(self.connection).holding(job.id):
                super().execute_job(job, queue)
        finally:
            faulthandler.cancel_dump_traceback_later()

    def subscribe(self) -> None:
        """Take no remote commands, since RQ's thread for them holds up a stop for a minute."""


def work(connection: Redis, judge: "Judge") -> None:
    """Serve the queue until SIGINT or SIGTERM, and finish the job in hand."""
    warming = threading.Thread(target=_warm, args=[judge], daemon=True)
    warming.start()

    def explain_once_warm(*job: str) -> str:
        """Hand the job back while the explainer downloads, so that judging goes on."""
        warming.join(WARMING_PAUSE_SECONDS)
        return NOT_YET if warming.is_alive() else explain_image(judge, connection, *job)

    handlers: dict[str, Callable[..., str]] = {
        JUDGE: partial(judge_image, judge, connection),
        EXPLAIN: explain_once_warm,
        TRAIN: partial(train_community, judge, connection),
    }

    class HandledJob(Job):
        """A job that names one of the handlers, not a function to import."""

        @property
        def func(self) -> Callable[..., str]:
            return handlers[str(self.func_name)]

    def stop_if_broken(*_: object) -> None:
        """Tell a bad image from a bad model, such as one whose GPU has failed.

        A worker that fails on everything would use up the tries of the whole backlog.
        """
        try:
            judge.judge(png(HARMLESS))
        except Exception as error:
            raise SystemExit(f"Stopping, because the model no longer works: {error}") from error

    log.info("The worker is ready, with model %s.", judge.version)
    worker: WatchedWorker | None = None
    while not (worker and worker._shutdown_requested_date):
        try:
            worker = WatchedWorker(
                JobQueue(connection).rq,
                serializer="json",
                job_class=HandledJob,
                exception_handlers=[stop_if_broken],
                worker_ttl=MAINTENANCE_SECONDS,
                maintenance_interval=MAINTENANCE_SECONDS,
            )
            worker.work(logging_level="WARNING")
        except RedisError as error:
            log.warning("Waiting for Redis: %s", error)
            time.sleep(1)
