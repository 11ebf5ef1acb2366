"""Who may do what. Admins can open any command to anyone, so every use is checked here."""

from asyncio import to_thread
from dataclasses import dataclass
from functools import cached_property

import discord

from memewarden.bot.discord import PLATFORM
from memewarden.bot.discord.commands.replies import Interaction, defer
from memewarden.errors import Refused
from memewarden.moderation.case import Case
from memewarden.moderation.community import Community
from memewarden.moderation.post import Post
from memewarden.store.reviews import GONE

ADMINS_ONLY = "Only someone with the Manage Server permission can do that."
REVIEWERS_ONLY = (
    "Only a reviewer can do that: someone with Manage Messages in the review channel, "
    "or with the reviewer role."
)


@dataclass(frozen=True)
class Rights:
    """What a member may do and see, in a server that is set up."""

    member: discord.Member
    community: Community

    @property
    def id(self) -> str:
        """The member's id."""
        return str(self.member.id)

    @property
    def is_admin(self) -> bool:
        """Whether they may change how the bot works here."""
        return self.member.guild_permissions.manage_guild

    @cached_property
    def is_reviewer(self) -> bool:
        """Whether they may rule on cases. Manage Server alone is not enough."""
        member, role = self.member, self.community.options.reviewer_role
        channel = member.guild.get_channel(int(self.community.review_channel))
        granted = channel.permissions_for(member) if channel else member.guild_permissions
        return granted.manage_messages or bool(role and member.get_role(int(role)))

    async def sees(self, post: Post) -> bool:
        """Whether they may be shown the case on a post."""
        server = self.member.guild
        channel = await find_channel(server, int(post.channel))
        # Nothing says who could read a channel that is gone, so it takes a reviewer, and one who
        # can read whatever was above it.
        allowed = bool(channel) or self.is_reviewer
        if channel is None and post.parent_channels:
            channel = server.get_channel(int(post.parent_channels[0]))
        return allowed and (channel is None or await self.can_read(channel))

    async def can_read(self, channel: discord.abc.GuildChannel | discord.Thread) -> bool:
        """Whether they could scroll back to a message in a channel."""
        granted = channel.permissions_for(self.member)
        is_voice = isinstance(channel, discord.VoiceChannel | discord.StageChannel)
        if not (granted.view_channel and granted.read_message_history):
            return False
        if isinstance(channel, discord.Thread) and channel.is_private():
            try:
                return granted.manage_threads or bool(await channel.fetch_member(self.member.id))
            except (discord.NotFound, discord.Forbidden):
                return False
        return granted.connect or not is_voice


@dataclass(frozen=True)
class Caller(Rights):
    """The member who used a command or a control."""

    interaction: Interaction

    async def case(self, **key: str | int) -> Case | None:
        """Return a decided case of this server's, by `id`, `number` or `post_id`."""
        cases = self.interaction.client.store.cases
        case_id = await to_thread(cases.find, self.community, **key)
        return await to_thread(cases.get, case_id) if case_id else None

    async def numbered_case(self, number: int) -> Case:
        """Return the case of this number, unless its channel is hidden from the caller."""
        case = await self.case(number=number)
        if case is None:
            raise Refused(f"There is no case {number}. It may have expired.")
        if not await self.sees(case.post):
            raise Refused(f"Case {number} is from a channel that you cannot read.")
        return case

    async def own_case_id(self, case_id: str) -> str:
        """Return a case's id if it is this server's."""
        cases = self.interaction.client.store.cases
        if not await to_thread(cases.find, self.community, id=case_id):
            raise Refused(GONE)
        return case_id


async def find_channel(
    server: discord.Guild, channel_id: int
) -> discord.abc.GuildChannel | discord.Thread | None:
    """Return a server's channel or thread, archived or not, if the bot can find it."""
    try:
        return server.get_channel_or_thread(channel_id) or await server.fetch_channel(channel_id)
    except (discord.NotFound, discord.Forbidden, discord.InvalidData):
        return None


async def member_of(interaction: Interaction) -> discord.Member:
    """Return who is asking, if that is in a server which the bot serves."""
    member = interaction.user
    if not isinstance(member, discord.Member) or member.guild.unavailable:
        raise Refused("I can do that only in a server that I am in, and can reach.")
    if not await interaction.client.servers.allows(member.guild):
        raise Refused("The person who runs this bot has not allowed this server.")
    return member


async def anyone(interaction: Interaction, *, deferred: bool = True) -> Caller:
    """Return who is asking. Only a handler that opens a form has cause not to defer."""
    if deferred:
        await defer(interaction)
    member = await member_of(interaction)
    communities = interaction.client.store.communities
    community = await to_thread(communities.get, PLATFORM, str(member.guild.id))
    if community is None:
        raise Refused("I am not set up here yet. Someone with Manage Server can run `/setup`.")
    return Caller(member, community, interaction)


async def admin(interaction: Interaction, *, deferred: bool = True) -> Caller:
    """Return who is asking, if they have Manage Server."""
    caller = await anyone(interaction, deferred=deferred)
    if not caller.is_admin:
        raise Refused(ADMINS_ONLY)
    return caller


async def reviewer(interaction: Interaction) -> Caller:
    """Return who is asking, if they may rule on cases."""
    caller = await anyone(interaction)
    if not caller.is_reviewer:
        raise Refused(REVIEWERS_ONLY)
    return caller


async def staff(interaction: Interaction) -> Caller:
    """Return who is asking, if they are a reviewer or an administrator."""
    caller = await anyone(interaction)
    if not (caller.is_reviewer or caller.is_admin):
        raise Refused("Only a reviewer or someone with Manage Server can do that.")
    return caller
