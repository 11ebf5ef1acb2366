"""The one RQ queue as the bot sees it, and the messages that cross it."""

import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum, auto
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from redis import Redis, RedisError, ResponseError
from rq import Queue, Worker
from rq.job import Job
from rq.utils import as_text

from memewarden.moderation.assessment import Outcome, Precedent
from memewarden.moderation.decision import Decision
from memewarden.moderation.explanation import Explanation
from memewarden.moderation.fingerprint import Fingerprint
from memewarden.moderation.learning import AS_SHIPPED, Course, Edition
from memewarden.moderation.policy import Policy
from memewarden.moderation.post import Post
from memewarden.workers import wire
from memewarden.workers.wire import KEEP_SECONDS, answer_key, heads_key, image_key

JUDGE, EXPLAIN, TRAIN = "judge", "explain", "train"
TRACKED_KEY = "memewarden:jobs"
SURVEY_SECONDS = 0.5
# Long enough for a live worker to come back after Redis has.
LOST_AFTER_SECONDS = 2.0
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
    encoders: str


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


@dataclass(frozen=True)
class Order:
    """A job to be queued. An `urgent` one goes first, and one that is `alone` shares no worker."""

    job_id: str
    kind: str
    data: bytes
    about: Sequence[BaseModel] = ()
    urgent: bool = False
    alone: bool = False


@dataclass(frozen=True)
class Presence:
    """A worker that is ready for jobs."""

    name: str
    host: str
    pid: int
    lanes: int
    model: str
    encoders: str


@dataclass(frozen=True)
class _Survey:
    """The live workers, and the jobs that are queued or in their hands."""

    taken_at: float
    workers: list[Presence]
    accounted_for: set[str]


