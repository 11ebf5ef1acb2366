"""Answer a command or a control, so that only the person who used it sees the answer."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, cast

import discord
from discord.app_commands import Command, ContextMenu, Group
from discord.utils import MISSING

from memewarden.bot.discord.client import Client
from memewarden.bot.discord.controls import Verb
from memewarden.bot.discord.outbox import Letter, deliver

Interaction = discord.Interaction[Client]
Commands = tuple[Command[Any, ..., Any] | ContextMenu | Group, ...]
# Each handler is given the subject from its control's id.
Controls = dict[Verb, Callable[[Interaction, str], Awaitable[None]]]


async def defer(interaction: Interaction) -> None:
    """Meet Discord's 3-second deadline, if that is still to do."""
    if not interaction.response.is_done():
        await interaction.response.defer(ephemeral=True, thinking=True)


async def reply(interaction: Interaction, words: str, **parts: Any) -> None:
    """Answer in words, with any other parts of a message."""
    await defer(interaction)
    await interaction.followup.send(words or MISSING, ephemeral=True, **parts)


async def show(interaction: Interaction, letter: Letter) -> None:
    """Answer with a letter."""
    send = partial(reply, interaction, "", embed=letter.embed, view=letter.view or MISSING)
    await deliver(lambda files: send(files=files), letter.pictures)


def picked(interaction: Interaction) -> list[str]:
    """Return what was chosen in a menu."""
    return list(cast(dict[str, Any], interaction.data).get("values", []))


def typed(interaction: Interaction) -> str:
    """Return what was written in a form's one box."""
    [label] = cast(dict[str, Any], interaction.data)["components"]
    return str(label["component"].get("value") or "")
