"""An RQ worker that runs several jobs at once, in threads, and outlasts its Redis.

RQ's own loop runs one job, needs the main thread for its signals, and ends when Redis does.
"""

import logging
import os
import signal
import socket
import time
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from redis import AuthenticationError, Redis, RedisError
from rq import SimpleWorker, worker_registration
from rq.exceptions import NoSuchJobError
from rq.job import Job
from rq.utils import as_text, now

from memewarden.errors import MemewardenError, ModelUnavailable
from memewarden.workers import wire
from memewarden.workers.watchdog import Watchdog
from memewarden.workers.wire import answer_key, image_key

log = logging.getLogger(__name__)

# Redis 5 waits only for whole seconds.
BEAT_SECONDS = 1
# A worker that has not been heard from for this long is taken for dead.
SILENT_AFTER_SECONDS = 15


class NotYet(Exception):
    """A job cannot be done now, so the others go first."""


class Incomplete(Exception):
    """Redis has lost a part of a job, so the bot must send all of it again."""


@dataclass(frozen=True)
class Handler:
    """Does one kind of job, which is stuck after `patience` seconds without a pulse."""

    run: Callable[..., Any]
    patience: float


@dataclass(frozen=True)
class _Held:
    job_id: str
    alone: bool


class Lanes(SimpleWorker):
    """Takes a job whenever a lane is free. `self_test` tells a bad image from a bad model."""

    def __init__(
        self,
        connection: Redis,
        handlers: Mapping[str, Handler],
        self_test: Handler,
        *,
        count: int,
        model: str,
        encoders: str,
    ) -> None:
        self._queue = wire.rq_queue(connection)
        # Given less than this, RQ would turn to Redis, which may be away.
        super().__init__(
            [self._queue],
            connection=connection,
            serializer="json",
            worker_ttl=SILENT_AFTER_SECONDS,
            prepare_for_work=False,
        )
        self.hostname, self.pid, self.birth_date = socket.gethostname(), os.getpid(), now()
        self._handlers, self._self_test = handlers, self_test
        self._count, self._about = count, {"lanes": count, "model": model, "encoders": encoders}
        self._held_key = wire.held_key(self.name)
        self._in_hand: dict[Future[None], _Held] = {}
        self._watchdog = Watchdog()
        self._subscription = connection.pubsub()
        self._next_beat = 0.0
        self._fault: BaseException | None = None

    def serve(self) -> None:
        """Work until SIGINT or SIGTERM, or raise ModelUnavailable. Jobs in hand are finished."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._drain)
        is_cut_off = is_refused = False
        with self._watchdog, ThreadPoolExecutor(self._count, "lane") as threads:
            while not self._stop_requested or not all(each.done() for each in self._in_hand):
                try:
                    self._turn(threads)
                except RedisError as error:
                    was_refused, is_refused = is_refused, isinstance(error, AuthenticationError)
                    if not is_cut_off or (is_refused and not was_refused):
                        log.warning("Waiting for Redis, with the models still loaded: %s", error)
                    is_cut_off, self._next_beat = True, 0.0
                    self._subscription.reset()
                    time.sleep(wire.RECONNECT_SECONDS)
                else:
                    if is_cut_off:
                        log.info("Redis is back.")
                    is_cut_off = False
        with suppress(RedisError), self._subscription:
            self.register_death()
        if self._fault:
            problem = f"Stopping, because the model no longer works: {self._fault}"
            raise ModelUnavailable(problem) from self._fault

    def _drain(self, *_: object) -> None:
        self._stop_requested = True
        # A second Ctrl-C does not wait.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    def _turn(self, threads: ThreadPoolExecutor) -> None:
        for ended in [each for each in self._in_hand if each.done()]:
            del self._in_hand[ended]
            ended.result()
        if time.monotonic() >= self._next_beat:
            self._beat()
        is_full = len(self._in_hand) >= self._count
        if is_full or self._stop_requested or any(each.alone for each in self._in_hand.values()):
            wait(self._in_hand, BEAT_SECONDS, FIRST_COMPLETED)
        elif held := self._take():
            earlier = list(self._in_hand) if held.alone else []
            self._in_hand[threads.submit(self._run, held, earlier)] = held

    def _beat(self) -> None:
        """Say who this is, as if for the first time, since Redis may have been wiped."""
        if not self._subscription.subscribed:
            worker_registration.clean_worker_registry(self._queue)
            self._subscription.subscribe(wire.ALIVE_CHANNEL + self.name)
        self._subscription.get_message()  # Notices a broken connection.
        self.last_heartbeat = now()
        facts: dict[Any, Any] = self.serialize() | self._about
        facts["state"] = "busy" if self._in_hand else "idle"
        with self.connection.pipeline() as redis:
            worker_registration.register(self, redis)
            redis.hset(self.key, mapping=facts)
            redis.expire(self.key, self.worker_ttl)
            redis.lrange(self._held_key, 0, -1)
            *_, held = redis.execute()
        # An outage can leave a job here that no lane has.
        for job_id in set(map(as_text, held)) - {each.job_id for each in self._in_hand.values()}:
            self._give_back(job_id)
        self._next_beat = time.monotonic() + BEAT_SECONDS

    def _take(self) -> _Held | None:
        """Move a job from the queue to this worker's list, so that it is never in neither."""
        taken = self.connection.brpoplpush(self._queue.key, self._held_key, BEAT_SECONDS)
        if not taken:
            return None
        job_id = as_text(taken)
        with self.connection.pipeline(transaction=False) as redis:
            redis.expire(self._held_key, wire.KEEP_SECONDS)
            redis.get(answer_key(job_id))
            _, state = redis.execute()
        if state not in (wire.WAITING, wire.ALONE, wire.BEGUN):  # It is done, or forgotten.
            self.connection.lrem(self._held_key, 1, job_id)
        elif self._stop_requested:
            self._give_back(job_id)
        else:
            return _Held(job_id, alone=state != wire.WAITING)
        return None

    def _run(self, held: _Held, earlier: list[Future[None]]) -> None:
        wait(earlier)
        with suppress(RedisError):  # The next beat gives the job back.
            try:
                answer = self._perform(held)
            except RedisError:
                raise
            except NotYet:
                self._give_back(held.job_id, first=False)
            except (Incomplete, NoSuchJobError):
                self._answer(held.job_id, None)
            except Exception as error:
                self._fail(held, error)
            else:
                self._answer(held.job_id, answer)

    def _perform(self, held: _Held) -> str:
        job = Job.fetch(held.job_id, self.connection, self.serializer)
        if (data := self.connection.get(image_key(job.id))) is None:
            raise Incomplete
        if held.alone:
            # A worker that would die of any image dies here, and this one is not blamed.
            if not self._is_sound():
                raise NotYet
            wire.set_answer(self.connection, job.id, wire.BEGUN)
        return str(self._call(self._handlers[str(job.func_name)], data, *job.args))

    def _fail(self, held: _Held, error: Exception) -> None:
        is_foreseen = isinstance(error, MemewardenError)
        log.error("Job %s failed: %s", held.job_id, error, exc_info=not is_foreseen)
        if (self._is_sound() and is_foreseen) or held.alone:
            self._answer(held.job_id, wire.FAILED)
        else:
            # Another image of its batch may be the cause.
            wire.set_answer(self.connection, held.job_id, wire.ALONE)
            self._give_back(held.job_id)

    def _is_sound(self) -> bool:
        """Test the model, and stop if it fails, as after a fault of the GPU."""
        try:
            self._call(self._self_test)
        except Exception as error:
            self._fault, self._stop_requested = error, True
        return not self._fault

    def _call(self, handler: Handler, *arguments: object) -> object:
        with self._watchdog.watching(handler.patience):
            return handler.run(*arguments)

    def _answer(self, job_id: str, answer: bytes | str | None) -> None:
        with self.connection.pipeline() as redis:
            if answer is None:
                redis.delete(answer_key(job_id))
            else:
                wire.set_answer(redis, job_id, answer)
            redis.lrem(self._held_key, 1, job_id)
            redis.publish(wire.ANSWERED_CHANNEL, b"")
            redis.execute()

    def _give_back(self, job_id: str, *, first: bool = True) -> None:
        with self.connection.pipeline() as redis:
            redis.lrem(self._held_key, 1, job_id)
            wire.requeue(redis, self._queue, job_id, first=first)
            redis.execute()
