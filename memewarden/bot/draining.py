"""Let the downloads and actions that are under way finish before the bot stops."""

import asyncio
import logging
from collections.abc import Coroutine
from typing import Any, TypeVar

log = logging.getLogger(__name__)

T = TypeVar("T")

# Docker kills a container ten seconds after asking it to stop.
DRAIN_SECONDS = 8.0

_tasks: set[asyncio.Task[Any]] = set()


def underway(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Start a task that `drain` will wait for."""
    task = asyncio.create_task(work)
    _tasks.add(task)
    task.add_done_callback(_forget)
    return task


def _forget(task: asyncio.Task[Any]) -> None:
    _tasks.discard(task)
    if not task.cancelled():
        task.exception()  # If a stop has cancelled its caller, asyncio would log this as a bug.


async def see_through(work: Coroutine[Any, Any, T]) -> T:
    """Await work that goes on, until the drain is over, even if its caller is cancelled."""
    return await asyncio.shield(underway(work))


async def drain() -> None:
    """Wait a bounded time for what is under way, and cancel the rest: a restart takes it up."""
    loop = asyncio.get_running_loop()
    if not (tasks := {task for task in _tasks if task.get_loop() is loop}):
        return
    log.info("Finishing %d download(s) and action(s) before stopping.", len(tasks))
    try:
        await asyncio.wait(tasks, timeout=DRAIN_SECONDS)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
