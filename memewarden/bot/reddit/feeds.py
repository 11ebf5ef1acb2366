"""Follow one listing across many subreddits, from cursors that outlast a restart.

PRAW's own streams keep their place in memory and read one page, so they lose what downtime hides.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from praw.endpoints import API_PATH

from memewarden.bot.reddit import payloads
from memewarden.bot.reddit.client import Client, Declined, ServerFault
from memewarden.bot.reddit.memory import Memory
from memewarden.bot.reddit.payloads import PAGE, Page
from memewarden.bot.reddit.roster import JOINED, Roster

log = logging.getLogger(__name__)

SUBREDDITS_AT_ONCE = 100
MOST_PAGES = 50
# Reddit ends a listing after 1,000 items, counting the removed ones that it leaves out.
MAY_BE_CUT_OFF = 500
REST_SECONDS = 600


class Item(Protocol):
    """Anything that Reddit lists by time."""

    @property
    def key(self) -> str: ...
    @property
    def time(self) -> float: ...
    @property
    def subreddit(self) -> str: ...


T = TypeVar("T", bound=Item)


@dataclass(frozen=True)
class Listing(Generic[T]):
    """A listing that is sorted newest first. `name` is that of its cursors.

    Reddit can list an item some time after it stamps it. Paging goes on for `overlap` seconds past
    the cursor, and an item up to `stragglers` seconds older is taken if those pages hold it.
    """

    name: str
    path: str
    read: Callable[[Any], Page[T]]
    permission: str | None = None
    overlap: float = 15
    stragglers: float = 0
    state: str | None = None

    async def page(self, client: Client, subreddits: list[str], after: str | None) -> Page[T]:
        """Fetch one page for several subreddits together."""
        path = self.path.format(subreddit="+".join(subreddits))
        modmail = {"entity": ",".join(subreddits), "state": self.state} if self.state else {}
        return self.read(await client.get(path, limit=PAGE, after=after, **modmail))

    async def read_back(
        self, client: Client, subreddits: list[str], to: float
    ) -> tuple[list[T], bool]:
        """Return the items back to a time, and whether the listing went that far."""
        items: dict[str, T] = {}
        after, dead_ends = None, set()
        for _ in range(MOST_PAGES):
            page = await self.page(client, subreddits, after)
            items |= {item.key: item for item in page.items}
            if page.items and page.items[-1].time < to:
                return list(items.values()), True
            if after and not page.items and after not in dead_ends:
                # Nothing comes after an item that was removed between two pages. Begin again.
                dead_ends.add(after)
                after = None
            elif not (after := page.after):
                break
        return list(items.values()), len(items) < MAY_BE_CUT_OFF


POSTS = Listing("posts", "r/{subreddit}/new", payloads.things, stragglers=3600)
COMMENTS = Listing("comments", "r/{subreddit}/comments/", payloads.things, stragglers=3600)
EDITS = Listing("edits", API_PATH["about_edited"], payloads.things, "posts", stragglers=3600)
MOD_QUEUE = Listing(
    "mod-queue", API_PATH["about_modqueue"], payloads.things, "posts", overlap=120, stragglers=3600
)
MOD_LOG = Listing("mod-log", API_PATH["about_log"], payloads.log_entries)
# Reddit's "all" leaves out the moderators' own discussions.
MOD_DISCUSSIONS, MODMAIL = (
    Listing(
        f"modmail-{s}", API_PATH["modmail_conversations"], payloads.conversations, "mail", state=s
    )
    for s in ("mod", "all")
)


class Feed(Generic[T]):
    """Hands each new item to `handle`, oldest first, and only then moves the cursors."""

    def __init__(
        self,
        listing: Listing[T],
        handle: Callable[[list[T]], Awaitable[None]],
        client: Client,
        memory: Memory,
        roster: Roster,
    ) -> None:
        self._listing, self._handle = listing, handle
        self._client, self._memory, self._roster = client, memory, roster
        self._seen: dict[str, float] = {}
        self._polled: set[str] = set()
        self._resting: dict[str, float] = {}
        self._witness = 0
        self._turn = asyncio.Lock()

    async def poll(self) -> None:
        """Read what is new. Subreddits share a request unless one has fallen behind."""
        async with self._turn:
            await self._poll()

    async def _poll(self) -> None:
        now, listing = self._client.now(), self._listing
        cursors = await self._memory.all(JOINED) | await self._memory.all(listing.name)
        groups, served = defaultdict(list), self._roster.granting(listing.permission)
        self._polled.intersection_update(served)
        for name in sorted(served):
            if name in cursors and self._resting.get(name, 0) <= now:
                groups[float(cursors[name])].append(name)
        for since, names in sorted(groups.items(), reverse=True):
            for start in range(0, len(names), SUBREDDITS_AT_ONCE):
                await self._follow(names[start : start + SUBREDDITS_AT_ONCE], since, now)
        oldest = now - listing.overlap - listing.stragglers
        self._seen = {key: time for key, time in self._seen.items() if time >= oldest}

    async def _follow(self, names: list[str], since: float, now: float) -> None:
        listing = self._listing
        try:
            items, whole = await listing.read_back(self._client, names, since - listing.overlap)
        except (Declined, ServerFault) as error:
            if isinstance(error, ServerFault) and not await self._is_up():
                raise
            # One subreddit that fails spoils the request for all, so find it by halving.
            if len(names) > 1:
                await self._halve(names, since, now)
            else:
                log.warning("Cannot read the %s of r/%s: %s.", listing.name, names[0], error)
                lasts = isinstance(error, Declined) or names[0] in self._resting
                self._resting[names[0]] = now + (REST_SECONDS if lasts else 0)
            return
        if not whole and len(names) > 1:
            await self._halve(names, since, now)
            return
        if not whole:
            log.warning(
                "Reddit lists no more %s of r/%s, so some may be lost.", listing.name, *names
            )
        if fresh := [item for item in reversed(items) if self._is_fresh(item, names, since)]:
            await self._handle(fresh)
        self._seen |= {item.key: item.time for item in items}
        self._polled.update(names)
        for name in names:
            self._resting.pop(name, None)
        await self._memory.set(listing.name, names, now)

    async def _is_up(self) -> bool:
        """Tell an outage by asking for one subreddit alone. If it fails, the next takes over."""
        served = sorted(self._roster.granting(self._listing.permission))
        if len(served) < 2:
            return False
        try:
            await self._listing.page(self._client, [served[self._witness % len(served)]], None)
        except (Declined, ServerFault):
            self._witness += 1
            return False
        return True

    async def _halve(self, names: list[str], since: float, now: float) -> None:
        half = len(names) // 2
        await self._follow(names[:half], since, now)
        await self._follow(names[half:], since, now)

    def _is_fresh(self, item: T, names: list[str], since: float) -> bool:
        # Only a poll before this one can tell a straggler from history.
        margin = self._listing.stragglers if item.subreddit in self._polled else 0
        is_recent = item.time >= since - self._listing.overlap - margin
        return is_recent and item.key not in self._seen and item.subreddit in names
