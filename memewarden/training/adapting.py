"""A community's training job: fit an adaptation to its rulings, and put it to the gate."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from memewarden.models.adaptation import LOGIT_MARGIN, adapt_score, terms
from memewarden.models.encoders import Features
from memewarden.models.heads import Heads
from memewarden.moderation.assessment import Assessment
from memewarden.moderation.learning import Adaptation, Course, Learnt, Specimen
from memewarden.training.fit_adaptation import PRIOR, fit_weights
from memewarden.training.gate import Trial, gate, too_few
from memewarden.training.guard import Guard
from memewarden.training.specimens import Table

FOLDS = 5


@dataclass(frozen=True)
class Pupil:
    """The model that a community adapts, and how to read the features that its encoders packed."""

    name: str
    heads: Heads
    unpack: Callable[[bytes], Features | None]
    guard: Guard

    @torch.no_grad()
    def learn(self, course: Course) -> Learnt:
        """Return a new adaptation and the gate's report on it.

        Each held-back ruling is scored by a fit that left its family out.
        """
        live = course.edition.adaptation
        live = live if live and live.base == self.name else None
        # Rulings can flatter only a live version that was fitted to them in the same way.
        afresh = live is None or live.weighs_features != course.may_train
        specimens, frames, stale = self._read(course, afresh)
        if stale:
            return Learnt(base=self.name, stale=stale)
        table = Table.of(specimens, frames, self.heads)
        if report := too_few(table.rulings, table.held_back):
            return Learnt(base=self.name, report=report)
        fit, folds, trials = self._fitter(table), table.folds(FOLDS), []
        for fold in folds[folds >= 0].unique():
            rows = (folds == fold).nonzero()[:, 0]
            tested = [specimens[row] for row in rows]
            found, features = [one.found for one in tested], [f[rows] for f in table.features]
            before = _adapted(live, found, features)
            after = _adapted(fit(folds != fold), found, features)
            trials += [
                Trial({"hate": int(bool(one.labels.hate))}, old, new, one.family, bool(one.ruling))
                for one, old, new in zip(tested, before, after, strict=True)
            ]
        adaptation = fit(torch.ones(len(folds), dtype=torch.bool))
        versions = self.heads.adapted(live), self.heads.adapted(adaptation)
        guard = self.guard.trials(table.harmless_pictures, *versions)
        report = gate(course.policy, table.rulings, trials, guard)
        return Learnt(base=self.name, report=report, adaptation=adaptation)

    def _read(
        self, course: Course, afresh: bool
    ) -> tuple[list[Specimen], list[Features], list[int]]:
        """The specimens as this model scores them, their frames, and the stale rulings."""
        specimens, frames, stale = [], [], []
        for given in course.specimens:
            one = given.model_copy(update={"held_back": True}) if afresh else given
            if not course.may_train:
                specimens += [one] * (one.base == self.name)
            elif frame := self.unpack(one.features or b""):
                found = one.found if one.base == self.name else self.heads.assess([frame])[1]
                specimens.append(one.model_copy(update={"found": found}))
                frames.append(frame)
            elif one.ruling:
                stale.append(one.ruling)
        return specimens, frames, stale

    def _fitter(self, table: Table) -> Callable[[Tensor], Adaptation]:
        """Return a function that fits to the rows in a mask, and to the replayed captions."""
        hate = torch.tensor([one.found.hate for one in table.specimens])
        labels = torch.tensor([float(bool(one.labels.hate)) for one in table.specimens])
        weights, features = table.weights, list(table.features)
        if features:
            replayed = self.guard.replay(table.harmless_pictures)
            count = len(replayed[0])
            hate = torch.cat([hate, self.heads.hate(*replayed)])
            labels = torch.cat([labels, torch.zeros(count)])
            weights = torch.cat([weights, torch.full([count], PRIOR.replay)])
            features = [torch.cat(pair) for pair in zip(features, replayed, strict=True)]
        logits = hate.logit(LOGIT_MARGIN)
        inputs, width = terms(logits, *features), self.heads.shape.image_width

        def fit(mask: Tensor) -> Adaptation:
            rows = torch.cat([mask, mask.new_ones(len(logits) - len(mask))])
            fitted = fit_weights(logits[rows], inputs[rows], labels[rows], weights[rows], width)
            return Adaptation(base=self.name, weights=fitted)

        return fit


def _adapted(
    adaptation: Adaptation | None, found: Sequence[Assessment], features: Sequence[Tensor]
) -> list[Assessment]:
    scores = adapt_score(adaptation, torch.tensor([one.hate for one in found]), *features).tolist()
    return [one.model_copy(update={"hate": hate}) for one, hate in zip(found, scores, strict=True)]
