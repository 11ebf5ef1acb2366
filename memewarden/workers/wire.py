"""What the bot and the workers keep in Redis beside RQ's own keys, and how they reach it."""

from redis import AuthenticationError, ConnectionError, Redis, RedisError, TimeoutError
from redis.client import Pipeline
from rq import Queue

from memewarden.errors import QueueUnavailable

REPLY_SECONDS = 60
RECONNECT_SECONDS = 0.5
# Whatever the bot does not come back for is gone from Redis after this long.
KEEP_SECONDS = 3600

# What a job's answer holds until it is a result. A job that has gone wrong once is run ALONE,
# and only one that had BEGUN so is to blame for the death of its worker.
WAITING, ALONE, BEGUN, FAILED = b"", b"alone", b"begun", b"failed"

ANSWERED_CHANNEL = "memewarden:answered"
# A worker subscribes to this and its name. A subscription ends the moment that its process dies.
ALIVE_CHANNEL = "memewarden:alive:"


def connect(url: str, *, must_answer: bool = True) -> Redis:
    """Return a connection, or raise QueueUnavailable.

    A server that is not there is no error unless it `must_answer`. A wrong password always is.
    """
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
        is_away = isinstance(error, ConnectionError | TimeoutError)
        if must_answer or not is_away or isinstance(error, AuthenticationError):
            problem = f"Cannot use the Redis at MEMEWARDEN_REDIS_URL: {error}"
            raise QueueUnavailable(problem) from None
    return connection


def rq_queue(connection: Redis) -> Queue:
    """The one queue. Its jobs are JSON, so nothing is ever unpickled.

    Workers take from what RQ calls its back, the only end that Redis before 6.2 can move from.
    """
    return Queue("memewarden", connection=connection, serializer="json")


def requeue(redis: Pipeline, queue: Queue, job_id: str, *, first: bool = True) -> None:
    """Put a job that exists in the queue, once, to be taken first or last."""
    redis.lrem(queue.key, 0, job_id)
    queue.push_job_id(job_id, redis, at_front=not first)


def set_answer(redis: Redis | Pipeline, job_id: str, answer: bytes | str) -> None:
    """Change a job's answer, unless the bot has forgotten the job."""
    redis.set(answer_key(job_id), answer, xx=True, ex=KEEP_SECONDS)


def answer_key(job_id: str) -> str:
    """Where a job's state is, and then its result."""
    return f"memewarden:answer:{job_id}"


def image_key(job_id: str) -> str:
    """Where a job's image, or its course of training, is."""
    return f"memewarden:image:{job_id}"


def heads_key(digest: str) -> str:
    """Where a worker finds retrained heads."""
    return f"memewarden:heads:{digest}"


def held_key(worker: str) -> str:
    """The list into which a worker moves the jobs that it takes."""
    return f"memewarden:held:{worker}"
