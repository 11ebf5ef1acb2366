"""Send each of the bot's messages once, and edit it later."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from typing import TypeVar

import discord
from discord import AllowedMentions, Embed, File, Message, ui

EXPLICIT_CONTENT = 20009
TOO_LARGE = 40005
CLOCK_MARGIN = timedelta(minutes=5)

T = TypeVar("T")


@dataclass(frozen=True)
class Letter:
    """What one message shows."""

    embed: Embed
    view: ui.View | None = None
    pictures: list[File] = field(default_factory=list)


async def deliver(send: Callable[[list[File]], Awaitable[T]], pictures: list[File]) -> T:
    """Send with the pictures, or without them if Discord's own filter or size limit objects."""
    try:
        return await send(pictures)
    except discord.HTTPException as error:
        if not pictures or error.code not in (EXPLICIT_CONTENT, TOO_LARGE):
            raise
    return await send([])


@dataclass(frozen=True)
class Outbox:
    """A message is known by its `mark`, which is its nonce and is in its footer."""

    client: discord.Client

    async def send_once(
        self,
        channel_id: int,
        letter: Letter,
        mark: str,
        *,
        tried_at: datetime | None,
        ping: str | None = None,
    ) -> str:
        """Send a message, unless an earlier try did, and return its reference. `ping` is a role.

        Discord drops a repeated nonce only for a few minutes, so a retry reads the channel first.
        """
        channel = self.client.get_partial_messageable(channel_id)
        if tried_at:
            async for message in channel.history(after=tried_at - CLOCK_MARGIN, limit=None):
                footers = [embed.footer.text for embed in message.embeds]
                if message.author == self.client.user and footers == [_footer(mark)]:
                    return _reference(message)
        send = partial(
            channel.send,
            f"<@&{ping}>" if ping else None,
            embed=letter.embed.set_footer(text=_footer(mark)),
            view=letter.view or discord.utils.MISSING,
            nonce=mark,
            allowed_mentions=AllowedMentions(roles=[discord.Object(ping)] if ping else False),
        )
        return _reference(await deliver(lambda files: send(files=files), letter.pictures))

    async def edit(self, reference: str, letter: Letter, mark: str) -> bool:
        """Make a message show a letter, and return False if it has been deleted."""
        embed = letter.embed.set_footer(text=_footer(mark))
        edit = partial(self._message(reference).edit, embed=embed, view=letter.view)
        try:
            await deliver(lambda files: edit(attachments=files), letter.pictures)
        except discord.NotFound:
            return False
        return True

    async def blank(self, reference: str, words: str) -> None:
        """Leave nothing on a message but these words."""
        with suppress(discord.NotFound):
            await self._message(reference).edit(content=words, embeds=[], attachments=[], view=None)

    def _message(self, reference: str) -> discord.PartialMessage:
        channel, message = map(int, reference.split("/"))
        return self.client.get_partial_messageable(channel).get_partial_message(message)


def _footer(mark: str) -> str:
    return f"Ref. {mark}"


def _reference(message: Message) -> str:
    return f"{message.channel.id}/{message.id}"
