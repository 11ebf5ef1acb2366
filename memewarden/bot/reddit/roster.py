"""Who the bot is, which of the allowed subreddits it moderates, and with what permissions."""

import asyncio
import logging
from collections.abc import Sequence

from praw.endpoints import API_PATH

from memewarden.bot.reddit import PLATFORM, payloads
from memewarden.bot.reddit.client import Client, Declined
from memewarden.bot.reddit.memory import Memory
from memewarden.bot.reddit.payloads import NOT_MODERATORS, PAGE, Seat

log = logging.getLogger(__name__)

# Reddit's word for each permission, and what its invitation form calls it.
PERMISSIONS = {
    "posts": "Manage Posts & Comments",
    "wiki": "Manage Wiki Pages",
    "mail": "Manage Mod Mail",
    "flair": "Manage Flair",
}
JOINED = "joined"
MISSES_AT_ONCE = 3


class Roster:
    """The subreddits that the bot serves: those that the operator allows and that invited it."""

    def __init__(self, client: Client, memory: Memory, allowed: Sequence[str]) -> None:
        self._client, self._memory = client, memory
        self._allowed = list(allowed)
        self._seats: dict[str, Seat] = {}
        self.me = ""

    def granting(self, permission: str | None = None) -> list[str]:
        """Return the subreddits where the bot moderates, with this permission if one is named."""
        return [
            name
            for name, seat in self._seats.items()
            if permission is None or seat.permissions & {"all", permission}
        ]

    def lacking(self, subreddit: str, *, sets_flair: bool) -> list[str]:
        """Return the permissions that the bot needs in a subreddit, and lacks."""
        return lacking(self._seats[subreddit], sets_flair=sets_flair)

    def is_person(self, name: str | bool | None) -> bool:
        """Whether whoever acted on a post is neither this bot nor part of Reddit."""
        return isinstance(name, str) and name not in (self.me, *NOT_MODERATORS)

    async def refresh(self) -> None:
        """Ask Reddit where the bot moderates. Set up what is new, and leave what is gone."""
        if not self.me:
            name = (await self._client.get(API_PATH["me"]))["name"]
            log.info("Signed in to Reddit as u/%s.", name)
            self.me = name.lower()
        seats = {
            s.subreddit: s for s in await moderated(self._client) if s.subreddit in self._allowed
        }
        new = seats.keys() - (await self._memory.all(JOINED)).keys()
        await asyncio.to_thread(self._record, set(seats), new)
        await self._memory.set(JOINED, new, self._client.now())
        self._seats = seats

    async def accept_invitations(self) -> bool:
        """Try the allowed subreddits in turn, and return whether any had invited the bot.

        Asking needs no inbox, so no message can talk the bot into joining anything else.
        """
        accepted = misses = 0
        for name in [name for name in self._allowed if name not in self._seats]:
            self._allowed.append(self._allowed.pop(self._allowed.index(name)))
            if await self._accept(name):
                accepted += 1
            elif (misses := misses + 1) == MISSES_AT_ONCE:
                break
        return bool(accepted)

    async def _accept(self, name: str) -> bool:
        try:
            await self._client.call(lambda reddit: reddit.subreddit(name).mod.accept_invite())
        except Declined:
            return False
        return True

    def _record(self, present: set[str], new: set[str]) -> None:
        communities = self._memory.store.communities
        for name in communities.present(PLATFORM) - present:
            log.warning("r/%s is no longer scanned: the bot was removed, or is not allowed.", name)
            communities.leave(PLATFORM, name)
        for name in new:
            log.info("Joined r/%s.", name)
            communities.meet(PLATFORM, name)
            communities.set_up(PLATFORM, name, review_channel=name, set_by=self.me)


async def moderated(client: Client) -> list[Seat]:
    """Return every subreddit that the bot's account moderates."""
    seats, after = [], None
    while True:
        reply = await client.get(API_PATH["my_moderator"], limit=PAGE, after=after)
        page = payloads.listing(Seat, reply)
        seats += page.items
        if not (after := page.after):
            return seats


def lacking(seat: Seat, *, sets_flair: bool) -> list[str]:
    """Return the permissions that the bot needs and a seat does not grant."""
    needed = (each for each in PERMISSIONS if each != "flair" or sets_flair)
    return [each for each in needed if not seat.permissions & {"all", each}]
