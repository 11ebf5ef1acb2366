"""The frozen open_clip encoders: E_I and E_T of MemeCLIP's equation 1."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from PIL import Image
from tokenizers import Tokenizer
from torch import Tensor, nn

from memewarden.config.pretrained import Pretrained
from memewarden.models.batching import Batcher
from memewarden.models.hub import download, load_tokenizer
from memewarden.models.runtime import Runtime, in_torch
from memewarden.models.wording import windows

SIDE = 224
LONGEST_UNTILED = 3
MAX_TILES = 8
# Fits CLIP's 77 tokens and SigLIP's 64, with their markers.
WINDOW = 60
# The image encoders whose accuracy in int8 has been measured.
HOLD_UP_IN_INT8 = {"timm/ViT-B-16-SigLIP2"}

Box = tuple[float, float, float, float]


class ImageTower(nn.Module):
    """An image encoder with its pixel normalisation built in."""

    def __init__(self, visual: Any) -> None:
        super().__init__()
        self.visual = visual
        self.mean = nn.Buffer(torch.tensor(visual.preprocess_cfg["mean"]).view(3, 1, 1))
        self.std = nn.Buffer(torch.tensor(visual.preprocess_cfg["std"]).view(3, 1, 1))

    def forward(self, pixels: Tensor) -> Tensor:
        """Map (batch, side, side, 3) bytes to (batch, width) features."""
        return self.visual((pixels.permute(0, 3, 1, 2) / 255 - self.mean) / self.std)


class TextTower(nn.Module):
    """A CLIP model as its text encoder alone."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: Tensor) -> Tensor:
        """Map (batch, context length) token ids to (batch, width) features."""
        return self.model.encode_text(tokens)


class Clip:
    """One pretrained pair of encoders. Each part is loaded when it is first needed."""

    def __init__(self, source: Pretrained, runtime: Runtime) -> None:
        self.name = source.slug
        self._source = source
        self._runtime = runtime

    def encode_picture(self, picture: Image.Image) -> Tensor:
        """Return F_I for each tile, (tiles, width). Tiles are squashed, so no edge is cut off."""
        return self.encode_regions(picture, tiles(*picture.size))

    def encode_regions(self, picture: Image.Image, boxes: Sequence[Box]) -> Tensor:
        """Return F_I for each box, (boxes, width)."""
        squashed = [picture.resize((SIDE, SIDE), Image.Resampling.BICUBIC, box) for box in boxes]
        return self._image_tower([torch.from_numpy(np.array(one)) for one in squashed])

    def passages(self, text: str) -> list[str]:
        """Return the pieces in which a text is read."""
        return windows(text, self._token_counter, WINDOW)

    def encode_passages(self, passages: Sequence[str]) -> Tensor:
        """Return F_T, (passages, width)."""
        return self._text_tower(list(self._tokenizer(list(passages))))

    def encode_prompts(self, prompts: Sequence[str]) -> Tensor:
        """Return F_T for a few short texts, (prompts, width), without exporting the tower."""
        tower = in_torch(TextTower(self._model), self._runtime.device)
        return tower(self._tokenizer(list(prompts)))

    def encode_classes(self, labels: Sequence[str]) -> Tensor:
        """Return F_class for semantic-aware initialisation, (labels, visual hidden width)."""
        features = self.encode_prompts([f"a photo of {label}" for label in labels])
        # SigLIP has no visual projection to undo: its hidden state is the shared space.
        projection = getattr(self._model.visual, "proj", None)
        return features if projection is None else features @ projection.detach().cpu().T

    @cached_property
    def _image_tower(self) -> Batcher:
        return self._runtime.load(
            self.name,
            lambda: ImageTower(self._load().visual),
            torch.zeros(SIDE, SIDE, 3, dtype=torch.uint8),
            int8=self._source.repo in HOLD_UP_IN_INT8,
        )

    @cached_property
    def _text_tower(self) -> Batcher:
        [example] = self._tokenizer(["a meme"])
        return self._runtime.load(f"{self.name}-text", lambda: TextTower(self._load()), example)

    @cached_property
    def _model(self) -> Any:
        return self._load()

    @cached_property
    def _token_counter(self) -> Tokenizer:
        return load_tokenizer(self._source)

    @cached_property
    def _tokenizer(self) -> Any:
        import open_clip

        return open_clip.get_tokenizer(f"local-dir:{download(self._source)}")

    def _load(self) -> Any:
        folder = download(self._source)
        import open_clip  # Takes seconds, and a CPU worker with cached exports never needs it.

        return open_clip.create_model(f"local-dir:{folder}").eval()


def tiles(width: int, height: int) -> list[Box]:
    """The whole picture's box, or for a long one, boxes that overlap along its length."""
    long, short = max(width, height), min(width, height)
    if long <= LONGEST_UNTILED * short:
        return [(0, 0, width, height)]
    count = min(MAX_TILES, math.ceil(long / short / 1.5))
    step = long / (count + 0.25)
    spans = [(n * step, min(long, (n + 1.25) * step)) for n in range(count)]
    return [(a, 0, b, height) if width > height else (0, a, width, b) for a, b in spans]
