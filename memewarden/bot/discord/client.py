"""The connection to Discord: sign in, and hand each event to the part that deals with it."""

import asyncio
import logging
from collections.abc import Coroutine
from datetime import datetime
from typing import Any

import discord
from discord import app_commands

from memewarden.bot.adapter import Services
from memewarden.bot.discord import images, permissions
from memewarden.bot.discord.listener import Listener
from memewarden.bot.discord.patience import insist
from memewarden.bot.discord.servers import Servers
from memewarden.bot.intake import Intake
from memewarden.bot.media import Downloader
from memewarden.errors import PlatformUnavailable

log = logging.getLogger(__name__)

PORTAL = "https://discord.com/developers/applications"
BAD_TOKEN = (
    f"Discord rejected the token. Open your application at {PORTAL}, choose Bot, then "
    "Reset Token, and put the new one in MEMEWARDEN_DISCORD_TOKEN."
)
NO_INTENT = (
    "The Message Content intent is off, so the bot cannot see images. Open your application at "
    f"{PORTAL}, choose Bot, switch on Message Content Intent, save, and start again."
)
AUTHENTICATION_FAILED = 4004

# The bot has no use for voice, so its missing libraries are no cause for a warning.
discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False


class Client(discord.Client):
    """A client that caches no messages, and whose own messages ping nobody."""

    def __init__(self, services: Services) -> None:
        super().__init__(
            intents=discord.Intents(guilds=True, guild_messages=True, message_content=True),
            allowed_mentions=discord.AllowedMentions.none(),
            max_messages=None,
            # A longer wait is an error, which puts one case off and lets the others go on.
            max_ratelimit_timeout=30,
        )
        self.store, self.explainer = services.store, services.explainer
        self.downloader = Downloader(services.session, images.MEDIA_ORIGINS)
        self.intake = Intake(self.store, self.downloader)
        self.servers = Servers(self, services)
        self.listener = Listener(services, self.servers, self.intake)
        self.tree = app_commands.CommandTree(self)
        # When each member of each server may next have an image explained.
        self.cooldowns: dict[tuple[int, int], datetime] = {}
        self.on_gateway = False
        self._at_work: set[asyncio.Task[Any]] = set()

    async def sign_in(self, token: str) -> None:
        """Log in, register the commands and print the invite link.

        Raises PlatformUnavailable if the token is rejected, and a passing fault in an outage.
        """
        try:
            await self.login(token)
        except discord.LoginFailure as error:
            raise PlatformUnavailable(BAD_TOKEN) from error
        try:
            await self.tree.sync()
        except discord.DiscordServerError:
            raise
        except (discord.RateLimited, discord.HTTPException) as error:
            log.warning("The commands stay as last registered, since Discord said: %s", error)
        link = discord.utils.oauth_url(str(self.application_id), permissions=permissions.INVITE)
        # Printed, because a log handler would wrap it.
        print(f"Invite the bot to a server, then run /setup there:\n{link}", flush=True)

    async def listen(self) -> None:
        """Stay on the gateway until cancelled, or raise PlatformUnavailable."""
        connection = asyncio.create_task(insist("Connecting to Discord", self._stay_connected))
        try:
            await asyncio.shield(connection)
        except discord.PrivilegedIntentsRequired as error:
            raise PlatformUnavailable(NO_INTENT) from error
        except discord.ConnectionClosed as error:
            rejected = error.code == AUTHENTICATION_FAILED
            raise PlatformUnavailable(BAD_TOKEN if rejected else str(error)) from error
        finally:
            # On Python 3.11, discord.py misses a cancellation that comes just as it connects.
            while connection.cancel():
                await asyncio.wait([connection], timeout=0.1)

    async def _stay_connected(self) -> None:
        try:
            await self.connect()
        except AttributeError as error:
            # discord.py reconnects by itself, but trips if it has never been connected.
            if self.ws is None and error.__context__:
                raise error.__context__ from None
            raise

    async def close(self) -> None:
        """Disconnect, and stop the handlers that are waiting out a fault."""
        try:
            await super().close()
        finally:
            for task in self._at_work:
                task.cancel()
            await asyncio.gather(*self._at_work, return_exceptions=True)

    def dispatch(self, event: str, /, *args: object, **kwargs: object) -> None:
        """Drop late events: discord.py still announces `ready` if closed just after it connects."""
        if not self.is_closed():
            super().dispatch(event, *args, **kwargs)

    async def on_connect(self) -> None:
        """Begin a new session, which unlike a resumed one replays nothing that was missed."""
        self.on_gateway = True
        for server in self.guilds:
            self.listener.lose_touch(server)
        await self._note_departures()

    async def on_resumed(self) -> None:
        self.on_gateway = True

    async def on_disconnect(self) -> None:
        self.on_gateway = False

    async def on_ready(self) -> None:
        log.info("Signed in as %s. Servers: %d.", self.user, len(self.guilds))

    async def on_guild_join(self, server: discord.Guild) -> None:
        """Enter a server and catch up there, unless a newer session has taken that over."""

        async def attempt() -> None:
            if self.get_guild(server.id) is server and await self.servers.enter(server):
                await self.listener.catch_up(server)

        await self._until_closed(insist(f"Catching up on server {server.id}", attempt))

    on_guild_available = on_guild_join

    async def on_guild_unavailable(self, server: discord.Guild) -> None:
        self.listener.lose_touch(server)

    async def on_guild_remove(self, server: discord.Guild) -> None:
        self.listener.lose_touch(server)
        await self._note_departures()

    async def on_message(self, message: discord.Message) -> None:
        if message.guild:
            await self._until_closed(self.listener.hear(message, message.guild))

    async def on_raw_message_edit(self, update: discord.RawMessageUpdateEvent) -> None:
        if server := self.get_guild(update.guild_id or 0):
            await self._until_closed(self.listener.hear_update(update.message, server))

    async def _note_departures(self) -> None:
        await self._until_closed(insist("Noting departures", self.servers.note_departures))

    async def _until_closed(self, work: Coroutine[Any, Any, None]) -> None:
        """discord.py leaves its handlers running when it closes, and these may wait for hours."""
        task = asyncio.create_task(work)
        self._at_work.add(task)
        task.add_done_callback(self._at_work.discard)
        await task
