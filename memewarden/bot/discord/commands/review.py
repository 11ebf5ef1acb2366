"""What reviewers do: the controls on cards and summaries, and the commands that open cases."""

from asyncio import to_thread
from contextlib import suppress
from functools import partial

import discord
from discord import ButtonStyle, app_commands

from memewarden.bot.discord import cards, controls
from memewarden.bot.discord.commands.access import Caller, reviewer
from memewarden.bot.discord.commands.replies import (
    Commands,
    Controls,
    Interaction,
    picked,
    reply,
    show,
)
from memewarden.bot.discord.controls import Verb
from memewarden.bot.discord.images import images_in
from memewarden.bot.discord.posts import to_post
from memewarden.errors import Refused
from memewarden.moderation.review import Labels, Source
from memewarden.store.raids import Raid

NO_IMAGE = "I found no image in that message."
CaseNumber = app_commands.Range[int, 1, 2**31 - 1]


async def rule(interaction: Interaction, case_id: str, *, hate: bool) -> None:
    """Confirm a case or clear it, and with that any appeal."""
    caller, reviews = await reviewer(interaction), interaction.client.store.reviews
    await to_thread(reviews.rule, await caller.own_case_id(case_id), caller.id, hate=hate)
    await reply(interaction, "Confirmed as hate." if hate else "Marked as not hate.")


async def correct(interaction: Interaction, case_id: str) -> None:
    """Put one aspect right."""
    caller, reviews = await reviewer(interaction), interaction.client.store.reviews
    labels = Labels.model_validate(dict(each.split("=") for each in picked(interaction)))
    await to_thread(reviews.correct, await caller.own_case_id(case_id), caller.id, labels)
    await reply(interaction, "Corrected.")


async def undo(interaction: Interaction, case_id: str) -> None:
    """Withdraw a ruling and its effects."""
    caller, reviews = await reviewer(interaction), interaction.client.store.reviews
    await to_thread(reviews.undo, await caller.own_case_id(case_id), caller.id)
    await reply(interaction, "Undone. The case is open again.")


async def ask_purge(interaction: Interaction, case_id: str) -> None:
    """Ask before doing what cannot be undone."""
    await reviewer(interaction)
    sure = controls.button("Purge it", Verb.PURGE, case_id, ButtonStyle.danger)
    warning = (
        "This removes the post, and destroys every copy that I hold of its images and their text. "
        "It cannot be undone. If you mean to report the post to Discord, do that first."
    )
    await reply(interaction, warning, view=controls.view(sure))


async def purge(interaction: Interaction, case_id: str) -> None:
    """Destroy a case's images."""
    caller, privacy = await reviewer(interaction), interaction.client.store.privacy
    await to_thread(privacy.purge, await caller.own_case_id(case_id), caller.id)
    await reply(interaction, "Purged.")


async def remove_raid(interaction: Interaction, shown: str) -> None:
    """Confirm the open cases that a summary showed, but none unscanned or the caller's own."""
    caller, reviews = await reviewer(interaction), interaction.client.store.reviews
    raid_id, _, until = shown.partition(":")
    waiting = [each for each in (await _raid(caller, raid_id)).posts if not each.resolved]
    count = 0
    for each in waiting:
        with suppress(Refused):
            if each.scanned and each.flagged_at.timestamp() <= float(until or 0):
                await to_thread(
                    reviews.rule, each.case_id, caller.id, hate=True, source=Source.RAID
                )
                count += 1
    left = f" I left {len(waiting) - count} for a closer look." if count < len(waiting) else ""
    await reply(interaction, f"Confirmed {count} case(s). Their posts are being removed.{left}")


async def unfold_raid(interaction: Interaction, raid_id: str) -> None:
    """Give each case of a raid its own card."""
    raid = await _raid(await reviewer(interaction), raid_id)
    count = await to_thread(interaction.client.store.raids.unfold, raid.id)
    await reply(interaction, f"Sending {count} card(s).")


@app_commands.command(name="case")
@app_commands.guild_only()
@app_commands.describe(number="The number in the title of its card")
async def show_case(interaction: Interaction, number: CaseNumber) -> None:
    """Show one case's card, to you alone."""
    caller = await reviewer(interaction)
    await show(interaction, cards.card(await caller.numbered_case(number)))


@app_commands.context_menu(name="Report image")
@app_commands.guild_only()
async def report(interaction: Interaction, message: discord.Message) -> None:
    """Open a case for what the bot missed, even where it does not scan."""
    caller, client = await reviewer(interaction), interaction.client
    if message.author == client.user:
        raise Refused("That is one of my own messages.")
    case = await caller.case(post_id=str(message.id))
    if case and case.number:
        raise Refused(f"That is case {case.number} already. See it with `/case`.")
    post = await to_post(message, caller.member.guild)
    if not await client.intake.save(
        caller.community, post, images_in(message), reported_by=caller.id
    ):
        raise Refused(NO_IMAGE)
    await reply(
        interaction, f"Thank you. Its card is coming to <#{caller.community.review_channel}>."
    )


@app_commands.context_menu(name="Approve image")
@app_commands.guild_only()
async def approve(interaction: Interaction, message: discord.Message) -> None:
    """Mark a post as not hate, whether or not it has been judged yet."""
    caller, store = await reviewer(interaction), interaction.client.store
    case_id = await to_thread(store.cases.find, caller.community, post_id=str(message.id))
    if case_id is None:
        raise Refused("I have no case for that message, so there is nothing to approve.")
    await rule(interaction, case_id, hate=False)


async def _raid(caller: Caller, raid_id: str) -> Raid:
    raid = await to_thread(caller.interaction.client.store.raids.get, raid_id)
    if raid is None:
        raise Refused("That raid's cases have expired.")
    await caller.own_case_id(raid.posts[0].case_id)
    return raid


COMMANDS: Commands = (show_case, report, approve)
CONTROLS: Controls = {
    Verb.CONFIRM: partial(rule, hate=True),
    Verb.CLEAR: partial(rule, hate=False),
    Verb.CORRECT: correct,
    Verb.UNDO: undo,
    Verb.ASK_PURGE: ask_purge,
    Verb.PURGE: purge,
    Verb.REMOVE_RAID: remove_raid,
    Verb.UNFOLD_RAID: unfold_raid,
}
