"""What administrators do: set a server up, check on it, pause it, and erase a member's data."""

from asyncio import to_thread
from typing import Literal

import discord
from discord import ButtonStyle, ChannelType, Embed, app_commands, ui

from memewarden.bot.discord import PLATFORM, controls, health
from memewarden.bot.discord.commands import access
from memewarden.bot.discord.commands.access import Caller
from memewarden.bot.discord.commands.policy import PRESET_CHOICES, gist, given
from memewarden.bot.discord.commands.replies import (
    Commands,
    Controls,
    Interaction,
    defer,
    picked,
    reply,
)
from memewarden.bot.discord.controls import Verb
from memewarden.bot.discord.text import some
from memewarden.bot.watch import standing_alarm
from memewarden.config.presets import DEFAULT_PRESET
from memewarden.errors import Refused
from memewarden.moderation.community import Community

MENU_HOLDS = 25
SCANNABLE = [
    ChannelType.category,
    ChannelType.text,
    ChannelType.news,
    ChannelType.forum,
    ChannelType.media,
    ChannelType.voice,
    ChannelType.stage_voice,
]


@app_commands.command()
@app_commands.guild_only()
@app_commands.default_permissions(manage_guild=True)
@app_commands.describe(
    channel="A channel that only moderators can see",
    preset=f"A ready-made policy, at first {DEFAULT_PRESET}; only strict removes posts by itself",
    policy="Your own policy, as a YAML file",
)
@app_commands.choices(preset=PRESET_CHOICES)
async def setup(
    interaction: Interaction,
    channel: discord.TextChannel,
    preset: str | None = None,
    policy: discord.Attachment | None = None,
) -> None:
    """Choose where cards go, and which policy applies."""
    await defer(interaction)
    member, client = await access.member_of(interaction), interaction.client
    server, communities = member.guild, client.store.communities
    if not member.guild_permissions.manage_guild:
        raise Refused(access.ADMINS_ONLY)
    if missing := health.missing_for_review(channel):
        raise Refused(f"Allow me these in {channel.mention}, then run /setup again: {missing}.")
    is_first = not await to_thread(communities.get, PLATFORM, str(server.id))
    community = await to_thread(
        communities.set_up,
        PLATFORM,
        str(server.id),
        review_channel=str(channel.id),
        set_by=str(member.id),
        policy=await given(interaction, preset, policy),
    )
    if is_first:
        await client.listener.begin(server, interaction.id)
    question = "Which private channels should I scan as well?"
    embed = _overview(server, community)
    await reply(interaction, question, embed=embed, view=_private_channels(server, community))


async def choose_private_channels(interaction: Interaction, choice: str) -> None:
    """Scan all private channels, none, or those that were picked."""
    caller = await access.admin(interaction)
    await _configure(
        caller, all_private_channels=choice == "all", private_channels=picked(interaction)
    )


@app_commands.command()
@app_commands.guild_only()
@app_commands.default_permissions(manage_guild=True)
@app_commands.describe(
    reviewer_role="A role that may review, beside those with Manage Messages",
    raid_role="A role to ping when a raid begins",
    unset="A role to do without",
    pictures="Whether cards show the image",
    explain="Who may use /explain",
)
async def settings(
    interaction: Interaction,
    reviewer_role: discord.Role | None = None,
    raid_role: discord.Role | None = None,
    unset: Literal["reviewer_role", "raid_role"] | None = None,
    pictures: bool | None = None,
    explain: Literal["moderators", "members"] | None = None,
) -> None:
    """Choose who reviews, who is pinged in a raid, and what cards show."""
    caller = await access.admin(interaction)
    if any(role and role.is_default() for role in (reviewer_role, raid_role)):
        raise Refused("That role is every member. Please pick one that only moderators have.")
    asked = {
        "reviewer_role": reviewer_role and str(reviewer_role.id),
        "raid_role": raid_role and str(raid_role.id),
        "pictures": pictures,
        "members_may_explain": explain and explain == "members",
    }
    changes = {name: value for name, value in asked.items() if value is not None}
    await _configure(caller, **({unset: None} if unset else {}) | changes)


