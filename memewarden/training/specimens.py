"""A training job's specimens as tensors, under the model that is to learn from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from memewarden.models.encoders import Features
from memewarden.models.heads import Heads, parts
from memewarden.moderation.learning import Specimen
from memewarden.training.gate import SILENCE_WEIGHT


@dataclass(frozen=True)
class Table:
    """Specimens, their weights, and unless only scores may be used, F_I and F_T of each."""

    specimens: list[Specimen]
    weights: Tensor
    features: tuple[Tensor, ...]

    @classmethod
    @torch.no_grad()
    def of(cls, specimens: Sequence[Specimen], frames: Sequence[Features], heads: Heads) -> Self:
        """Take each frame by its worst part. A family of reposts weighs as much as one image."""
        families = torch.tensor([specimen.family for specimen in specimens], dtype=torch.long)
        weights = torch.tensor([1 if one.ruling else SILENCE_WEIGHT for one in specimens])
        worst = [_worst_part(frame, heads) for frame in frames]
        return cls(
            list(specimens),
            weights / families.bincount()[families],
            tuple(map(torch.stack, zip(*worst, strict=True))),
        )

    @property
    def rulings(self) -> int:
        """How many of the specimens were ruled on."""
        return sum(bool(specimen.ruling) for specimen in self.specimens)

    @property
    def held_back(self) -> int:
        """How many rulings the live version has not learnt from."""
        return sum(bool(specimen.ruling and specimen.held_back) for specimen in self.specimens)

    @property
    def harmless_pictures(self) -> Tensor:
        """F_I of the images that were ruled harmless: what is usual in the community."""
        cleared = [bool(one.ruling) and one.labels.hate is False for one in self.specimens]
        return self.features[0][torch.tensor(cleared)] if self.features else torch.empty(0)

    def folds(self, count: int) -> Tensor:
        """Deal the held-back families out in turn, rulings first. The others get -1."""
        dealt: dict[int, int] = {}
        for specimen in sorted(self.specimens, key=lambda one: not one.ruling):
            if specimen.held_back:
                dealt.setdefault(specimen.family, len(dealt) % count)
        return torch.tensor([dealt.get(specimen.family, -1) for specimen in self.specimens])


def _worst_part(frame: Features, heads: Heads) -> tuple[Tensor, Tensor]:
    _, image, text = parts([frame])
    worst = int(heads.hate(image, text).argmax()) if len(image) > 1 else 0
    return image[worst], text[worst]
