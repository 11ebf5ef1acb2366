"""Every command and control, and the one place where their errors become answers."""

import logging
from typing import Any, cast

import discord
from discord import app_commands

from memewarden.bot.discord.client import Client
from memewarden.bot.discord.commands import (
    appeals,
    console,
    explain,
    learning,
    policy,
    review,
    server,
)
from memewarden.bot.discord.commands.replies import Interaction, reply
from memewarden.bot.discord.text import block
from memewarden.errors import InvalidPolicy, MemewardenError

log = logging.getLogger(__name__)

CONTROLS = (
    appeals.CONTROLS | learning.CONTROLS | policy.CONTROLS | review.CONTROLS | server.CONTROLS
)
TOO_LATE = 10062


def install(client: Client) -> None:
    """Give a client the commands, and have it answer buttons, menus and forms."""
    for module in (server, policy, review, explain, learning, console):
        for command in module.COMMANDS:
            client.tree.add_command(command)
    client.tree.error(on_command_error)
    client.event(on_interaction)


async def on_interaction(interaction: Interaction) -> None:
    """Hand a control to the handler that its id names."""
    data = cast(dict[str, Any], interaction.data or {})
    verb, _, subject = data.get("custom_id", "").partition(":")
    if handler := CONTROLS.get(verb):
        try:
            await handler(interaction, subject)
        except Exception as error:
            await on_command_error(interaction, error)


async def on_command_error(interaction: Interaction, error: Exception) -> None:
    """Tell a person why nothing happened."""
    cause = error.original if isinstance(error, app_commands.CommandInvokeError) else error
    match cause:
        case InvalidPolicy():
            words = f"Nothing was changed, because that policy cannot be used:\n{block(str(cause))}"
        case MemewardenError():
            words = str(cause)
        case app_commands.TransformerError():
            words = "I cannot use what you picked there. Please pick another."
        case discord.NotFound(code=code) if code == TOO_LATE:
            log.warning("A command was not answered within Discord's 3 seconds.")
            return
        case _:
            log.error("A command failed.", exc_info=cause)
            words = "Something went wrong on my side. The bot's log has the cause."
    await reply(interaction, words)
