"""/console, and what the console asks of Discord."""

from contextlib import suppress

import aiohttp
import discord
from discord import app_commands

from memewarden.bot.desk import Desk, Standing
from memewarden.bot.discord.client import Client
from memewarden.bot.discord.commands.access import Rights, staff
from memewarden.bot.discord.commands.replies import Commands, Interaction, reply
from memewarden.errors import PlatformUnavailable
from memewarden.moderation.community import Community
from memewarden.moderation.post import Post

NO_ANSWER = "Discord cannot say just now what you may do in that server. Please try again soon."
_FAULTS = (discord.DiscordException, aiohttp.ClientError, OSError)


@app_commands.command()
@app_commands.guild_only()
async def console(interaction: Interaction) -> None:
    """Get a link that signs you in to the review console."""
    caller, desk = await staff(interaction), Desk(interaction.client.store)
    await reply(interaction, await desk.invitation(caller.community, caller.id))


class DiscordDesk(Desk):
    """Asks Discord about a member each time, since the bot is not told when their roles change."""

    def __init__(self, client: Client) -> None:
        super().__init__(client.store)
        self._client = client
        self._names: dict[str, str] = {}

    def title(self, external_id: str) -> str:
        server = self._client.get_guild(int(external_id))
        return server.name if server and server.name else external_id

    async def name(self, person: str) -> str:
        if person.isdecimal() and person not in self._names:
            self._names[person] = person
            with suppress(*_FAULTS):
                self._names[person] = (await self._client.fetch_user(int(person))).name
        return self._names.get(person, person)

    async def standing(self, community: Community, person: str) -> Standing:
        server = self._client.get_guild(int(community.external_id))
        if server is None or server.unavailable:
            raise PlatformUnavailable(NO_ANSWER)
        try:
            member = await server.fetch_member(int(person))
        except discord.NotFound:
            return Standing()
        except _FAULTS as error:
            raise PlatformUnavailable(NO_ANSWER) from error
        self._names[person] = member.name
        rights = Rights(member, community)
        visible: dict[tuple[str, ...], bool] = {}

        async def sees(post: Post) -> bool:
            if post.channels not in visible:
                try:
                    visible[post.channels] = await rights.sees(post)
                except _FAULTS as error:
                    raise PlatformUnavailable(NO_ANSWER) from error
            return visible[post.channels]

        return Standing(rights.is_reviewer, rights.is_admin, sees)


COMMANDS: Commands = (console,)
