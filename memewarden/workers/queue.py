"""The one RQ queue, as the bot and the workers both see it."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from enum import Enum, auto
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from redis import Redis, RedisError, ResponseError
from rq import Queue, Worker
from rq.job import Job, JobStatus
from rq.utils import as_text

from memewarden.errors import QueueUnavailable
from memewarden.moderation.assessment import Outcome, Precedent
from memewarden.moderation.decision import Decision
from memewarden.moderation.explanation import Explanation
from memewarden.moderation.fingerprint import Fingerprint
from memewarden.moderation.learning import AS_SHIPPED, Course, Edition
from memewarden.moderation.policy import Policy
from memewarden.moderation.post import Post

log = logging.getLogger(__name__)

JUDGE, EXPLAIN, TRAIN = "judge", "explain", "train"
REPLY_SECONDS = 60
JOB_TIMEOUT_SECONDS = 180
# Whatever the bot does not come back for is gone from Redis after this long.
KEEP_SECONDS = 3600
# What a worker answers while it cannot do a kind of job yet.
NOT_YET = "not yet"
TRACKED_KEY = "memewarden:jobs"
_NAMES = ("id", "url", "author", "author_name")


class _Message(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")


class Result(_Message):
    """What a worker found in one image. `evidence` is a reduced JPEG copy."""

    outcome: Outcome
    decision: Decision
    evidence: bytes | None
    features: bytes | None = None
    fingerprint: Fingerprint | None = None
    model_version: str


class Explained(_Message):
    """Why an image got its score. `boxed` is a JPEG copy with what drove the score marked."""

    explanation: Explanation
    boxed: bytes


class Subject(_Message):
    """What an explain job needs beside its picture. The post's names are left blank."""

    features: bytes | None
    policy: Policy
    post: Post | None
    precedent: Precedent | None = None


M = TypeVar("M", bound=BaseModel)


class NoResult(Enum):
    """Why a job has no result."""

    MISSING = auto()
    WAITING = auto()
    FAILED = auto()


def connect(url: str) -> Redis:
    """Return a connection that has answered, or raise QueueUnavailable."""
    try:
        connection = Redis.from_url(url, socket_timeout=REPLY_SECONDS, socket_connect_timeout=10)
    except ValueError:
        # The cause can quote the password.
        raise QueueUnavailable(
            "MEMEWARDEN_REDIS_URL must look like redis://:password@host:6379/0, "
            "with any punctuation in the password percent-encoded."
        ) from None
    try:
        connection.ping()
    except RedisError as error:
        raise QueueUnavailable(f"Cannot use the Redis at MEMEWARDEN_REDIS_URL: {error}") from None
    return connection


