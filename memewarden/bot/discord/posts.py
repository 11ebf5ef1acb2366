"""Turn Discord's messages into posts."""

from contextlib import suppress

import discord

from memewarden.bot.discord import PLATFORM
from memewarden.moderation.community import Community
from memewarden.moderation.post import Post


async def to_post(message: discord.Message, server: discord.Guild, *, late: bool = False) -> Post:
    """Describe a message. A webhook's author is no member, and has no roles or ages."""
    author, authorless = message.author, message.webhook_id is not None
    if not (authorless or isinstance(author, discord.Member)):
        # Only the gateway sends a message's member with it.
        with suppress(discord.NotFound):
            author = await server.fetch_member(author.id)
    member = author if isinstance(author, discord.Member) else None
    joined = member.joined_at if member else None
    return Post(
        platform=PLATFORM,
        community=str(server.id),
        id=str(message.id),
        url=message.jump_url,
        channel=str(message.channel.id),
        parent_channels=_parents(message.channel),
        author=str(author.id),
        author_name=author.name,
        author_roles=tuple(str(role.id) for role in member.roles) if member else (),
        account_age=None if authorless else message.created_at - author.created_at,
        member_age=message.created_at - joined if joined else None,
        authorless=authorless,
        late=late,
    )


def is_private(channel: discord.abc.GuildChannel) -> bool:
    """Whether a channel is hidden from a member who has no roles."""
    return not channel.permissions_for(channel.guild.default_role).view_channel


def is_watched(channel: object, community: Community) -> bool:
    """Whether a server has chosen to have a channel scanned. A thread follows its parent."""
    if isinstance(channel, discord.Thread):
        return is_watched(channel.parent, community)
    if not isinstance(channel, discord.abc.GuildChannel):
        return False
    ids, options = (str(channel.id), *_parents(channel)), community.options
    if ids[0] == community.review_channel or community.policy.exempt.covers(ids, (), ""):
        return False
    chosen = options.all_private_channels or not set(ids).isdisjoint(options.private_channels)
    return chosen or not is_private(channel)


def _parents(channel: object) -> tuple[str, ...]:
    """Return the ids above a channel: a thread's parent, then the category."""
    if isinstance(channel, discord.Thread):
        return (str(channel.parent_id), *_parents(channel.parent))
    if isinstance(channel, discord.abc.GuildChannel) and channel.category_id:
        return (str(channel.category_id),)
    return ()
