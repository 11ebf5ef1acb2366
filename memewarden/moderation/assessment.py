"""What the model found in one image, or why it could not look."""

from typing import Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field

Target = Literal["undirected", "individual", "community", "organization"]
Stance = Literal["neutral", "support", "oppose"]

TARGETS: tuple[Target, ...] = get_args(Target)
STANCES: tuple[Stance, ...] = get_args(Stance)

# Each aspect's classes, in the order that labels and logits use.
CLASSES: dict[str, tuple[str, ...]] = {
    "hate": ("no", "yes"),
    "target": TARGETS,
    "stance": STANCES,
    "humor": ("no", "yes"),
}


class Precedent(BaseModel):
    """A moderator's ruling on an earlier copy of an image. An imported one has no case.

    It is `certain` if this is the same file, or a likeness in which the same words were read.
    """

    model_config = ConfigDict(frozen=True)

    hate: bool
    case_number: int | None
    certain: bool = True

    def __str__(self) -> str:
        where = f"in case {self.case_number}" if self.case_number else "before"
        return (
            f"A moderator ruled {where} that this image is {'hate' if self.hate else 'not hate'}."
        )


class Assessment(BaseModel):
    """The text of one image and its probabilities on the four aspects.

    `unadapted` is the hate score before a community's adaptation, if there was one.
    """

    model_config = ConfigDict(frozen=True)

    text: str
    hate: float
    humor: float
    target: dict[Target, float]
    stance: dict[Stance, float]
    unadapted: float | None = Field(None, exclude_if=lambda score: score is None)
    precedent: Precedent | None = Field(None, exclude_if=lambda ruling: ruling is None)

    def probabilities(self, aspect: str) -> list[float]:
        """The probability of each of an aspect's classes."""
        found = getattr(self, aspect)
        return list(found.values()) if isinstance(found, dict) else [1 - found, found]

    def bare(self) -> Self:
        """The scores alone, as they were before a community had its say."""
        hate = self.hate if self.unadapted is None else self.unadapted
        return self.model_copy(
            update={"text": "", "hate": hate, "unadapted": None, "precedent": None}
        )

    @property
    def likeliest_target(self) -> Target:
        """Whom the hate is aimed at; it means nothing for a harmless image."""
        return max(self.target, key=self.target.__getitem__)

    @property
    def likeliest_stance(self) -> Stance:
        """The stance toward the LGBTQ+ movement."""
        return max(self.stance, key=self.stance.__getitem__)


class NotScanned(BaseModel):
    """An image that could not be judged."""

    model_config = ConfigDict(frozen=True)

    reason: str


Outcome = Assessment | NotScanned