class JobQueue:
    """Images on their way to a worker, and results on their way back."""

    def __init__(self, connection: Redis) -> None:
        self.connection = connection
        self.rq = Queue("memewarden", connection=connection, serializer="json")

    def submit(
        self,
        job_id: str,
        image: bytes,
        policy: Policy,
        edition: Edition = AS_SHIPPED,
        *,
        urgent: bool = False,
    ) -> None:
        """Queue an image to be judged. An urgent job goes ahead of all that wait."""
        self._enqueue(JUDGE, job_id, image, [policy, edition], urgent)

    def submit_explanation(
        self,
        job_id: str,
        evidence: bytes,
        features: bytes | None,
        policy: Policy,
        post: Post | None,
        precedent: Precedent | None = None,
        edition: Edition = AS_SHIPPED,
        *,
        urgent: bool = False,
    ) -> None:
        """Queue a judged image to be explained."""
        nameless = post and post.model_copy(update=dict.fromkeys(_NAMES, ""))
        subject = Subject(features=features, policy=policy, post=nameless, precedent=precedent)
        self._enqueue(EXPLAIN, job_id, evidence, [subject, edition], urgent)

    def submit_training(self, job_id: str, course: Course) -> None:
        """Queue a community to be trained."""
        self._enqueue(TRAIN, job_id, course.model_dump_json().encode(), [], urgent=False)

    def offer_heads(self, digest: str, read: Callable[[], bytes | None]) -> None:
        """Keep retrained heads in Redis for as long as a job queued now can need them."""
        key, seconds = heads_key(digest), KEEP_SECONDS + JOB_TIMEOUT_SECONDS
        if not self.connection.expire(key, seconds) and (weights := read()):
            self.connection.set(key, weights, ex=seconds)

    def check(self, job_id: str, kind: type[M]) -> M | NoResult:
        """Return a job's result, or the reason why it has none."""
        job = self.rq.fetch_job(job_id)
        if job is None:
            return NoResult.MISSING
        if job.get_status(refresh=False) == JobStatus.QUEUED or self._is_running(job):
            return NoResult.WAITING
        # A worker lets go only after saving its result, so none here means that none will come.
        answer = job.return_value() or ""
        if answer == NOT_YET:
            job.delete()
            return NoResult.MISSING
        try:
            return kind.model_validate_json(answer)
        except ValidationError:
            return NoResult.FAILED

    @contextmanager
    def holding(self, job_id: str) -> Iterator[None]:
        """Show that this worker has a job in hand.

        A subscription ends the moment that its process dies, which RQ takes minutes to notice.
        """
        with self.connection.pubsub() as subscription:
            subscription.subscribe(_hold_channel(job_id))
            subscription.get_message(timeout=REPLY_SECONDS)
            yield

    def forget(self, job_id: str) -> None:
        """Delete a job, its image and its result. A running job is left for a later sweep."""
        self.connection.delete(_image_key(job_id))
        job = self.rq.fetch_job(job_id)
        if job and self._is_running(job):
            self.connection.sadd(TRACKED_KEY, job_id)
            return
        if job:
            job.delete()
        self.connection.srem(TRACKED_KEY, job_id)

    def sweep(self, wanted: set[str]) -> None:
        """Forget every job but these and the urgent ones, so that an erased image goes too."""
        for job_id in set(map(as_text, self.connection.smembers(TRACKED_KEY))) - wanted:
            self.forget(job_id)

    def worker_pids(self) -> set[int | None]:
        """Return the process ids of the workers that are ready for jobs."""
        return {worker.pid for worker in Worker.all(queue=self.rq, serializer="json")}

    def warn_if_persistent(self) -> None:
        """Warn of a Redis that would write images to its disk."""
        with suppress(ResponseError):  # Hosted servers often refuse CONFIG.
            config = self.connection.config_get("save") | self.connection.config_get("appendonly")
            if config.get("save") or config.get("appendonly") == "yes":
                log.warning(
                    "This Redis writes to disk, so images can end up there unencrypted. "
                    'Start it with --save "" --appendonly no.'
                )

    def _enqueue(
        self, name: str, job_id: str, image: bytes, about: list[BaseModel], urgent: bool
    ) -> None:
        key = _image_key(job_id)
        if not urgent:
            self.connection.sadd(TRACKED_KEY, job_id)
        self.connection.set(key, image, ex=KEEP_SECONDS + JOB_TIMEOUT_SECONDS)
        self.rq.enqueue_call(
            name,
            args=(key, *(each.model_dump_json() for each in about)),
            job_id=job_id,
            description=name,
            at_front=urgent,
            timeout=JOB_TIMEOUT_SECONDS,
            ttl=KEEP_SECONDS,
            result_ttl=KEEP_SECONDS,
            failure_ttl=KEEP_SECONDS,
        )

    def _is_running(self, job: Job) -> bool:
        """Whether a live worker has a job. One that was cut off in silence lets its key lapse."""
        if job.get_status(refresh=False) != JobStatus.STARTED:
            return False
        [(_, holders)] = self.connection.pubsub_numsub(_hold_channel(job.id))
        worker_key = f"{Worker.redis_worker_namespace_prefix}{job.worker_name}"
        return bool(holders and self.connection.exists(worker_key))


def heads_key(digest: str) -> str:
    """Where a worker finds retrained heads."""
    return f"memewarden:heads:{digest}"


def _image_key(job_id: str) -> str:
    return f"memewarden:image:{job_id}"


def _hold_channel(job_id: str) -> str:
    return f"memewarden:held:{job_id}"
