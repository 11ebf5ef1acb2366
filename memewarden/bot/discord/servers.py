"""Which servers the bot serves, and what it says on joining one."""

import logging
from asyncio import to_thread
from contextlib import suppress

import discord

from memewarden.bot.adapter import Services
from memewarden.bot.discord import PLATFORM

log = logging.getLogger(__name__)

GREETING = (
    "Hello! I flag hateful images for this server's moderators, but I scan nothing yet. "
    "To begin, someone with Manage Server runs `/setup` and picks a private review channel."
)
FAREWELL = (
    "I work only where the person who runs me allows it, so I am leaving. They can add {id} to "
    "`MEMEWARDEN_DISCORD_SERVERS`, and then you can invite me again."
)


class Servers:
    """A server is allowed if the operator lists it, or brought the bot there."""

    def __init__(self, client: discord.Client, services: Services) -> None:
        self._client = client
        self._communities = services.store.communities
        self._listed = services.settings.discord_servers
        self._invited: set[int] = set()

    async def allows(self, server: discord.Guild) -> bool:
        """Whether the bot may serve a server."""
        if server.id in self._listed or server.id in self._invited:
            return True
        on_record = await to_thread(self._communities.was_invited, PLATFORM, str(server.id))
        if on_record or await self._is_the_operators(server):
            self._invited.add(server.id)
        return server.id in self._invited

    async def enter(self, server: discord.Guild) -> bool:
        """Tell a new server how to begin, or leave one that is not allowed and return False."""
        key = (PLATFORM, str(server.id))
        if not await self.allows(server):
            log.warning("Leaving server %s, which is not in MEMEWARDEN_DISCORD_SERVERS.", server.id)
            await _announce(server, FAREWELL.format(id=server.id))
            await server.leave()
            return False
        is_news = await to_thread(self._communities.meet, *key, invited=server.id in self._invited)
        if is_news and not await to_thread(self._communities.get, *key):
            log.info("Server %s is not scanned until someone runs /setup there.", server.id)
            await _announce(server, GREETING)
        return True

    async def note_departures(self) -> None:
        """Start the clock on each server that the bot is no longer in. An outage is no such."""
        present = await to_thread(self._communities.present, PLATFORM)
        for gone in present - {str(server.id) for server in self._client.guilds}:
            log.info("Server %s has removed the bot. Its data goes in seven days.", gone)
            await to_thread(self._communities.leave, PLATFORM, gone)

    async def _is_the_operators(self, server: discord.Guild) -> bool:
        """Only its owners can invite a private bot. A public one goes where they manage."""
        application = await self._client.application_info()
        if not application.bot_public:
            return True
        team = application.team
        accepted = discord.TeamMembershipState.accepted
        owners = (
            [each.id for each in team.members if each.membership_state == accepted]
            if team
            else [application.owner.id]
        )
        for owner in owners:
            with suppress(discord.NotFound):
                if (await server.fetch_member(owner)).guild_permissions.manage_guild:
                    return True
        return False


async def _announce(server: discord.Guild, text: str) -> None:
    for channel in (server.system_channel, *server.text_channels):
        if channel and channel.permissions_for(server.me).send_messages:
            with suppress(discord.Forbidden):
                await channel.send(text)
                return
