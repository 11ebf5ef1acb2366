"""Wake a loop from any thread."""

import asyncio
from contextlib import suppress


class Bell:
    """Remembers a ring until someone waits, so none is missed. Make it in the loop that waits."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._rung = asyncio.Event()

    def ring(self) -> None:
        """End the present wait, or the next."""
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._rung.set)

    async def wait(self, seconds: float) -> None:
        """Wait for a ring, but no longer than this."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._rung.wait()
        self._rung.clear()