class JobQueue:
    """Images on their way to a worker, and results on their way back."""

    def __init__(self, connection: Redis) -> None:
        self.connection = connection
        self.rq = wire.rq_queue(connection)
        self._survey = _Survey(-SURVEY_SECONDS, [], set())
        self._unseen_since: dict[str, float] = {}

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
        self.submit_all([Order(job_id, JUDGE, image, (policy, edition), urgent)])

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
        self.submit_all([Order(job_id, EXPLAIN, evidence, (subject, edition), urgent)])

    def submit_training(self, job_id: str, course: Course) -> None:
        """Queue a community to be trained."""
        self.submit_all([Order(job_id, TRAIN, course.model_dump_json().encode())])

    def submit_all(self, orders: Sequence[Order]) -> None:
        """Queue jobs, all or none, in one exchange with Redis."""
        with self.connection.pipeline() as redis:
            for order in orders:
                state = wire.ALONE if order.alone else wire.WAITING
                redis.set(answer_key(order.job_id), state, ex=KEEP_SECONDS)
                redis.set(image_key(order.job_id), order.data, ex=KEEP_SECONDS)
            if tracked := [order.job_id for order in orders if not order.urgent]:
                redis.sadd(TRACKED_KEY, *tracked)
            jobs = [
                Queue.prepare_data(
                    order.kind,
                    args=[each.model_dump_json() for each in order.about],
                    job_id=order.job_id,
                    description=order.kind,
                    at_front=not order.urgent,
                    ttl=KEEP_SECONDS,
                )
                for order in orders
            ]
            self.rq.enqueue_many(jobs, pipeline=redis)
            redis.execute()

    def offer_heads(self, digest: str, read: Callable[[], bytes | None]) -> None:
        """Keep retrained heads in Redis for as long as a job queued now can need them."""
        key, seconds = heads_key(digest), 2 * KEEP_SECONDS
        if not self.connection.expire(key, seconds) and (weights := read()):
            self.connection.set(key, weights, ex=seconds)

    def check(self, job_id: str, kind: type[M]) -> M | NoResult:
        """Return a job's result, or the reason why it has none."""
        return self.check_all([job_id], kind)[0]

    def check_all(self, job_ids: Sequence[str], kind: type[M]) -> list[M | NoResult]:
        """Check some jobs, and queue again any that went down with a worker."""
        if not job_ids:
            return []
        # In this order, a job that ends in between is not taken for lost.
        survey = self._recent_survey()
        answers = self.connection.mget(map(answer_key, job_ids))
        return [self._read(*each, kind, survey) for each in zip(job_ids, answers, strict=True)]

    def forget(self, *job_ids: str) -> None:
        """Delete jobs, their images and their results. One that is running will leave nothing."""
        if not job_ids:
            return
        keys = (key(each) for each in job_ids for key in (Job.key_for, image_key, answer_key))
        with self.connection.pipeline() as redis:
            redis.delete(*keys)
            redis.srem(TRACKED_KEY, *job_ids)
            for job_id in job_ids:
                self._unseen_since.pop(job_id, None)
                redis.lrem(self.rq.key, 0, job_id)
            redis.execute()

    def sweep(self, wanted: Collection[str]) -> None:
        """Forget every job but these and the urgent ones, so that an erased image goes too."""
        self.forget(*set(map(as_text, self.connection.smembers(TRACKED_KEY))).difference(wanted))

    @contextmanager
    def listening(self, on_answer: Callable[[], None]) -> Iterator[None]:
        """Call a function, from another thread, whenever a worker has answered."""
        stop = threading.Event()

        def listen() -> None:
            while not stop.is_set():
                # Closing the connection under a reader can raise any of these.
                with (
                    suppress(RedisError, OSError, ValueError, AttributeError),
                    self.connection.pubsub() as subscription,
                ):
                    subscription.subscribe(wire.ANSWERED_CHANNEL)
                    while not stop.is_set():
                        if subscription.get_message(timeout=1):
                            on_answer()
                stop.wait(wire.RECONNECT_SECONDS)

        threading.Thread(target=listen, name="answers", daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    def workers(self) -> list[Presence]:
        """Return the workers that are ready for jobs. One that is killed is gone at once."""
        self._survey = self._take_survey()
        return self._survey.workers

    def recent_workers(self) -> list[Presence]:
        """Return the workers as they were a moment ago, which seldom needs Redis."""
        return self._recent_survey().workers

    def worker_pids(self) -> set[int]:
        """Return the process id of each live worker."""
        return {worker.pid for worker in self.workers()}

    def worker_hosts(self) -> list[str]:
        """Return the host name of each live worker."""
        return [worker.host for worker in self.workers()]

    def is_persistent(self) -> bool | None:
        """Whether this Redis would write images to its disk, or None if it will not say."""
        try:
            config = self.connection.config_get("save") | self.connection.config_get("appendonly")
        except ResponseError:  # Hosted servers often refuse CONFIG.
            return None
        return bool(config.get("save") or config.get("appendonly") == "yes")

    def _read(
        self, job_id: str, answer: bytes | str | None, kind: type[M], survey: _Survey
    ) -> M | NoResult:
        if answer is None:
            self._unseen_since.pop(job_id, None)
            return NoResult.MISSING
        if answer not in (wire.WAITING, wire.ALONE, wire.BEGUN):
            try:
                return kind.model_validate_json(answer)
            except ValidationError:
                return NoResult.FAILED
        if not self._is_lost(job_id, survey):
            return NoResult.WAITING
        if answer == wire.BEGUN:
            return NoResult.FAILED
        with self.connection.pipeline() as redis:
            wire.set_answer(redis, job_id, wire.ALONE)
            wire.requeue(redis, self.rq, job_id)
            redis.execute()
        self._unseen_since.pop(job_id, None)
        return NoResult.WAITING

    def _is_lost(self, job_id: str, survey: _Survey) -> bool:
        """Whether a job has been neither queued nor in a live worker's hands for a while."""
        if job_id in survey.accounted_for:
            self._unseen_since.pop(job_id, None)
            return False
        since = self._unseen_since.setdefault(job_id, time.monotonic())
        return survey.taken_at - since >= LOST_AFTER_SECONDS

    def _recent_survey(self) -> _Survey:
        if time.monotonic() - self._survey.taken_at >= SURVEY_SECONDS:
            self._survey = self._take_survey()
        return self._survey

    def _take_survey(self) -> _Survey:
        taken_at = time.monotonic()
        try:
            channels = self.connection.pubsub_channels(f"{wire.ALIVE_CHANNEL}*")
        except RedisError:
            self._unseen_since.clear()  # The workers are cut off too.
            raise
        names = [as_text(each).removeprefix(wire.ALIVE_CHANNEL) for each in channels]
        with self.connection.pipeline() as redis:
            redis.lrange(self.rq.key, 0, -1)
            for name in names:
                key = Worker.redis_worker_namespace_prefix + name
                redis.hmget(key, ["hostname", "pid", "lanes", "model", "encoders"])
                redis.lrange(wire.held_key(name), 0, -1)
            jobs, *rest = redis.execute()
        workers = []
        for name, (host, pid, lanes, *judge), held in zip(
            names, rest[::2], rest[1::2], strict=True
        ):
            # One that is frozen, or cut off in silence, stays subscribed but lets its key lapse.
            if lanes:
                workers.append(
                    Presence(name, as_text(host), int(pid), int(lanes), *map(as_text, judge))
                )
                jobs += held
        return _Survey(taken_at, workers, set(map(as_text, jobs)))
