"""How much anyone may send, and how often."""

import asyncio
import io
import math
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Hashable
from contextlib import nullcontext
from time import monotonic
from typing import TypeVar

from fastapi import HTTPException, Request

from memewarden.errors import QueueUnavailable

T = TypeVar("T")

# Anybody can send the one, and only a moderator the other.
MAX_SIGN_IN_BYTES, MAX_FORM_BYTES = 2**10, 2**20
MAX_UPLOAD_BYTES = 20 * 2**20
SMALL_UPLOAD_BYTES = 2**20
UPLOAD_SECONDS = 60
ANSWER_SECONDS = 180
WINDOW_SECONDS = 60
# Callers wait unread, so this many bounds the memory that they take.
MOST_WAITING = 100


class Turns:
    """Uploads go ahead of the backlog, so they go one at a time, and each caller in turn.

    Memory holds one small upload for each caller, and one large upload in all.
    """

    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        self._times: dict[Hashable, deque[float]] = defaultdict(deque)
        self._lines: dict[Hashable, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._waiting: dict[Hashable, int] = defaultdict(int)
        self._worker, self._large = asyncio.Lock(), asyncio.Lock()

    def count(self, caller: Hashable) -> None:
        """Count a request, or refuse it with the seconds to wait."""
        times, now = self._times[caller], monotonic()
        while times and times[0] <= now - WINDOW_SECONDS:
            times.popleft()
        if len(times) >= self._per_minute:
            wait = math.ceil(times[0] + WINDOW_SECONDS - now)
            raise _too_many(f"The limit is {self._per_minute} requests a minute.", wait)
        times.append(now)

    async def upload(
        self, caller: Hashable, request: Request, judge: Callable[[bytes], Awaitable[T]]
    ) -> T:
        """Judge a request's body when its turn has come. It is never written to disk."""
        headers = request.headers
        if headers.get("content-type", "").startswith("multipart/"):
            raise HTTPException(415, "Send the image's own bytes as the body, and not a form.")
        _check_size(size := int(headers.get("content-length", 0)))
        if self._waiting[caller] >= MOST_WAITING:
            raise _too_many(f"{MOST_WAITING} of your images are waiting already.", WINDOW_SECONDS)
        self.count(caller)
        is_small = size <= SMALL_UPLOAD_BYTES and "transfer-encoding" not in headers
        room = nullcontext() if is_small else self._large
        self._waiting[caller] += 1
        try:
            async with asyncio.timeout(ANSWER_SECONDS), self._lines[caller], room:
                data = await _read(request)
                async with self._worker:
                    return await judge(data)
        except TimeoutError:
            raise QueueUnavailable("No worker answered in time. Please try again later.") from None
        finally:
            self._waiting[caller] -= 1


async def _read(request: Request) -> bytes:
    data = io.BytesIO()
    try:
        async with asyncio.timeout(UPLOAD_SECONDS):
            async for chunk in request.stream():
                data.write(chunk)
                _check_size(data.tell())
    except TimeoutError:
        raise HTTPException(408, f"The upload took over {UPLOAD_SECONDS} seconds.") from None
    return data.getvalue()


def _check_size(size: int) -> None:
    if size > MAX_UPLOAD_BYTES:
        raise HTTPException(413, f"The image is over {MAX_UPLOAD_BYTES // 2**20} MiB.")


def _too_many(words: str, seconds: int) -> HTTPException:
    return HTTPException(429, f"{words} Try again in {seconds} s.", {"Retry-After": str(seconds)})
