"""Buttons, menus and forms. Each id holds all that its handler needs, so it outlives a restart."""

from enum import StrEnum
from typing import Any

from discord import ButtonStyle, SelectOption, TextStyle, ui

from memewarden.moderation import wording
from memewarden.moderation.assessment import CLASSES
from memewarden.moderation.case import Case


class Verb(StrEnum):
    """What a control does. These are in messages that have been sent, so none can be renamed."""

    CONFIRM = "confirm"
    CLEAR = "clear"
    CORRECT = "correct"
    UNDO = "undo"
    ASK_PURGE = "ask-purge"
    PURGE = "purge"
    ASK_APPEAL = "ask-appeal"
    APPEAL = "appeal"
    REMOVE_RAID = "remove-raid"
    UNFOLD_RAID = "unfold-raid"
    PRIVATE_CHANNELS = "private-channels"
    SAVE_POLICY = "save-policy"
    ERASE = "erase"
    WITHDRAW = "withdraw"

    def id(self, subject: object = "") -> str:
        """Return the id of a control that does this to a subject."""
        return f"{self}:{subject}"


def button(
    label: str, verb: Verb, subject: object, style: ButtonStyle = ButtonStyle.secondary
) -> ui.Button[Any]:
    """Return a button that does something to a subject."""
    return ui.Button(label=label, style=style, custom_id=verb.id(subject))


def view(*items: ui.Item[Any]) -> ui.View:
    """Lay controls out. The view is stopped, so that discord.py keeps nothing of it."""
    laid_out = ui.View(timeout=None)
    for item in items:
        laid_out.add_item(item)
    laid_out.stop()
    return laid_out


def form(title: str, custom_id: str, label: str, **field: Any) -> ui.Modal:
    """Return a form with one box for text."""
    box: ui.TextInput[Any] = ui.TextInput(custom_id="text", style=TextStyle.paragraph, **field)
    modal = ui.Modal(title=title, custom_id=custom_id).add_item(ui.Label(text=label, component=box))
    modal.stop()
    return modal


def for_card(case: Case) -> ui.View:
    """Return what a moderator can do about a case as it now stands."""
    offered = wording.controls(case)
    items: list[ui.Item[Any]] = []
    if offered.confirm:
        items.append(button(offered.confirm, Verb.CONFIRM, case.id, ButtonStyle.danger))
    if offered.clear:
        items.append(button(offered.clear, Verb.CLEAR, case.id, ButtonStyle.success))
    if offered.undo:
        items.append(button("Undo", Verb.UNDO, case.id))
    if offered.purge:
        items.append(button("Purge", Verb.ASK_PURGE, case.id))
    if offered.correct:
        options = [
            SelectOption(label=f"{aspect.title()}: {label}", value=f"{aspect}={label}")
            for aspect in ("target", "stance", "humor")
            for label in CLASSES[aspect]
        ]
        menu_id = Verb.CORRECT.id(case.id)
        items.append(ui.Select(custom_id=menu_id, placeholder="Correct an aspect", options=options))
    return view(*items)
