"""The trained parts that turn features into an assessment."""

from collections.abc import Sequence

import torch
from pydantic import BaseModel, ConfigDict
from torch import Tensor, nn
from torch.nn import functional as F

from memewarden.config.recipe import Architecture
from memewarden.models.encoders import Features
from memewarden.models.memeclip import MemeCLIP
from memewarden.models.symbols import SymbolDetector
from memewarden.moderation.assessment import CLASSES, STANCES, TARGETS, Assessment

# A symbol is as plain in a history lesson or crossed out, so on its own it is never certain.
SYMBOL_CEILING = 0.9
# Nor is one passage of a long text, since another may be condemning it.
EXCERPT_CEILING = 0.95


class Shape(BaseModel):
    """Which heads a model has, and their sizes."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    image_width: int
    text_width: int
    hidden_width: int
    architecture: Architecture
    aspects: list[str]
    wording: bool
    symbol_prompts: tuple[int, int] | None


class Heads(nn.Module):
    """MemeCLIP for each aspect, and the parts that make hate one calibrated probability."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        widths = shape.image_width, shape.text_width, shape.hidden_width
        self.memeclip = nn.ModuleDict(
            {a: MemeCLIP(*widths, len(CLASSES[a]), shape.architecture) for a in shape.aspects}
        )
        self.wording = nn.Linear(shape.text_width, 1) if shape.wording else None
        self.fusion = nn.Linear(2 if shape.wording else 1, 1)
        prompts = shape.symbol_prompts
        self.symbols = SymbolDetector(shape.image_width, *prompts) if prompts else None

    def evidence(self, image: Tensor, text: Tensor) -> Tensor:
        """Map F_I and F_T to the fusion's inputs: MemeCLIP's hate logit, then the wording's."""
        memeclip = self.memeclip["hate"](image, text).diff()
        if self.wording is None:
            return memeclip
        wording = self.wording(text)
        # The gate is shut for a plainly harmless caption, whoever is in the picture.
        return torch.cat([F.hardsigmoid(wording) * memeclip, wording], dim=-1)

    def meaning(self, image: Tensor, text: Tensor) -> Tensor:
        """Map F_I and F_T to the logit of hate with symbols left aside, (batch,)."""
        return self.fusion(self.evidence(image, text))[:, 0]

    def hate(self, image: Tensor, text: Tensor) -> Tensor:
        """Map F_I and F_T to the probability of hate, (batch,)."""
        meaning = self.meaning(image, text).sigmoid()
        if self.symbols is None:
            return meaning
        return torch.maximum(meaning, SYMBOL_CEILING * self.symbols(image).sigmoid())

    @torch.no_grad()
    def assess(self, frames: Sequence[Features]) -> tuple[int, Assessment]:
        """Return the most hateful frame's number, and the assessment of its worst part."""
        numbers, image, text = parts(frames)
        hate = self.hate(image, text)
        excerpts = torch.tensor([len(frames[number].passages) > 1 for number in numbers])
        hate = torch.where(excerpts, hate.clamp(max=EXCERPT_CEILING), hate)
        worst = int(hate.argmax())

        def probabilities(aspect: str) -> list[float]:
            if aspect not in self.memeclip:  # Never trained, so every class is as likely.
                return [1 / len(CLASSES[aspect])] * len(CLASSES[aspect])
            return self.memeclip[aspect](image[[worst]], text[[worst]])[0].softmax(0).tolist()

        return numbers[worst], Assessment(
            text=frames[numbers[worst]].text,
            hate=float(hate[worst]),
            humor=probabilities("humor")[1],
            target=dict(zip(TARGETS, probabilities("target"), strict=True)),
            stance=dict(zip(STANCES, probabilities("stance"), strict=True)),
        )


def parts(frames: Sequence[Features]) -> tuple[list[int], Tensor, Tensor]:
    """Pair each tile with each passage of its frame: the frame numbers, F_I and F_T."""
    pairs = [
        (number, tile, passage)
        for number, frame in enumerate(frames)
        for tile in frame.tiles
        for passage in frame.passages
    ]
    numbers, tiles, passages = zip(*pairs, strict=True)
    return list(numbers), torch.stack(tiles), torch.stack(passages)
