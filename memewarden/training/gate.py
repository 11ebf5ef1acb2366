"""Decide whether a new version may replace the live one."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from memewarden.moderation.assessment import CLASSES, Assessment
from memewarden.moderation.decision import decide
from memewarden.moderation.learning import FEWEST_RULINGS, Report, Specimen
from memewarden.moderation.policy import Policy
from memewarden.training.metrics import macro_auroc

# Moderators report about this share of the hate that was missed. So an image that drew no report
# is this much evidence of being harmless, which offsets the reports being all of hate.
SILENCE_WEIGHT = 0.1
# How many standard errors better a version must be.
CERTAINTY = 1.0
# Bounds what one wrong ruling can count for.
LEAST_PROBABILITY = 0.01


@dataclass(frozen=True)
class Trial:
    """One image, with its labels, as the live version and the new one assess it."""

    labels: dict[str, int]
    live: Assessment
    new: Assessment
    family: int = 0
    ruled: bool = True

    @property
    def gain(self) -> float:
        """How much more likely the new version finds the labels, in nats."""

        def likelihood(found: Assessment) -> float:
            chances = (found.probabilities(aspect)[label] for aspect, label in self.labels.items())
            return sum(math.log(max(chance, LEAST_PROBABILITY)) for chance in chances)

        return (1 if self.ruled else SILENCE_WEIGHT) * (
            likelihood(self.new) - likelihood(self.live)
        )


def classes_of(specimen: Specimen) -> dict[str, int]:
    """The class number of each aspect that is labelled. A harmless image has no target."""
    given = specimen.labels.model_dump(exclude_none=True)
    return {
        aspect: int(label) if isinstance(label, bool) else CLASSES[aspect].index(label)
        for aspect, label in given.items()
        if aspect != "target" or specimen.labels.hate is not False
    }


def too_few(rulings: int, held_back: int) -> Report | None:
    """The report on rulings that are too few to test anything on, if they are."""
    if held_back >= FEWEST_RULINGS:
        return None
    objection = f"testing it takes {FEWEST_RULINGS} new rulings, and there are {held_back}"
    return Report(rulings=rulings, held_back=held_back, objection=objection)


def gate(
    policy: Policy, rulings: int, held_back: Sequence[Trial], guard: Sequence[Trial]
) -> Report:
    """Compare two versions under a policy. The report has an objection unless the new one wins."""

    def more_flagged(trials: Sequence[Trial], hate: int) -> int:
        return sum(
            decide(policy, trial.new).acts - decide(policy, trial.live).acts
            for trial in trials
            if trial.labels.get("hate") == hate
        )

    ruled = [trial for trial in held_back if trial.ruled]
    unruled = [trial for trial in held_back if not trial.ruled]
    caught, false_alarms = more_flagged(ruled, 1), more_flagged(ruled, 0)
    objections = {
        f"it flags {more_flagged(guard, 0)} more of the guard set's harmless examples": (
            more_flagged(guard, 0) > 0
        ),
        "it lets outright hate in the guard set pass": more_flagged(guard, 1) < 0,
        "it makes more mistakes on held-back rulings": false_alarms > caught,
        "it ranks held-back rulings worse": _ranks_worse(ruled),
        "it is not clearly better on held-back rulings": not _is_better(held_back),
    }
    return too_few(rulings, len(ruled)) or Report(
        rulings=rulings,
        held_back=len(ruled),
        more_caught=caught,
        more_false_alarms=false_alarms,
        unruled=len(unruled),
        more_unruled_flagged=more_flagged(unruled, 0),
        objection=next((reason for reason, holds in objections.items() if holds), None),
    )


def _ranks_worse(ruled: Sequence[Trial]) -> bool:
    trials = [trial for trial in ruled if "hate" in trial.labels]
    labels = [trial.labels["hate"] for trial in trials]
    live, new = [trial.live.hate for trial in trials], [trial.new.hate for trial in trials]
    return bool(trials) and macro_auroc(labels, new) < macro_auroc(labels, live)


def _is_better(trials: Sequence[Trial]) -> bool:
    """Whether the gain stands out from chance. A family of reposts counts as one image."""
    by_family = defaultdict(list)
    for trial in trials:
        by_family[trial.family].append(trial.gain)
    gains = np.array([np.mean(family) for family in by_family.values()])
    return len(gains) > 1 and gains.mean() > CERTAINTY * gains.std(ddof=1) / math.sqrt(len(gains))
