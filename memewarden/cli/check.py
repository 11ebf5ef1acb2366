"""The check and explain commands."""

from pathlib import Path
from typing import Annotated

import typer

from memewarden.cli.options import ModelOption, PolicyOption, load_policy, make_folder
from memewarden.config.presets import DEFAULT_PRESET

PathsArgument = Annotated[
    list[Path], typer.Argument(metavar="PATH...", readable=False, help="Images or folders.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print a line of JSON for each.")]


def check(
    paths: PathsArgument,
    json: JsonOption = False,
    policy: PolicyOption = DEFAULT_PRESET,
    model: ModelOption = None,
) -> None:
    """Judge files and folders as the bot would. Exits with 1 if a file could not be scanned."""
    from memewarden.cli.checking import Checker
    from memewarden.cli.verdicts import print_table

    Checker(load_policy(policy)).report(paths, model, None if json else print_table)


def explain(
    paths: PathsArgument,
    json: JsonOption = False,
    policy: PolicyOption = DEFAULT_PRESET,
    model: ModelOption = None,
    boxes: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save copies with the cause boxed.")
    ] = None,
) -> None:
    """Like check, with keywords for every image and the words that drove its score."""
    from memewarden.cli.checking import Checker
    from memewarden.cli.verdicts import print_explanations

    checker = Checker(load_policy(policy), explains_all=True, boxes=boxes)
    if boxes:
        make_folder(boxes, "--boxes")
    checker.report(paths, model, None if json else print_explanations)
