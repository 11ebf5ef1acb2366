"""The trained parts that turn features into an assessment."""

import copy
from collections.abc import Sequence
from typing import Self

import torch
from pydantic import BaseModel, ConfigDict
from safetensors.torch import load, save
from torch import Tensor, nn
from torch.nn import functional as F

from memewarden.config.recipe import Architecture
from memewarden.models.adaptation import adapt, adapt_score
from memewarden.models.encoders import Features
from memewarden.models.memeclip import MemeCLIP
from memewarden.models.symbols import SymbolDetector
from memewarden.moderation.assessment import CLASSES, STANCES, TARGETS, Assessment
from memewarden.moderation.learning import Adaptation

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
        self.adaptation: Adaptation | None = None

    def weights(self) -> bytes:
        """The weights as a safetensors file, in half precision."""
        return save({name: tensor.half() for name, tensor in self.state_dict().items()})

    def with_weights(self, weights: bytes) -> Self:
        """Other heads of this shape."""
        other = copy.deepcopy(self)
        other.load_state_dict(load(weights))
        return other

    def adapted(self, adaptation: Adaptation | None) -> Self:
        """The same weights, with hate as one community has come to score it."""
        other = copy.copy(self)
        other.adaptation = adaptation
        return other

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
        return adapt(self.adaptation, self.fusion(self.evidence(image, text))[:, 0], image, text)

    def hate(self, image: Tensor, text: Tensor) -> Tensor:
        """Map F_I and F_T to the probability of hate, (batch,)."""
        meaning = self.meaning(image, text).sigmoid()
        if self.symbols is None:
            return meaning
        symbol = SYMBOL_CEILING * self.symbols(image).sigmoid()
        # A recalibration cannot tell a symbol from the captions that it was fitted to.
        if self.adaptation and self.adaptation.weighs_features:
            symbol = adapt_score(self.adaptation, symbol, image, text).clamp(max=SYMBOL_CEILING)
        return torch.maximum(meaning, symbol)

    @torch.no_grad()
    def scores(self, frames: Sequence[Features]) -> Tensor:
        """Return the probability of hate of each of the frames' `parts`."""
        numbers, image, text = parts(frames)
        hate = self.hate(image, text)
        excerpts = torch.tensor([len(frames[number].passages) > 1 for number in numbers])
        return torch.where(excerpts, hate.clamp(max=EXCERPT_CEILING), hate)

    @torch.no_grad()
    def assess(self, frames: Sequence[Features]) -> tuple[int, Assessment]:
        """Return the most hateful frame's number, and the assessment of its worst part."""
        (numbers, image, text), hate = parts(frames), self.scores(frames)
        worst = int(hate.argmax())
        part = image[[worst]], text[[worst]]
        found = {"text": frames[numbers[worst]].text, "hate": float(hate[worst])}
        if self.adaptation:
            found["unadapted"] = float(self.adapted(None).scores(frames)[worst])
        return numbers[worst], self.assess_parts(*part, hate[[worst]])[0].model_copy(update=found)

    @torch.no_grad()
    def assess_parts(
        self, image: Tensor, text: Tensor, hate: Tensor | None = None
    ) -> list[Assessment]:
        """Map F_I and F_T, and their hate if it is known, to an assessment each, with no text."""

        def probabilities(aspect: str) -> list[list[float]]:
            if aspect not in self.memeclip:  # Never trained, so every class is as likely.
                return [[1 / len(CLASSES[aspect])] * len(CLASSES[aspect])] * len(image)
            return self.memeclip[aspect](image, text).softmax(-1).tolist()

        scores = (self.hate(image, text) if hate is None else hate).tolist()
        others = map(probabilities, ("humor", "target", "stance"))
        return [
            Assessment(
                text="",
                hate=score,
                humor=humor[1],
                target=dict(zip(TARGETS, target, strict=True)),
                stance=dict(zip(STANCES, stance, strict=True)),
            )
            for score, humor, target, stance in zip(scores, *others, strict=True)
        ]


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
