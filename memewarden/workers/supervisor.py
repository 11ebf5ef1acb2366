"""Keep child processes running, and leave none behind."""

import asyncio
import logging
import os
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import get_args

from pydantic import SecretStr
from redis import RedisError

from memewarden.config.settings import PREFIX, Settings
from memewarden.errors import ProcessFailed
from memewarden.workers.lifetime import race
from memewarden.workers.queue import JobQueue
from memewarden.workers.wire import connect

log = logging.getLogger(__name__)

WORKER_COMMAND = (sys.executable, "-m", "memewarden", "worker")
RESTART_SECONDS = 2
GRACE_SECONDS = 10
# A service that was ready, and has not been for this long, is frozen.
FROZEN_AFTER_SECONDS = 15
PROBE_SECONDS = 2

# Runs a command beside a watcher that kills their process group when standard input closes,
# which it does even if this process is killed outright.
TETHER = ("/bin/sh", "-c", 'exec 3<&0; (read _ <&3; kill -KILL 0) & exec "$@" </dev/null', "sh")


@dataclass(frozen=True)
class Service:
    """A command to keep running.

    `is_ready` is given the process id, may block, and returns None if it cannot tell.
    """

    name: str
    command: Sequence[str]
    is_ready: Callable[[int], bool | None]
    env: Mapping[str, str] | None = None


@asynccontextmanager
async def supervised(service: Service) -> AsyncIterator[None]:
    """Start a service, wait until it is ready, and restart it whenever it ends or freezes.

    Raises ProcessFailed if it ends first. There is no deadline: a worker may be downloading.
    """
    started = asyncio.Event()
    keeper = asyncio.create_task(_keep_running(service, started))
    keeper.add_done_callback(lambda _: started.set())
    try:
        await started.wait()
        if keeper.done():
            keeper.result()
        yield
    finally:
        keeper.cancel()
        await asyncio.wait([keeper])


def local_worker(
    redis_url: str, command: Sequence[str] | None = None
) -> AbstractAsyncContextManager[None]:
    """Supervise a worker on this machine, which shares this terminal but not the bot's secrets."""
    queue = JobQueue(connect(redis_url, must_answer=False))
    fields = Settings.model_fields.items()
    secrets = (name for name, field in fields if SecretStr in get_args(field.annotation))
    # An empty value would let a secret in from .env.
    withheld = {f"{PREFIX}{name.upper()}": "withheld" for name in secrets}
    env = os.environ | withheld | {f"{PREFIX}REDIS_URL": redis_url}

    def is_ready(pid: int) -> bool | None:
        try:
            return pid in queue.worker_pids()
        except RedisError:  # The worker waits this out too.
            return None

    return supervised(Service("The worker", command or WORKER_COMMAND, is_ready, env))


async def _keep_running(service: Service, started: asyncio.Event) -> None:
    while True:
        async with _running(service) as process:
            if await _gets_ready(service, process, must=not started.is_set()):
                started.set()
                await race(process.wait(), _kill_if_frozen(service, process))
        log.warning("%s ended with status %s. Restarting it.", service.name, process.returncode)
        await asyncio.sleep(RESTART_SECONDS)


async def _gets_ready(service: Service, process: Process, *, must: bool) -> bool:
    """Wait until a process is ready or has ended. That is excused while nobody can tell."""
    while not (ready := await asyncio.to_thread(service.is_ready, process.pid)):
        if process.returncode is None:
            await asyncio.sleep(0.1)
        elif must and ready is not None:
            raise ProcessFailed(
                f"{service.name} could not start (exit status {process.returncode}). "
                "Any error of its own is shown above."
            )
        else:
            return False
    return True


async def _kill_if_frozen(service: Service, process: Process) -> None:
    # Counted in probes, so that a slow probe or a suspended machine does not count as silence.
    missed = 0
    while missed * PROBE_SECONDS < FROZEN_AFTER_SECONDS:
        await asyncio.sleep(PROBE_SECONDS)
        ready = await asyncio.to_thread(service.is_ready, process.pid)
        missed = missed + 1 if ready is False else 0
    log.error("%s has stopped responding.", service.name)
    with suppress(ProcessLookupError):
        process.kill()


@asynccontextmanager
async def _running(service: Service) -> AsyncIterator[Process]:
    # In a session of its own a child misses Ctrl-C, so that children can be stopped in order.
    process = await asyncio.create_subprocess_exec(
        *TETHER, *service.command, stdin=PIPE, env=service.env, start_new_session=True
    )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError, TimeoutError):
            process.terminate()
            async with asyncio.timeout(GRACE_SECONDS):
                await process.wait()
        assert process.stdin
        process.stdin.close()
        await process.wait()
