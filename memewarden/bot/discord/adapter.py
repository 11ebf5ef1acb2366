"""Carry out actions on Discord, each at most once."""

import io
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

import discord

from memewarden.bot.adapter import Adapter, Services
from memewarden.bot.discord import PLATFORM, cards, permissions
from memewarden.bot.discord.client import Client
from memewarden.errors import ActionRefused
from memewarden.moderation.case import Case, Task
from memewarden.moderation.policy import Action

EXPLICIT_CONTENT = 20009
REFUSALS = (400, 403, 404)
CLOSED_DMS = "their direct messages are closed"
# What Discord's error codes mean for each action.
PROBLEMS: dict[tuple[Task, int], str] = {
    (Action.REMOVE, 50001): "the bot lacks the View Channel permission there",
    (Action.REMOVE, 50013): "the bot lacks the Manage Messages permission there",
    (Action.REMOVE, 60003): "this server requires two-factor authentication of the bot's owner",
    (Action.NOTIFY, 10013): "it was posted by a webhook or a deleted account",
    (Action.NOTIFY, 50007): CLOSED_DMS,
    (Action.NOTIFY, 50278): CLOSED_DMS,
    (Action.FLAG, 10003): "the review channel is gone; run /setup to choose another",
    (Action.FLAG, 50001): "the bot cannot see the review channel",
    (Action.FLAG, 50013): f"the review channel must allow {permissions.names(permissions.REVIEW)}",
}
CLOCK_MARGIN = timedelta(minutes=5)


@asynccontextmanager
async def connect_discord(services: Services) -> AsyncIterator[Adapter]:
    """Sign in to Discord, or raise PlatformUnavailable."""
    assert services.settings.discord_token
    async with Client(services.store, services.session) as client:
        await client.sign_in(services.settings.discord_token.get_secret_value())
        yield DiscordAdapter(client)


@dataclass
class DiscordAdapter(Adapter):
    """Discord, through a client that is signed in."""

    client: Client
    name = PLATFORM

    async def listen(self) -> None:
        await self.client.listen()

    async def perform(self, action: Task, case: Case) -> str | None:
        """Carry out an action, or raise ActionRefused with the permission that is missing."""
        handlers: dict[Task, Callable[[Case], Awaitable[discord.Message | None]]] = {
            Action.REMOVE: self._remove,
            Action.NOTIFY: self._notify,
            Action.FLAG: self._flag,
        }
        try:
            message = await handlers[action](case)
        except discord.HTTPException as error:
            if error.status not in REFUSALS:
                raise
            problem = PROBLEMS.get((action, error.code), f"Discord refused with code {error.code}")
            raise ActionRefused(problem) from error
        return f"{message.channel.id}/{message.id}" if message else None

    async def _remove(self, case: Case) -> None:
        reason = f"{cards.footer(case)}, rule {case.verdict.decision.rule}"
        # A post that is already gone counts as removed. Message.delete takes no audit reason.
        with suppress(discord.NotFound):
            await self.client.http.delete_message(case.post.channel, case.post.id, reason=reason)

    async def _notify(self, case: Case) -> discord.Message:
        channel = await self.client.create_dm(discord.Object(case.post.author))
        server = self.client.get_guild(int(case.post.community))
        notice = cards.notice(case, server.name if server else "a server")
        return await self._send_once(Action.NOTIFY, case, channel, notice)

    async def _flag(self, case: Case) -> discord.Message:
        channel = self.client.get_partial_messageable(int(case.community.review_channel))
        send = partial(self._send_once, Action.FLAG, case, channel, cards.card(case))
        if evidence := case.deciding_image.evidence:
            try:
                return await send(discord.File(io.BytesIO(evidence), "evidence.jpg", spoiler=True))
            except discord.HTTPException as error:
                # Discord's own filter can refuse the picture, and the card must still arrive.
                if error.code != EXPLICIT_CONTENT:
                    raise
        return await send()

    async def _send_once(
        self,
        action: Action,
        case: Case,
        channel: discord.abc.Messageable,
        embed: discord.Embed,
        *files: discord.File,
    ) -> discord.Message:
        """Send a message, unless an earlier try did and was never recorded.

        Discord drops a repeated nonce only for a few minutes, so a retry reads the channel first.
        """
        if tried := case.steps[action].first_tried_at:
            async for message in channel.history(after=tried - CLOCK_MARGIN, limit=None):
                footers = [sent.footer.text for sent in message.embeds]
                if message.author == self.client.user and footers == [cards.footer(case)]:
                    return message
        return await channel.send(embed=embed, files=files, nonce=f"{action[0]}{case.id}")
