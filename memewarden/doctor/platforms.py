"""Check each platform's credentials and permissions, with requests that only read."""

import asyncio
import re
from collections.abc import AsyncIterator

import aiohttp
import discord
from praw.endpoints import API_PATH

from memewarden.bot import discord as discord_platform
from memewarden.bot import reddit as reddit_platform
from memewarden.bot.discord import health, permissions
from memewarden.bot.discord.client import BAD_TOKEN, NO_INTENT
from memewarden.bot.reddit.account import App, allowed_subreddits
from memewarden.bot.reddit.client import Client
from memewarden.bot.reddit.roster import PERMISSIONS, lacking, moderated
from memewarden.config.settings import Settings
from memewarden.doctor.findings import Finding, fault, note, ok
from memewarden.doctor.services import Communities
from memewarden.errors import MemewardenError
from memewarden.moderation.policy import Action

PATIENCE_SECONDS = 120
NO_PLATFORM = (
    "No token is set, so nothing is scanned. Put MEMEWARDEN_DISCORD_TOKEN in .env "
    "(docs/discord.md), or run `memewarden reddit-token` (docs/reddit.md)."
)
_MENTION = re.compile(r"<(#|@&)(\d+)>")


async def check(settings: Settings, communities: Communities) -> list[Finding]:
    """Check the platforms that the operator has begun to set up."""
    checks = {}
    if settings.discord_token:
        checks["Discord"] = _discord(settings.discord_token.get_secret_value(), communities)
    if settings.reddit_refresh_token or settings.reddit_client_id:
        checks["Reddit"] = _reddit(settings, communities)
    findings = [] if checks else [fault("Tokens", NO_PLATFORM)]
    for name, found in checks.items():
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                async for finding in found:
                    findings.append(finding)
        except discord.LoginFailure:
            findings.append(fault(name, BAD_TOKEN))
        except MemewardenError as error:
            findings.append(fault(name, error))
        except (aiohttp.ClientError, OSError, discord.DiscordException) as error:
            cause = str(error) or "it did not answer in time"
            findings.append(fault(name, f"Cannot reach it: {cause}. Check the network, and retry."))
    return findings


async def _discord(token: str, communities: Communities) -> AsyncIterator[Finding]:
    async with discord.Client(intents=discord.Intents(guilds=True)) as client:
        await client.login(token)
        assert client.application
        yield ok("Discord", f"The token is that of {_printable(str(client.user))}.")
        flags = client.application.flags
        if flags.gateway_message_content or flags.gateway_message_content_limited:
            yield ok("Discord", "The Message Content intent is on.")
        else:
            yield fault("Discord", NO_INTENT)
        servers = [each async for each in client.fetch_guilds(limit=None)]
        if not servers:
            link = discord.utils.oauth_url(client.application.id, permissions=permissions.INVITE)
            yield fault("Discord", f"The bot is in no server. Invite it: {link}")
        if communities is None:
            yield note("Discord", "Permissions cannot be checked until the database is ready.")
            return
        for listed in servers:
            name = f'"{_printable(listed.name)}" ({listed.id})'
            community = communities.get((discord_platform.PLATFORM, str(listed.id)))
            if community is None:
                yield fault("Discord", f"{name} is not scanned until someone runs /setup there.")
                continue
            server = await _whole_server(client, listed.id)
            problems = health.problems(server, community)
            for problem in problems:
                yield fault("Discord", f"In {name}: {_with_names(problem, server)}")
            if not problems:
                yield ok("Discord", f"{name} grants all that the bot needs.")


async def _whole_server(client: discord.Client, server_id: int) -> discord.Guild:
    """Fetch what the gateway would send, and so leave the running bot's session alone."""
    assert client.user
    server = await client.fetch_guild(server_id)
    server._add_member(await server.fetch_member(client.user.id))
    for channel in await server.fetch_channels():
        server._add_channel(channel)
    for thread in await server.active_threads():
        server._add_thread(thread)
    return server


def _with_names(problem: str, server: discord.Guild) -> str:
    """Replace mentions, which a terminal would show as numbers."""

    def name(mention: re.Match[str]) -> str:
        find = server.get_channel if mention[1] == "#" else server.get_role
        return f"{mention[1][0]}{find(int(mention[2]))}"

    return _printable(_MENTION.sub(name, problem))


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, text))


async def _reddit(settings: Settings, communities: Communities) -> AsyncIterator[Finding]:
    app, allowed = App.of(settings), allowed_subreddits(settings.reddit_subreddits)
    if not settings.reddit_refresh_token:
        yield fault("Reddit", "There is no refresh token. Run `memewarden reddit-token`.")
        return
    with Client(app, settings.reddit_refresh_token.get_secret_value().strip()) as client:
        me = f"u/{(await client.get(API_PATH['me']))['name']}"
        yield ok("Reddit", f"The token is that of {me}.")
        seats = {seat.subreddit: seat for seat in await moderated(client)}
    for name in allowed:
        if name not in seats:
            yield fault("Reddit", f"Invite {me} to moderate r/{name}. A running bot accepts.")
            continue
        community = (communities or {}).get((reddit_platform.PLATFORM, name))
        sets_flair = bool(community and Action.FLAIR in community.policy.actions)
        if missing := lacking(seats[name], sets_flair=sets_flair):
            names = ", ".join(PERMISSIONS[each] for each in missing)
            yield fault("Reddit", f"In r/{name}, give {me} these permissions: {names}.")
        else:
            yield ok("Reddit", f"r/{name} grants all that the bot needs.")
