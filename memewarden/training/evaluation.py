"""Compare a model's verdicts with a dataset's labels."""

from collections.abc import Sequence
from dataclasses import dataclass

from memewarden.models.heads import Heads
from memewarden.moderation.assessment import CLASSES, Assessment
from memewarden.moderation.decision import decide
from memewarden.moderation.policy import Policy
from memewarden.training.examples import Example
from memewarden.training.features import Sample
from memewarden.training.metrics import Estimate, auroc, share


@dataclass(frozen=True)
class Result:
    """What the model made of an example, and whether the policy would have acted."""

    example: Example
    assessment: Assessment
    flagged: bool

    def probabilities(self, aspect: str) -> list[float]:
        """The probability of each of an aspect's classes."""
        return self.assessment.probabilities(aspect)


def score(heads: Heads, samples: Sequence[Sample], policy: Policy) -> list[Result]:
    """Assess each sample as the bot would."""
    assessments = [heads.assess(sample.frames)[1] for sample in samples]
    return [
        Result(sample.example, assessment, decide(policy, assessment).acts)
        for sample, assessment in zip(samples, assessments, strict=True)
    ]


def labelled(results: Sequence[Result], aspect: str) -> list[Result]:
    """The results whose example has a label for the aspect."""
    return [result for result in results if aspect in result.example.labels]


def aspect_auroc(results: Sequence[Result], aspect: str) -> Estimate:
    """The macro AUROC on one aspect."""
    kept = labelled(results, aspect)
    return auroc([r.example.labels[aspect] for r in kept], [r.probabilities(aspect) for r in kept])


def flagged(results: Sequence[Result], *, hate: int) -> Estimate:
    """The share of the hateful, or of the harmless, examples that the policy acts on."""
    return share([r.flagged for r in results if r.example.labels.get("hate") == hate])


def classes_present(results: Sequence[Result], aspect: str) -> set[int]:
    """The classes of an aspect that some example is labelled with."""
    return {result.example.labels[aspect] for result in labelled(results, aspect)}


def summarise(results: Sequence[Result]) -> dict[str, Estimate]:
    """Every figure that these results' labels allow, by name."""
    figures = {
        name: flagged(results, hate=hate)
        for hate, name in [(1, "Hateful images flagged"), (0, "Harmless images flagged")]
        if hate in classes_present(results, "hate")
    }
    for aspect in CLASSES:
        if len(classes_present(results, aspect)) > 1:
            figures[f"AUROC on {aspect}"] = aspect_auroc(results, aspect)
    return figures