@app_commands.command()
@app_commands.guild_only()
async def status(interaction: Interaction) -> None:
    """Show what I am doing here, what waits for review, and what needs putting right."""
    caller = await access.staff(interaction)
    tally = await to_thread(interaction.client.store.communities.tally, caller.community)
    cap = caller.community.policy.max_removals_per_hour
    figures = {
        "Posts scanned": tally.scanned,
        "Posts flagged": tally.flagged,
        "Automatic removals this hour": f"{tally.removals_this_hour} of {cap}",
        "Images waiting for a worker": tally.unjudged,
        "Cases that Discord is holding up": tally.cards_overdue,
        "Cases to review": some(list(map(str, tally.unreviewed)), 30) or "None",
    }
    embed = _overview(caller.member.guild, caller.community)
    if alarm := await to_thread(standing_alarm, interaction.client.store, caller.community):
        embed.add_field(name=f"⚠️ {alarm.title}", value=alarm.text, inline=False)
    for name, value in figures.items():
        embed.add_field(name=name, value=value)
    await reply(interaction, "", embed=embed)


@app_commands.command()
@app_commands.guild_only()
async def pause(interaction: Interaction) -> None:
    """Stop automatic removals, timeouts and notices. Images are still flagged."""
    await _configure(await access.staff(interaction), paused=True)


@app_commands.command()
@app_commands.guild_only()
@app_commands.default_permissions(manage_guild=True)
async def resume(interaction: Interaction) -> None:
    """Let the policy act by itself again, on new posts."""
    await _configure(await access.admin(interaction), paused=False)


@app_commands.command(name="erase")
@app_commands.guild_only()
@app_commands.default_permissions(manage_guild=True)
@app_commands.describe(member="A member, or the id of someone who has left")
async def ask_erase(interaction: Interaction, member: discord.User) -> None:
    """Erase all that I hold about one person in this server."""
    await access.admin(interaction)
    sure = controls.button("Erase it", Verb.ERASE, member.id, ButtonStyle.danger)
    warning = (
        f"This deletes every case, image and ruling that I hold on {member.mention}'s posts here, "
        "and blanks their cards. It cannot be undone."
    )
    await reply(interaction, warning, view=controls.view(sure))


async def erase(interaction: Interaction, member: str) -> None:
    """Erase a member's data."""
    caller, privacy = await access.admin(interaction), interaction.client.store.privacy
    await interaction.client.listener.draw_line(caller.member.guild, interaction.id)
    count = await to_thread(privacy.erase_member, caller.community, member, by=caller.id)
    await reply(interaction, f"Erased, with {count} case(s).")


async def _configure(caller: Caller, **changes: object) -> None:
    communities = caller.interaction.client.store.communities
    community = await to_thread(communities.configure, caller.community, by=caller.id, **changes)
    await reply(caller.interaction, "", embed=_overview(caller.member.guild, community))


def _overview(server: discord.Guild, community: Community) -> Embed:
    options = community.options
    skipped = health.unwatched_private(server, community)
    reviewers = "those with Manage Messages in the review channel"
    lines = [
        f"I am scanning images, and cards go to <#{community.review_channel}>"
        + ("." if options.pictures else ", without pictures."),
        gist(community.policy),
        options.paused and "**Paused:** I only flag, until an administrator runs `/resume`.",
        f"Private channels that I do not scan: {some(skipped) or 'none'}.",
        f"Reviewers: {reviewers}"
        + (f", and <@&{role}>." if (role := options.reviewer_role) else "."),
        f"A raid pings {f'<@&{options.raid_role}>' if options.raid_role else 'nobody'}.",
        f"`/explain` is for {'every member' if options.members_may_explain else 'moderators'}.",
        *(f"⚠️ {problem}" for problem in health.problems(server, community)),
    ]
    return Embed(title="memewarden", description="\n".join(line for line in lines if line))


def _private_channels(server: discord.Guild, community: Community) -> ui.View:
    chosen = (server.get_channel(int(each)) for each in community.options.private_channels)
    return controls.view(
        ui.ChannelSelect(
            custom_id=Verb.PRIVATE_CHANNELS.id(),
            placeholder="Pick private channels or categories",
            channel_types=SCANNABLE,
            min_values=0,
            max_values=MENU_HOLDS,
            default_values=[channel for channel in chosen if channel],
        ),
        controls.button("All of them", Verb.PRIVATE_CHANNELS, "all", ButtonStyle.primary),
        controls.button("None", Verb.PRIVATE_CHANNELS, "none"),
    )


COMMANDS: Commands = (setup, settings, status, pause, resume, ask_erase)
CONTROLS: Controls = {Verb.PRIVATE_CHANNELS: choose_private_channels, Verb.ERASE: erase}
