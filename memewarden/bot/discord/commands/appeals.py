"""The Appeal button on an author's notice."""

from asyncio import to_thread

from memewarden.bot.discord import controls
from memewarden.bot.discord.commands.replies import Controls, Interaction, defer, reply, typed
from memewarden.bot.discord.controls import Verb

LONGEST_APPEAL = 500


async def ask_appeal(interaction: Interaction, case_id: str) -> None:
    """Ask an author for their side."""
    await to_thread(
        interaction.client.store.reviews.check_appeal, case_id, str(interaction.user.id)
    )
    question = "What should the moderators know?"
    form = controls.form(
        "Appeal", Verb.APPEAL.id(case_id), question, required=False, max_length=LONGEST_APPEAL
    )
    await interaction.response.send_modal(form)


async def appeal(interaction: Interaction, case_id: str) -> None:
    """Pass an appeal on."""
    await defer(interaction)
    reviews = interaction.client.store.reviews
    await to_thread(reviews.appeal, case_id, str(interaction.user.id), typed(interaction).strip())
    await reply(interaction, "Your appeal is with the moderators. I will tell you their answer.")


CONTROLS: Controls = {Verb.ASK_APPEAL: ask_appeal, Verb.APPEAL: appeal}
