"""Find what keeps the bot from doing in a server what its administrators have asked."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import discord

from memewarden.bot.discord import permissions
from memewarden.bot.discord.posts import is_private, is_watched
from memewarden.bot.discord.text import inline, some
from memewarden.moderation.community import Community
from memewarden.moderation.policy import Action, Policy

COSTS = {
    "read_message_history": "I cannot catch up there after downtime",
    "manage_messages": "I cannot remove posts there",
}
# A role with any of these is not one for ordinary members.
STAFF = discord.Permissions(
    manage_guild=True,
    manage_messages=True,
    moderate_members=True,
    kick_members=True,
    ban_members=True,
)


def problems(server: discord.Guild, community: Community) -> list[str]:
    """Return a sentence for each thing to put right."""
    return [
        *_of_review_channel(server, community),
        *_of_watched_channels(server, community),
        *of_policy(server, community.policy),
    ]


def missing_for_review(channel: discord.abc.GuildChannel) -> str:
    """Name the permissions that the bot needs in a review channel and lacks in this one."""
    return permissions.names(permissions.REVIEW & ~channel.permissions_for(channel.guild.me))


def unwatched_private(server: discord.Guild, community: Community) -> list[str]:
    """Mention the private channels that are not scanned, beside the review channel."""
    return [
        channel.mention
        for channel in _with_messages(server)
        if is_private(channel)
        and not is_watched(channel, community)
        and str(channel.id) != community.review_channel
    ]


def of_policy(server: discord.Guild, policy: Policy) -> Iterator[str]:
    """Say what a policy asks for that cannot happen in this server."""
    if Action.TIMEOUT in policy.actions and not server.me.guild_permissions.moderate_members:
        yield "The policy times people out, for which I need Timeout Members."
    in_rules = (each for rule in policy.rules for each in rule.when.channel or ())
    strangers = [
        *_not_among([*policy.exempt.channels, *in_rules], (*server.channels, *server.threads)),
        *_not_among(policy.exempt.roles, server.roles),
        *(each for each in policy.exempt.users if not each.isdecimal()),
    ]
    if strangers:
        named = some(list(map(inline, strangers)), 5)
        yield f"These in the policy match nothing here: {named}. Give ids, not names."


def _of_review_channel(server: discord.Guild, community: Community) -> Iterator[str]:
    channel = server.get_channel(int(community.review_channel))
    if channel is None:
        yield "The review channel is gone. Run `/setup` to choose another."
        return
    if missing := missing_for_review(channel):
        yield f"No card can arrive until I have these in {channel.mention}: {missing}."
    if not is_private(channel):
        yield f"{channel.mention} is public, so every member can see the cards. Make it private."
    elif readers := _ordinary_readers(channel, community):
        yield f"Members with {some(readers)} can see the cards. Hide {channel.mention} from them."
    role = server.get_role(int(community.options.raid_role or 0))
    if role and not (role.mentionable or channel.permissions_for(server.me).mention_everyone):
        yield f"I cannot ping {role.mention} in a raid. Allow anyone to mention that role."


def _ordinary_readers(channel: discord.abc.GuildChannel, community: Community) -> list[str]:
    """Mention the roles that can see a channel, and that are not for staff or for a bot."""
    trusted = (community.options.reviewer_role, community.options.raid_role)
    return [
        role.mention
        for role in channel.guild.roles
        if (granted := channel.permissions_for(role)).view_channel
        and not ((granted & STAFF).value or role.is_bot_managed() or str(role.id) in trusted)
    ]


def _of_watched_channels(server: discord.Guild, community: Community) -> Iterator[str]:
    lacking = defaultdict(list)
    for channel in _with_messages(server):
        if is_watched(channel, community):
            granted = channel.permissions_for(server.me)
            missing = [flag for flag in COSTS if not getattr(granted, flag)]
            for flag in missing if granted.view_channel else ["view_channel"]:
                lacking[flag].append(channel.mention)
    for flag, channels in lacking.items():
        name = permissions.names(discord.Permissions(**{flag: True}))
        yield f"I lack {name} in {some(channels)}, so {COSTS.get(flag, 'I scan nothing there')}."


def _with_messages(server: discord.Guild) -> list[discord.abc.GuildChannel]:
    return [each for each in server.channels if not isinstance(each, discord.CategoryChannel)]


def _not_among(ids: Iterable[str], things: Iterable[discord.abc.Snowflake]) -> list[str]:
    return sorted(set(ids) - {str(thing.id) for thing in things})
