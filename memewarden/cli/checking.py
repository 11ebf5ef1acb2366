"""Judge files, several at once, for the check and explain commands."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from memewarden.cli.options import settings_for
from memewarden.errors import ModelUnavailable, UnreadableImage
from memewarden.models.files import find_images, read_image
from memewarden.models.lanes import in_lanes
from memewarden.moderation.assessment import NotScanned
from memewarden.moderation.decision import decide
from memewarden.moderation.policy import Policy
from memewarden.moderation.verdicts import Verdict, json_line
from memewarden.training.progress import progress

if TYPE_CHECKING:
    from memewarden.models.judge import Judge, Judgement

log = logging.getLogger(__name__)


@dataclass
class Checker:
    """Gives verdicts under a policy, with keywords for those that get an action, or for all."""

    policy: Policy
    explains_all: bool = False
    boxes: Path | None = None
    has_explainer: bool = True

    def report(
        self, paths: list[Path], model: Path | None, show: Callable[[list[Verdict]], None] | None
    ) -> None:
        """Judge each file, then show all the verdicts; with nothing to show them, print JSON."""
        settings = settings_for(model)
        files = [file for path in paths for file in find_images(path)]

        from memewarden.models.judge import Judge  # Slow, so a mistake above is told first.

        judge, verdicts = Judge.load(settings), []
        with closing(in_lanes(partial(self._verdict, judge), files, judge.lanes)) as found:
            for verdict in progress(found, "Judging", len(files)) if show else found:
                verdicts.append(verdict)
                if not show:
                    typer.echo(json_line(verdict))
        if show:
            show(verdicts)
        if any(isinstance(verdict.outcome, NotScanned) for verdict in verdicts):
            raise typer.Exit(1)

    def _verdict(self, judge: "Judge", file: Path) -> Verdict:
        from memewarden.models.judge import Judgement

        try:
            judgement = judge.judge(read_image(file))
        except UnreadableImage as error:
            judgement = Judgement(NotScanned(reason=str(error)))
        verdict = Verdict(str(file), judgement.outcome, decide(self.policy, judgement.outcome))
        if judgement.frame and self.explains_all:
            return self._explained(judge, judgement, verdict)
        try:
            if judgement.frame and verdict.decision.acts and self.has_explainer:
                return self._explained(judge, judgement, verdict)
        except ModelUnavailable as error:
            log.warning("Going on without keywords. %s", error)
            self.has_explainer = False
        except Exception as error:  # The verdict stands, whatever went wrong in explaining it.
            log.warning("%r has no keywords: %r", verdict.path, error)
        return verdict

    def _explained(self, judge: "Judge", judgement: "Judgement", verdict: Verdict) -> Verdict:
        assert judgement.frame is not None
        explanation, boxed = judge.explain(
            judgement.frame, judgement.features, lambda one: decide(self.policy, one).acts
        )
        if self.boxes is None:
            return verdict._replace(explanation=explanation)
        # Files in two folders may share a name.
        file = Path(verdict.path)
        copy = self.boxes / f"{file.stem[:50]}-{hashlib.sha256(bytes(file)).hexdigest()[:6]}.png"
        try:
            boxed.save(copy)
        except OSError as error:
            raise typer.BadParameter(f"{copy}: {error.strerror}.", param_hint="--boxes") from error
        return verdict._replace(explanation=explanation, boxed=str(copy))
