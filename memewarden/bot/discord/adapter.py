"""Carry out a case's tasks on Discord, each at most once."""

from asyncio import to_thread
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from functools import partial

import discord

from memewarden.bot.adapter import Adapter, Services
from memewarden.bot.bulletins import Bulletin
from memewarden.bot.discord import PLATFORM, cards, commands, permissions, timeouts
from memewarden.bot.discord.client import Client
from memewarden.bot.discord.commands.console import DiscordDesk
from memewarden.bot.discord.notices import notice
from memewarden.bot.discord.outbox import Letter, Outbox
from memewarden.bot.discord.patience import PASSING_FAULTS, insist
from memewarden.errors import ActionMoot, ActionRefused, PlatformUnavailable
from memewarden.moderation.case import Case, FollowUp, Task
from memewarden.moderation.community import Community
from memewarden.moderation.policy import Action
from memewarden.store.versions import Version

REFUSALS = (400, 403, 404)
# What Discord's error codes mean for each kind of call.
REMOVING = {
    50001: "the bot lacks the View Channel permission there",
    50013: "the bot lacks the Manage Messages permission there",
    60003: "this server requires two-factor authentication of the bot's owner",
}
TIMING_OUT = {
    10007: "they have left the server",
    50013: "the bot lacks the Timeout Members permission, or they rank too high",
}
TELLING = {
    10013: "their account is gone",
    **dict.fromkeys([50007, 50278], "their direct messages are closed"),
}
REVIEWING = {
    10003: "the review channel is gone; run /setup to choose another",
    50001: "the bot cannot see the review channel",
    50013: f"the review channel must allow {permissions.names(permissions.REVIEW)}",
}


@asynccontextmanager
async def connect_discord(services: Services) -> AsyncIterator[Adapter]:
    """Sign in, or raise PlatformUnavailable if the token is rejected. An outage is waited out."""
    client = await insist("Signing in to Discord", partial(_sign_in, services))
    async with AsyncExitStack() as stack:
        stack.push_async_exit(client)
        yield DiscordAdapter(client)


async def _sign_in(services: Services) -> Client:
    """Each try has its own client, since one that failed to log in cannot be used again."""
    assert services.settings.discord_token
    async with AsyncExitStack() as stack:
        client = await stack.enter_async_context(Client(services))
        commands.install(client)
        await client.sign_in(services.settings.discord_token.get_secret_value())
        stack.pop_all()
    return client


