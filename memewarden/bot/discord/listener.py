"""Pass messages to the intake: as they come, and those that came while the bot was away."""

from asyncio import CancelledError, gather, to_thread
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from time import monotonic

import discord
from discord.utils import snowflake_time, time_snowflake, utcnow

from memewarden.bot import media
from memewarden.bot.adapter import Services
from memewarden.bot.discord import PLATFORM
from memewarden.bot.discord.images import images_in
from memewarden.bot.discord.patience import insist
from memewarden.bot.discord.posts import is_watched, to_post
from memewarden.bot.discord.servers import Servers
from memewarden.bot.intake import Intake
from memewarden.errors import DownloadInterrupted, StoreUnavailable
from memewarden.moderation.community import Community

CURSOR = "messages"
# The cursor trails by this much, since channels are not in step and links unfurl late.
TRAIL = timedelta(seconds=30)
# An update to a message that nobody has written to for this long is a pin or the like.
FRESH_FOR = timedelta(hours=1)
SHORTEST_THREAD_LIFE = timedelta(hours=1)

Readable = discord.TextChannel | discord.VoiceChannel | discord.StageChannel | discord.Thread


@dataclass
class _Progress:
    """How far one server has been read on this connection. Ids are in order of time."""

    first_live: int | None = None
    in_hand: list[int] = field(default_factory=list)
    # Unknown until the bot has caught up, so that nothing moves it past a gap.
    cursor: int | None = None

    @contextmanager
    def holding(self, message: discord.Message) -> Iterator[None]:
        """Keep the cursor from passing a message. One that it has passed does not pull it back."""
        held = max(message.id, (self.cursor or 0) + 1)
        self.in_hand.append(held)
        try:
            yield
        except CancelledError:
            self.in_hand.append(held)  # The bot is stopping, and a restart must find it.
            raise
        finally:
            self.in_hand.remove(held)


class Listener:
    """Keeps one cursor for each server: every message up to it has been taken in."""

    def __init__(self, services: Services, servers: Servers, intake: Intake) -> None:
        self._store, self._servers, self._intake = services.store, servers, intake
        # Further back, a post whose case has expired would be taken for a new one.
        settings = services.settings
        self._reach = timedelta(days=min(settings.keep_allowed_days, settings.keep_flagged_days))
        self._progress: dict[int, _Progress] = {}

    def lose_touch(self, server: discord.Guild) -> None:
        """Note that a server's messages may have been missed, from now on."""
        self._progress.pop(server.id, None)

    async def begin(self, server: discord.Guild, cursor: int) -> None:
        """Mark where a server's scanning begins. Nothing before it is caught up on."""
        await self._move(server, self._progress.setdefault(server.id, _Progress()), cursor)

    async def draw_line(self, server: discord.Guild, moment: int) -> None:
        """Bring the cursor right up to date, so that no erased post is ever read again."""
        progress = self._progress.get(server.id)
        if progress and progress.cursor:
            await self._move(server, progress, min([moment, *progress.in_hand]) - 1)

    async def hear(self, message: discord.Message, server: discord.Guild) -> None:
        """Take in a new message, and move the cursor."""
        progress = self._progress.setdefault(server.id, _Progress())
        progress.first_live = progress.first_live or message.id
        with progress.holding(message):
            await self._see_to(message, server)
        safe = snowflake_time(min([message.id, *progress.in_hand])) - TRAIL
        if progress.cursor and safe > snowflake_time(progress.cursor) + TRAIL:
            with suppress(StoreUnavailable):
                await self._move(server, progress, time_snowflake(safe))

    async def hear_update(self, message: discord.Message, server: discord.Guild) -> None:
        """Take in whatever an edit or a late embed has added to a message."""
        if (message.edited_at or message.created_at) > utcnow() - FRESH_FOR:
            with self._progress.setdefault(server.id, _Progress()).holding(message):
                await self._see_to(message, server)

    async def catch_up(self, server: discord.Guild) -> None:
        """Take in what was posted since the cursor. With no cursor, begin at the present."""
        progress = self._progress.setdefault(server.id, _Progress())
        community = await to_thread(self._store.communities.get, PLATFORM, str(server.id))
        if community is None:
            return
        stored = await to_thread(self._store.cursors.get, PLATFORM, str(server.id), CURSOR)
        if stored is None:
            await self._move(server, progress, time_snowflake(utcnow()))
            return
        since = max(int(stored), time_snowflake(utcnow() - self._reach))
        # Channels are read one by one, so only what was there before the first is surely seen.
        channels = [each async for each in _written_in(server, community, since)]
        newest = max((each.last_message_id or 0 for each in channels), default=0)
        stuck = []
        for channel in channels:
            with suppress(discord.Forbidden, discord.NotFound):
                async for message in channel.history(after=discord.Object(since), limit=None):
                    # Anything newer comes live, though the gateway may be the slower with it.
                    if message.id >= min(newest + 1, progress.first_live or newest + 1):
                        break
                    try:
                        await self._take(message, server, late=True, patient=True)
                    except DownloadInterrupted:
                        stuck.append(message)
        await gather(*(self._see_to(message, server, late=True) for message in stuck))
        seen = min(newest, progress.first_live - 1) if progress.first_live else newest
        seen = min([seen, *(held - 1 for held in progress.in_hand)])
        await self._move(server, progress, max(since, seen))

    async def _see_to(
        self, message: discord.Message, server: discord.Guild, *, late: bool = False
    ) -> None:
        """Outlast any fault that may pass, since Discord will not send the message again."""
        deadline = monotonic() + media.OUTAGE_SECONDS

        async def attempt() -> None:
            # Its channel is gone, or closed to the bot.
            with suppress(discord.Forbidden, discord.NotFound):
                await self._take(message, server, late=late, patient=monotonic() < deadline)

        await insist(f"Message {message.id}", attempt)

    async def _take(
        self, message: discord.Message, server: discord.Guild, *, late: bool, patient: bool
    ) -> None:
        images = images_in(message)
        if not images or message.author == server.me or not await self._servers.allows(server):
            return
        community = await to_thread(self._store.communities.get, PLATFORM, str(server.id))
        if community is None:
            return
        if isinstance(message.channel, discord.PartialMessageable):
            # An archived thread is not in the cache.
            message.channel = await server.fetch_channel(message.channel.id)  # type: ignore[assignment]
        if is_watched(message.channel, community):
            post = await to_post(message, server, late=late)
            await self._intake.take(post, images, patient=patient)

    async def _move(self, server: discord.Guild, progress: _Progress, cursor: int) -> None:
        progress.cursor = cursor
        await to_thread(self._store.cursors.set, PLATFORM, str(server.id), CURSOR, str(cursor))


async def _written_in(
    server: discord.Guild, community: Community, since: int
) -> AsyncIterator[Readable]:
    """Yield the watched channels and threads that have a message newer than `since`."""

    def can_read(channel: discord.abc.GuildChannel | discord.Thread) -> bool:
        watched = is_watched(channel, community)
        return watched and channel.permissions_for(server.me).read_message_history

    channels = [each for each in (*server.channels, *server.threads) if can_read(each)]
    if snowflake_time(since) < utcnow() - SHORTEST_THREAD_LIFE:
        for parent in tuple(channels):
            if isinstance(parent, discord.TextChannel | discord.ForumChannel):
                with suppress(discord.Forbidden, discord.NotFound):
                    async for thread in parent.archived_threads(limit=None):
                        if thread.archive_timestamp < snowflake_time(since):
                            break
                        channels.append(thread)
    for channel in channels:
        if isinstance(channel, Readable) and (channel.last_message_id or 0) > since:
            yield channel
