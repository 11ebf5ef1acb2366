"""Train on a server's rulings, and take back what was learnt."""

from asyncio import to_thread

import discord
from discord import ButtonStyle, Embed, app_commands
from discord.utils import format_dt

from memewarden.bot.discord import controls
from memewarden.bot.discord.commands import access
from memewarden.bot.discord.commands.replies import Commands, Controls, Interaction, reply
from memewarden.bot.discord.controls import Verb
from memewarden.moderation.learning import NOT_PERMITTED
from memewarden.store.versions import State

VERSIONS_SHOWN = 8

model = app_commands.Group(
    name="model",
    description="What I have learnt from this server's rulings",
    guild_only=True,
    default_permissions=discord.Permissions(manage_guild=True),
)


@app_commands.command()
@app_commands.guild_only()
async def retrain(interaction: Interaction) -> None:
    """Learn from this server's rulings now. A new version goes live only if it is better."""
    caller, feedback = await access.staff(interaction), interaction.client.store.feedback
    await to_thread(feedback.request, caller.community)
    words = (
        f"I am learning from the rulings, and will report in <#{caller.community.review_channel}>."
    )
    await reply(interaction, words if feedback.may_train else f"{words}\n\n{NOT_PERMITTED}")


@model.command()
async def versions(interaction: Interaction) -> None:
    """List what I have learnt here, and what came of each version."""
    caller = await access.staff(interaction)
    history = await to_thread(interaction.client.store.versions.history, caller.community)
    live = next((each.number for each in history if each.state == State.LIVE), None)
    embed = Embed(title="Versions", description=_live(live))
    for each in history[:VERSIONS_SHOWN]:
        embed.add_field(
            name=f"Version {each.number}: {each.state}",
            value=f"{format_dt(each.created_at, 'd')}. {each.report}",
            inline=False,
        )
    await reply(interaction, "", embed=embed)


@model.command()
async def rollback(interaction: Interaction) -> None:
    """Go back to the version before the live one."""
    caller = await access.admin(interaction)
    number = await to_thread(interaction.client.store.versions.roll_back, caller.community)
    await reply(interaction, f"Rolled back. {_live(number)}")


@model.command(name="withdraw")
@app_commands.describe(moderator="A moderator, or the id of someone who has left")
async def ask_withdraw(interaction: Interaction, moderator: discord.User) -> None:
    """Forget every ruling that one moderator made here."""
    await access.admin(interaction)
    sure = controls.button("Withdraw them", Verb.WITHDRAW, moderator.id, ButtonStyle.danger)
    warning = (
        f"This deletes every ruling that {moderator.mention} made here, and the versions that I "
        "have learnt. I then learn again from the other rulings. It cannot be undone."
    )
    await reply(interaction, warning, view=controls.view(sure))


async def withdraw(interaction: Interaction, moderator: str) -> None:
    """Withdraw a moderator's rulings."""
    caller, feedback = await access.admin(interaction), interaction.client.store.feedback
    count = await to_thread(feedback.withdraw, caller.community, moderator)
    await reply(interaction, f"Withdrew {count} ruling(s).")


def _live(number: int | None) -> str:
    return f"Version {number} is live." if number else "No version learnt here is live."


COMMANDS: Commands = (retrain, model)
CONTROLS: Controls = {Verb.WITHDRAW: withdraw}
