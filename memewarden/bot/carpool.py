"""Let calls that arrive together share one transaction."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from memewarden.errors import StoreUnavailable

A = TypeVar("A")
R = TypeVar("R")


class Carpool(Generic[A, R]):
    """Runs a blocking function on all that came while its last call ran, so none waits for more."""

    def __init__(self, run: Callable[[Sequence[A]], list[R]]) -> None:
        self._run = run
        self._waiting: list[tuple[A, asyncio.Future[R]]] = []
        self._runner: asyncio.Task[None] | None = None

    async def __call__(self, item: A) -> R:
        """Return one item's result, or raise its error."""
        result = asyncio.Future[R]()
        self._waiting.append((item, result))
        if not self._runner or self._runner.done():
            self._runner = asyncio.create_task(self._run_all())
        return await result

    async def _run_all(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, []
            await self._answer(batch)

    async def _answer(self, batch: list[tuple[A, asyncio.Future[R]]]) -> None:
        try:
            results = await asyncio.to_thread(self._run, [item for item, _ in batch])
        except Exception as error:
            for item, future in batch:
                if len(batch) > 1 and not isinstance(error, StoreUnavailable):
                    await self._answer([(item, future)])  # One bad item must not sink the rest.
                elif not future.done():
                    future.set_exception(error)
            return
        for (_, future), result in zip(batch, results, strict=True):
            if not future.done():
                future.set_result(result)
