"""Wait for something that another task or process does."""

import asyncio
import time


async def eventually(probe, seconds=90):
    """Return the probe's first true value, or fail."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} seconds"
        await asyncio.sleep(0.02)
    return value
