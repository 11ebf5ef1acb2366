"""Write to a subreddit's moderators, once."""

import asyncio
import json
import logging
from collections.abc import Callable
from contextlib import suppress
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
            else:
                await self.tell_unless_there(subreddit, letter, tried_at)
            await self._note(subreddit, letter, None)

    async def tell_unless_there(self, subreddit: str, letter: Letter, since: float) -> None:
        """Start a discussion unless modmail shows it since a time. This needs no database."""
        with suppress(Declined):
            if await self.holds(subreddit, "mod", lambda m: m.subject == letter.subject, since):
                return
        await self._send(subreddit, letter)

    async def forget(self, subreddit: str, topic: str) -> None:
        """Let the last letter on a topic be sent again."""
        await self._memory.set(f"mail:{topic}", [subreddit], "")

    async def holds(
        self, subreddit: str, folder: str, wanted: Callable[[Conversation], bool], since: float
    ) -> bool:
        """Look among the conversations since a time. Raises Declined without Manage Mod Mail."""
        since -= CLOCK_MARGIN_SECONDS
        for state in (folder, "archived"):
            mail, _ = await replace(MODMAIL, state=state).read_back(
                self._client, [subreddit], since
            )
            if any(wanted(each) for each in mail if each.time >= since):
                return True
        return False

    async def _note(self, subreddit: str, letter: Letter, tried_at: float | None) -> None:
        note = json.dumps([letter.subject, tried_at])
        await self._memory.set(f"mail:{letter.topic}", [subreddit], note)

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
