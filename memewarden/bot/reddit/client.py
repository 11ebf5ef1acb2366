"""PRAW on a thread of its own, inside the rate limit, with errors that a caller can act on."""

import asyncio
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any, Self, TypeVar

import praw
import prawcore
from praw.endpoints import API_PATH
from praw.exceptions import RedditAPIException
from requests import Response

from memewarden.bot.reddit.account import App
from memewarden.bot.reddit.authorization import WRONG_APP
from memewarden.bot.reddit.payloads import PAGE, Thing, things
from memewarden.errors import ActionRefused, PlatformUnavailable

T = TypeVar("T")

# More than any one call sends, so that PRAW never sleeps out a window on its thread.
RESERVE = 5
DEFAULT_PAUSE_SECONDS = 60
RATE_LIMITED = "Reddit's rate limit is reached"
WRONG_TOKEN = "Reddit rejected the refresh token. Run `memewarden reddit-token` for a new one."


class Declined(ActionRefused):
    """Reddit said no, and would say so again. `code` is its own word for why, or the status."""

    def __init__(self, code: str) -> None:
        super().__init__(f"Reddit refused with {code}")
        self.code = code


class ServerFault(PlatformUnavailable):
    """Reddit answered with a 5xx, for an outage or for something in that one request."""


class SignInRejected(PlatformUnavailable):
    """The app or the token is wrong, and only the operator can put that right."""


class _Wire(prawcore.Requestor):
    """Sees every reply, for Reddit's clock and rate limit, and stops blind repeats of a write."""

    skew = 0.0
    resume_at = 0.0
    answered = False

    def request(self, method: str, url: str, **options: Any) -> Response:  # type: ignore[override]
        # prawcore sends a failed request again, though a write may have taken effect.
        write = method.upper() != "GET"
        try:
            reply = super().request(method, url, **options)
        except prawcore.RequestException as error:
            self.answered = False
            if write:
                raise PlatformUnavailable(f"Cannot reach Reddit: {error}") from error
            raise
        self._observe(reply)
        status = reply.status_code
        if status == 429:
            raise PlatformUnavailable(RATE_LIMITED)
        if write and status in prawcore.Session.RETRY_STATUSES:
            raise PlatformUnavailable(f"Reddit answered with HTTP status {status}")
        if url.endswith("/access_token") and status in (400, 401, 403):
            raise SignInRejected(WRONG_TOKEN if status == 400 else WRONG_APP)
        return reply

    def _observe(self, reply: Response) -> None:
        headers, self.answered = reply.headers, reply.status_code < 500
        if "date" in headers:
            self.skew = parsedate_to_datetime(headers["date"]).timestamp() - time.time()
        if reply.status_code == 429 or float(headers.get("x-ratelimit-remaining", "inf")) < RESERVE:
            pause = headers.get("retry-after") or headers.get("x-ratelimit-reset")
            self.resume_at = time.monotonic() + float(pause or DEFAULT_PAUSE_SECONDS) + 1


class Client:
    """Makes one call at a time, since PRAW blocks and is not thread-safe.

    A call raises Declined if Reddit says no, and PlatformUnavailable if it may work later.
    """

    def __init__(self, app: App, refresh_token: str) -> None:
        self._thread = ThreadPoolExecutor(1, "praw")
        self._wire: _Wire
        self._reddit = app.praw(
            refresh_token=refresh_token, requestor_class=self._connect, ratelimit_seconds=0
        )

    def _connect(self, **options: Any) -> _Wire:
        self._wire = _Wire(**options)
        return self._wire

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)
        self._wire.close()

    def now(self) -> float:
        """The time on Reddit's clock, which is the one that stamps posts."""
        return time.time() + self._wire.skew

    def time_of(self, moment: datetime) -> float:
        """What Reddit's clock showed at a moment of this machine's."""
        return moment.timestamp() + self._wire.skew

    @property
    def is_answered(self) -> bool:
        """Whether Reddit answered the last request with anything but a fault of its own."""
        return self._wire.answered

    @property
    def pause(self) -> float:
        """The seconds until the rate limit allows another call."""
        return max(self._wire.resume_at - time.monotonic(), 0)

    async def call(self, work: Callable[[praw.Reddit], T]) -> T:
        """Run something on PRAW's thread."""
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._run, work)

    async def get(self, path: str, **params: Any) -> Any:
        """Return a reply as JSON. PRAW's models would send a request for each absent field."""
        return await self.call(
            lambda reddit: reddit.request(method="GET", path=path, params=params)
        )

    async def things(self, fullnames: Iterable[str]) -> dict[str, Thing]:
        """Return posts and comments as they are now, except those that the bot cannot see."""
        names, found = list(fullnames), []
        for start in range(0, len(names), PAGE):
            listing = await self.get(API_PATH["info"], id=",".join(names[start : start + PAGE]))
            found += things(listing).items
        return {thing.name: thing for thing in found}

    def _run(self, work: Callable[[praw.Reddit], T]) -> T:
        if self.pause:
            raise PlatformUnavailable(RATE_LIMITED)
        try:
            return work(self._reddit)
        except RedditAPIException as error:
            if (code := error.items[0].error_type) == "RATELIMIT":
                raise PlatformUnavailable("Reddit asks the bot to slow down") from error
            raise Declined(code) from error
        except (prawcore.OAuthException, prawcore.InsufficientScope) as error:
            raise SignInRejected(WRONG_TOKEN) from error
        except prawcore.PrawcoreException as error:
            if isinstance(error, prawcore.ResponseException):
                status = error.response.status_code
                if 300 <= status < 500 and status not in (401, 408):
                    raise Declined(_reason(error.response)) from error
                if status >= 500:
                    raise ServerFault(f"Cannot reach Reddit: {error}") from error
            raise PlatformUnavailable(f"Cannot reach Reddit: {error}") from error


def _reason(reply: Response) -> str:
    try:
        return str(reply.json()["reason"])
    except (ValueError, KeyError, TypeError):
        return f"HTTP status {reply.status_code}"
