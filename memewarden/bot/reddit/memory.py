"""What the adapter remembers across restarts."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass

from memewarden.bot.reddit import PLATFORM
from memewarden.moderation.case import Case
from memewarden.moderation.community import Community
from memewarden.store import Store

# In place of a subreddit, for what belongs to none.
EVERYWHERE = ""


@dataclass(frozen=True)
class Memory:
    """The store's cursors and communities, off the event loop and for Reddit alone."""

    store: Store

    async def get(self, name: str, subreddit: str) -> str | None:
        """Return one value, if it was ever set."""
        return await asyncio.to_thread(self.store.cursors.get, PLATFORM, subreddit, name)

    async def all(self, name: str) -> dict[str, str]:
        """Return this value for each subreddit that has it."""
        return await asyncio.to_thread(self.store.cursors.get_all, PLATFORM, name)

    async def set(self, name: str, subreddits: Iterable[str], value: object) -> None:
        """Give some subreddits the same value."""
        values = dict.fromkeys(subreddits, str(value))
        await asyncio.to_thread(self.store.cursors.set_all, PLATFORM, name, values)

    async def community(self, subreddit: str) -> Community:
        """Return a subreddit that the bot has joined, with the policy in force."""
        community = await asyncio.to_thread(self.store.communities.get, PLATFORM, subreddit)
        assert community is not None
        return community

    async def case_id(self, community: Community, fullname: str) -> str | None:
        """Return the id of the case on a post or a comment, if there is one."""
        return await asyncio.to_thread(self.store.cases.find, community, post_id=fullname)

    async def case(self, community: Community, fullname: str) -> Case | None:
        """Return the case on a post or a comment, if it has been decided."""
        case_id = await self.case_id(community, fullname)
        return await asyncio.to_thread(self.store.cases.get, case_id) if case_id else None
