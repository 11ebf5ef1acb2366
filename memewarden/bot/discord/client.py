"""The listening half of the adapter: sign in, greet servers, and pass on what is posted."""

import asyncio
import logging

import aiohttp
import discord
from discord import app_commands

from memewarden.bot.discord import PLATFORM, permissions, posts
from memewarden.bot.discord.commands import setup_command
from memewarden.bot.intake import Intake
from memewarden.bot.media import Downloader
from memewarden.errors import PlatformUnavailable
from memewarden.store import Store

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
GREETING = (
    "Hello! I flag hateful images for this server's moderators, but I scan nothing yet. "
    "To begin, someone with Manage Server runs `/setup` and picks a private review channel."
)
AUTHENTICATION_FAILED = 4004

# The bot has no use for voice, so its missing libraries are no cause for a warning.
discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False


class Client(discord.Client):
    """A client that caches no messages, and whose own messages ping nobody."""

    def __init__(self, store: Store, session: aiohttp.ClientSession) -> None:
        super().__init__(
            intents=discord.Intents(guilds=True, guild_messages=True, message_content=True),
            allowed_mentions=discord.AllowedMentions.none(),
            max_messages=None,
        )
        downloader = Downloader(session, posts.MEDIA_ORIGINS)
        self.store = store
        self.intake = Intake(store, downloader)
        self.tree = app_commands.CommandTree(self)
        self.tree.add_command(setup_command(store, downloader))

    async def sign_in(self, token: str) -> None:
        """Log in, register the commands and print the invite link, or raise PlatformUnavailable."""
        try:
            await self.login(token)
            await self.tree.sync()
        except discord.LoginFailure as error:
            raise PlatformUnavailable(BAD_TOKEN) from error
        except (aiohttp.ClientError, OSError, discord.HTTPException) as error:
            raise PlatformUnavailable(f"Cannot reach Discord: {error}") from error
        link = discord.utils.oauth_url(str(self.application_id), permissions=permissions.INVITE)
        # Printed, because a log handler would wrap it.
        print(f"Invite the bot to a server, then run /setup there:\n{link}", flush=True)

    async def listen(self) -> None:
        """Stay on the gateway until cancelled, or raise PlatformUnavailable."""
        try:
            await self.connect()
        except discord.PrivilegedIntentsRequired as error:
            raise PlatformUnavailable(NO_INTENT) from error
        except discord.ConnectionClosed as error:
            rejected = error.code == AUTHENTICATION_FAILED
            raise PlatformUnavailable(BAD_TOKEN if rejected else str(error)) from error

    def dispatch(self, event: str, /, *args: object, **kwargs: object) -> None:
        """Drop late events: discord.py still announces `ready` if closed just after it connects."""
        if not self.is_closed():
            super().dispatch(event, *args, **kwargs)

    async def on_ready(self) -> None:
        log.info("Signed in as %s. Servers: %d.", self.user, len(self.guilds))

    async def on_message(self, message: discord.Message) -> None:
        attachments = posts.to_attachments(message)
        if attachments and message.guild and message.author != self.user:
            await self.intake.take(posts.to_post(message, message.guild), attachments)

    async def on_guild_join(self, server: discord.Guild) -> None:
        """Tell a server how to begin, once, even if it invited the bot while that was offline."""
        if not await asyncio.to_thread(self.store.communities.meet, PLATFORM, str(server.id)):
            return
        log.info("Server %s is not scanned until someone runs /setup there.", server.id)
        for channel in (server.system_channel, *server.text_channels):
            if channel and channel.permissions_for(server.me).send_messages:
                await channel.send(GREETING, nonce=server.id)
                return

    on_guild_available = on_guild_join