class DiscordAdapter(Adapter):
    """Discord, through a client that is signed in. Acting needs no gateway."""

    name = PLATFORM

    def __init__(self, client: Client) -> None:
        self._client, self._raids, self._outbox = client, client.store.raids, Outbox(client)
        self._summaries_shown: dict[str, str] = {}
        self.desk = DiscordDesk(client)

    @property
    def is_connected(self) -> bool:
        return self._client.on_gateway

    async def listen(self) -> None:
        await self._client.listen()

    async def perform(self, task: Task, case: Case) -> str | None:
        reason = f"Case {case.number}, rule {case.verdict.decision.rule}"
        match task:
            case Action.FLAG | FollowUp.APPEAL:
                with _refusals(REVIEWING):
                    return await (self._flag(case) if task == Action.FLAG else self._alert(case))
            case Action.REMOVE:
                # A post that is gone counts as removed. Message.delete takes no audit reason.
                with _refusals(REMOVING), suppress(discord.NotFound):
                    post = case.post
                    await self._client.http.delete_message(post.channel, post.id, reason=reason)
            case _ if case.post.authorless:
                raise ActionMoot("it is a webhook")
            case Action.TIMEOUT:
                with _refusals(TIMING_OUT):
                    return await timeouts.impose(self._client, case, reason)
            case FollowUp.RELEASE:
                with _refusals(TIMING_OUT):
                    await timeouts.lift(self._client, case, f"Case {case.number} was withdrawn")
            case _:
                with _refusals(TELLING):
                    return await self._tell(task, case)
        return None

    async def announce(self, community: Community, version: Version) -> None:
        words = version.report.summary(version.number)
        letter = Letter(discord.Embed(title="Learning from your rulings", description=words))
        channel, mark = int(community.review_channel), f"version-{version.number}"
        with _refusals(REVIEWING):
            await self._outbox.send_once(channel, letter, mark, tried_at=None)

    async def send_bulletin(self, community: Community, bulletin: Bulletin) -> None:
        letter = Letter(discord.Embed(title=bulletin.title, description=bulletin.text))
        channel = int(community.review_channel)
        with _refusals(REVIEWING):
            await self._outbox.send_once(channel, letter, bulletin.mark, tried_at=bulletin.since)

    async def refresh(self, case: Case) -> None:
        with _refusals(REVIEWING):
            if case.card:
                await self._outbox.edit(case.card, cards.card(case), _mark(Action.FLAG, case))
            await self._summarise(case, is_news=False)

    async def retire(self, card: str, epitaph: str) -> None:
        with _refusals(REVIEWING):
            await self._outbox.blank(card, epitaph)

    async def _flag(self, case: Case) -> str | None:
        folded = await to_thread(self._raids.fold, case.id)
        await self._summarise(case, is_news=folded)
        if folded:
            return None
        return await self._send(Action.FLAG, case, case.community.review_channel, cards.card(case))

    async def _alert(self, case: Case) -> str:
        url = f"https://discord.com/channels/{case.post.community}/{case.card}"
        letter = cards.appeal_alert(case, url)
        return await self._send(FollowUp.APPEAL, case, case.community.review_channel, letter)

    async def _tell(self, task: Task, case: Case) -> str:
        channel = await self._client.create_dm(discord.Object(case.post.author))
        server = self._client.get_guild(int(case.post.community))
        letter = notice(task, case, (server.name if server else "") or "a server")
        return await self._send(task, case, channel.id, letter)

    async def _send(self, task: Task, case: Case, channel: int | str, letter: Letter) -> str:
        tried_at = case.steps[task].first_tried_at
        mark = _mark(task, case)
        return await self._outbox.send_once(int(channel), letter, mark, tried_at=tried_at)

    async def _summarise(self, case: Case, *, is_news: bool) -> None:
        """Bring the summary of a case's raid up to date. Only news brings back a deleted one."""
        raid = await to_thread(self._raids.to_summarise, case.id)
        if raid is None:
            return
        letter, mark = cards.summary(raid), f"r{raid.id}"
        state = repr((letter.embed.description, letter.view and letter.view.to_components()))
        if raid.reference:
            if self._summaries_shown.get(raid.id) == state:
                return
            if await self._outbox.edit(raid.reference, letter, mark) or not is_news:
                self._summaries_shown[raid.id] = state
                return
        reference = await self._outbox.send_once(
            int(case.community.review_channel),
            letter,
            mark,
            tried_at=raid.started_at,
            ping=None if raid.reference else case.community.options.raid_role,
        )
        await to_thread(self._raids.set_reference, raid.id, reference)


def _mark(task: Task, case: Case) -> str:
    """Return what tells one message from every other, in the 25 characters of a nonce."""
    return f"{task[0]}{case.id}{case.steps[task].serial % 10_000 or ''}"


@contextmanager
def _refusals(meanings: dict[int, str]) -> Iterator[None]:
    """Turn Discord's no into ActionRefused, with the permission that is missing.

    An outage becomes PlatformUnavailable, which is logged without a traceback.
    """
    try:
        yield
    except PASSING_FAULTS as error:
        if not (isinstance(error, discord.HTTPException) and error.status in REFUSALS):
            raise PlatformUnavailable(str(error) or "Discord did not answer") from error
        problem = meanings.get(error.code, f"Discord refused with code {error.code}")
        raise ActionRefused(problem) from error
