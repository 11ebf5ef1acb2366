"""Write to a subreddit's moderators, once."""

import asyncio
import json
import logging
from collections.abc import Callable
from dataclasses import dataclass, replace

from memewarden.bot.reddit.client import Client, Declined
from memewarden.bot.reddit.feeds import MODMAIL
from memewarden.bot.reddit.memory import Memory
from memewarden.bot.reddit.payloads import Conversation

log = logging.getLogger(__name__)

CLOCK_MARGIN_SECONDS = 5


@dataclass(frozen=True)
class Letter:
    """A modmail. Of the letters on one topic, each subject is sent once in a row."""

    topic: str
    subject: str
    body: str


class Modmail:
    """Notes each letter before it is sent, so that a retry knows to look for it first."""

    def __init__(self, client: Client, memory: Memory) -> None:
        self._client, self._memory = client, memory
        self._turn = asyncio.Lock()

    async def tell(self, subreddit: str, letter: Letter) -> None:
        """Start a discussion that only moderators see, unless this one has been started."""
        async with self._turn:
            note = await self._memory.get(f"mail:{letter.topic}", subreddit)
            subject, tried_at = json.loads(note) if note else (None, None)
            if subject != letter.subject:
                await self._note(subreddit, letter, self._client.now())
                await self._send(subreddit, letter)
            elif tried_at is None:
                return
            elif not await self._arrived(subreddit, letter, tried_at - CLOCK_MARGIN_SECONDS):
                await self._send(subreddit, letter)
            await self._note(subreddit, letter, None)

    async def forget(self, subreddit: str, topic: str) -> None:
        """Let the last letter on a topic be sent again."""
        await self._memory.set(f"mail:{topic}", [subreddit], "")

    async def holds(
        self, subreddit: str, folders: tuple[str, ...], wanted: Callable[[Conversation], bool]
    ) -> bool:
        """Look among the newest conversations. Raises Declined without Manage Mod Mail."""
        for folder in (*folders, "archived"):
            page = await replace(MODMAIL, state=folder).page(self._client, [subreddit], None)
            if any(map(wanted, page.items)):
                return True
        return False

    async def _note(self, subreddit: str, letter: Letter, tried_at: float | None) -> None:
        note = json.dumps([letter.subject, tried_at])
        await self._memory.set(f"mail:{letter.topic}", [subreddit], note)

    async def _arrived(self, subreddit: str, letter: Letter, since: float) -> bool:
        try:
            return await self.holds(
                subreddit,
                ("mod",),
                lambda mail: mail.subject == letter.subject and mail.time >= since,
            )
        except Declined:
            return False

    async def _send(self, subreddit: str, letter: Letter) -> None:
        subject, body = letter.subject, letter.body
        try:
            await self._client.call(
                lambda reddit: reddit.subreddit(subreddit).modmail.create(
                    subject=subject, body=body, recipient=None
                )
            )
        except Declined:
            # Anyone may write to a subreddit, so this works without the permission.
            try:
                await self._client.call(
                    lambda reddit: reddit.subreddit(subreddit).message(
                        subject=subject, message=body
                    )
                )
            except Declined as refusal:
                log.warning('Cannot tell r/%s "%s": %s.', subreddit, subject, refusal)
