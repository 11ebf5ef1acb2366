"""The check and explain commands."""

import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from memewarden.cli.options import (
    ModelOption,
    PolicyOption,
    load_policy,
    make_folder,
    settings_for,
)
from memewarden.cli.verdicts import print_explanations, print_table
from memewarden.config.presets import DEFAULT_PRESET
from memewarden.errors import ModelUnavailable, UnreadableImage
from memewarden.moderation.assessment import NotScanned
from memewarden.moderation.decision import decide
from memewarden.moderation.policy import Policy
from memewarden.moderation.verdicts import Verdict, json_line

if TYPE_CHECKING:
    from memewarden.models.judge import Judge, Judgement

log = logging.getLogger(__name__)

PathsArgument = Annotated[
    list[Path], typer.Argument(metavar="PATH...", readable=False, help="Images or folders.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print a line of JSON for each.")]

# Adds what it can to the verdict on an image that was scanned.
Elaborate = Callable[["Judge", "Judgement", Verdict], Verdict]


def check(
    paths: PathsArgument,
    json: JsonOption = False,
    policy: PolicyOption = DEFAULT_PRESET,
    model: ModelOption = None,
) -> None:
    """Judge files and folders as the bot would. Exits with 1 if a file could not be scanned."""
    rules, explaining = load_policy(policy), True

    def elaborate(judge: "Judge", judgement: "Judgement", verdict: Verdict) -> Verdict:
        nonlocal explaining
        try:
            if explaining and verdict.decision.actions:
                return _explained(judge, judgement, verdict, rules, None)
        except ModelUnavailable as error:
            log.warning("Going on without keywords. %s", error)
            explaining = False
        except Exception as error:  # The verdict stands, whatever went wrong in explaining it.
            log.warning("%r has no keywords: %r", verdict.path, error)
        return verdict

    _report(paths, rules, model, elaborate, None if json else print_table)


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
    rules = load_policy(policy)
    if boxes:
        make_folder(boxes, "--boxes")

    def elaborate(judge: "Judge", judgement: "Judgement", verdict: Verdict) -> Verdict:
        return _explained(judge, judgement, verdict, rules, boxes)

    _report(paths, rules, model, elaborate, None if json else print_explanations)


def _report(
    paths: list[Path],
    policy: Policy,
    model: Path | None,
    elaborate: Elaborate,
    show: Callable[[list[Verdict]], None] | None,
) -> None:
    """Judge each file, then show all the verdicts; with nothing to show them, print JSON."""
    from memewarden.models.files import find_images, read_image

    settings = settings_for(model)
    files = [file for path in paths for file in find_images(path)]

    from memewarden.models.judge import Judge, Judgement
    from memewarden.training.progress import progress

    judge = Judge.load(settings)
    verdicts = []
    for file in progress(files, "Judging") if show else files:
        try:
            judgement = judge.judge(read_image(file))
        except UnreadableImage as error:
            judgement = Judgement(NotScanned(reason=str(error)))
        verdict = Verdict(str(file), judgement.outcome, decide(policy, judgement.outcome))
        verdicts.append(elaborate(judge, judgement, verdict) if judgement.frame else verdict)
        if not show:
            typer.echo(json_line(verdicts[-1]))
    if show:
        show(verdicts)
    if any(isinstance(verdict.outcome, NotScanned) for verdict in verdicts):
        raise typer.Exit(1)


def _explained(
    judge: "Judge", judgement: "Judgement", verdict: Verdict, policy: Policy, boxes: Path | None
) -> Verdict:
    assert judgement.frame is not None
    explanation, boxed = judge.explain(
        judgement.frame, judgement.features, lambda one: bool(decide(policy, one).actions)
    )
    if boxes is None:
        return verdict._replace(explanation=explanation)
    # Files in two folders may share a name.
    file = Path(verdict.path)
    copy = boxes / f"{file.stem[:50]}-{hashlib.sha256(bytes(file)).hexdigest()[:6]}.png"
    try:
        boxed.save(copy)
    except OSError as error:
        raise typer.BadParameter(f"{copy}: {error.strerror}.", param_hint="--boxes") from error
    return verdict._replace(explanation=explanation, boxed=str(copy))
