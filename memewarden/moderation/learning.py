"""What is learnt from rulings, and what a trainer is given to learn it from."""

from pydantic import BaseModel, ConfigDict

from memewarden.moderation.assessment import Assessment
from memewarden.moderation.policy import Policy
from memewarden.moderation.review import Labels

FEWEST_RULINGS = 10
# The bias, the change of slope below a logit of 0, and that above it.
RECALIBRATING = 3
NOT_PERMITTED = (
    "Training on members' images is off, so rulings only apply to reposts and recalibrate the "
    "score. Discord and Reddit both restrict such training. An operator who has their permission "
    "confirms it with MEMEWARDEN_TRAINING_PERMITTED=true."
)


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")


class Adaptation(_Frozen):
    """One community's change to the hate logit of the model named `base`.

    `weights` are float32: three recalibrate the logit, and any others weigh the features.
    """

    base: str
    weights: bytes

    @property
    def weighs_features(self) -> bool:
        """Whether it was trained on images, and is more than a recalibration."""
        return len(self.weights) > 4 * RECALIBRATING


class SharedHeads(_Frozen):
    """Names heads that were retrained from the model named `base`, for the whole installation."""

    number: int
    base: str
    digest: str


class Edition(_Frozen):
    """The versions that are live in one community, over the model that a worker holds."""

    shared: SharedHeads | None = None
    number: int | None = None
    adaptation: Adaptation | None = None

    def over(self, model: str) -> "Edition":
        """What a worker with this model judges with: nothing that was learnt from another."""
        shared = self.shared if self.shared and self.shared.base == model else None
        base = version_name(model, shared.number if shared else None)
        if self.adaptation and self.adaptation.base == base:
            return Edition(shared=shared, number=self.number, adaptation=self.adaptation)
        return Edition(shared=shared)

    def version(self, model: str) -> str:
        """The version that a worker with this model puts on its verdicts."""
        used = self.over(model)
        return version_name(model, used.shared.number if used.shared else None, used.number)


AS_SHIPPED = Edition()


class Specimen(_Frozen):
    """An image to learn from. One without a `ruling` was allowed, and nobody objected.

    `found` is what the model named `base` made of it. Reposts share a `family`. It is `held_back`
    if the live version learnt from none of its family.
    """

    ruling: int | None
    labels: Labels
    found: Assessment
    base: str
    features: bytes | None
    family: int
    held_back: bool


class Course(_Frozen):
    """All that a training job needs. Its specimens have features only if it `may_train`."""

    policy: Policy
    edition: Edition
    may_train: bool
    specimens: list[Specimen]


class Report(_Frozen):
    """How a new version compares with the live one, on rulings that neither learnt from."""

    rulings: int = 0
    held_back: int = 0
    more_caught: int = 0
    more_false_alarms: int = 0
    unruled: int = 0
    more_unruled_flagged: int = 0
    objection: str | None = None

    @property
    def comparison(self) -> str:
        """What the new version would have changed, in plain words."""
        if self.held_back < FEWEST_RULINGS:
            return ""
        words = (
            f"Of {self.held_back} held-back rulings it would have caught "
            f"{_change(self.more_caught)}, with {_change(self.more_false_alarms)} false alarm(s)."
        )
        if self.more_unruled_flagged:
            words += (
                f" Of {self.unruled} posts that nobody ruled on, it would have flagged "
                f"{_change(self.more_unruled_flagged)}."
            )
        return words

    def __str__(self) -> str:
        passed = f"It learnt from {self.rulings} rulings."
        verdict = f"It was stopped, because {self.objection}." if self.objection else passed
        return f"{verdict} {self.comparison}".strip()

    def summary(self, number: int) -> str:
        """Whether the version of this number went live, and why."""
        return f"Version {number} is {'not ' * bool(self.objection)}live. {self}"


class Learnt(_Frozen):
    """What a training job gives back. `stale` are the rulings whose features it cannot read."""

    base: str = ""
    report: Report = Report()
    adaptation: Adaptation | None = None
    stale: list[int] = []


def version_name(model: str, shared: int | None = None, own: int | None = None) -> str:
    """Name a model with the installation's heads, and a community's adaptation, over it."""
    return model + (f"+{shared}" if shared else "") + (f"/{own}" if own else "")


def base_of(version: str) -> str:
    """The name of a version without a community's adaptation."""
    return version.partition("/")[0]


def model_of(version: str) -> str:
    """The name of a version without anything that was learnt from rulings."""
    return base_of(version).partition("+")[0]


def _change(count: int) -> str:
    return f"{abs(count)} fewer" if count < 0 else f"{count or 'no'} more"
