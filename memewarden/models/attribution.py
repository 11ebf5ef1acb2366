"""Find what drove a hate score, by showing the classifier the image with parts left out."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from memewarden.models.clip import tiles
from memewarden.models.encoders import Encoders, Features
from memewarden.models.heads import Heads, parts
from memewarden.models.ocr import Outline, rectangle
from memewarden.models.wording import FUNCTION_WORDS

# In a text that is likely harmless, a smaller fall in the logit is noise.
FAINTEST_FALL = 0.3
# A passage with more words than this has them left out a few at a time.
MAX_OCCLUSIONS = 20
# A word is boxed if leaving it out lowers the logit by this share of the most that any does.
SHARE_OF_STRONGEST = 0.5
# The corners and the centre, as shares of a tile.
CROP = 0.6
CROP_ORIGINS = [(0, 0), (1 - CROP, 0), (0, 1 - CROP), (1 - CROP, 1 - CROP), ((1 - CROP) / 2,) * 2]


@dataclass(frozen=True)
class Part:
    """The tile and the passage that decided a frame's score."""

    tile: int
    passage: str
    image: Tensor  # F_I, (width,)
    text: Tensor  # F_T, (width,)
    hate: float
    by_symbol: bool

    @classmethod
    @torch.no_grad()
    def worst(cls, features: Features, heads: Heads, encoders: Encoders) -> Self:
        """Find the most hateful part of a frame."""
        _, image, text = parts([features])
        hate, worst = heads.scores([features]).max(0)
        tile, passage = divmod(int(worst), len(features.passages))
        meaning = heads.meaning(image, text)[worst].sigmoid()
        return cls(
            tile=tile,
            passage=encoders.text.passages(features.text)[passage],
            image=image[worst],
            text=text[worst],
            hate=float(hate),
            by_symbol=float(hate) > max(float(meaning), 0.5),
        )


@torch.no_grad()
def driving_words(part: Part, heads: Heads, encoders: Encoders) -> set[int]:
    """The places in the passage of the words without which the score falls most."""
    words = part.passage.split()
    if part.by_symbol or not words:
        return set()
    telling = [n for n, word in enumerate(words) if word.lower() not in FUNCTION_WORDS]
    places = telling or list(range(len(words)))
    runs = [run.tolist() for run in np.array_split(places, min(len(places), MAX_OCCLUSIONS))]
    shortened = [" ".join(word for n, word in enumerate(words) if n not in run) for run in runs]
    texts = torch.cat([part.text[None], encoders.text.encode_passages(shortened)])
    logits = heads.meaning(part.image.expand(len(texts), -1), texts)
    falls = logits[0] - logits[1:]
    floor = FAINTEST_FALL if part.hate < 0.5 else 0
    enough = (falls > floor) & (falls >= SHARE_OF_STRONGEST * falls.max())
    return {place for run, chosen in zip(runs, enough, strict=True) if chosen for place in run}


@torch.no_grad()
def symbol_region(frame: Image.Image, part: Part, heads: Heads, encoders: Encoders) -> Outline:
    """The crop of the tile that looks most like a symbol, or the whole tile if none does."""
    assert heads.symbols is not None
    # A reduced copy can round to one tile fewer than the frame that was judged.
    left, top, right, bottom = whole = tiles(*frame.size)[: part.tile + 1][-1]
    width, height = right - left, bottom - top
    corners = [(left + x * width, top + y * height) for x, y in CROP_ORIGINS]
    crops = [
        (x, y, min(right, x + CROP * width), min(bottom, y + CROP * height)) for x, y in corners
    ]
    logits = heads.symbols(encoders.clip.encode_regions(frame, crops))
    box = crops[int(logits.argmax())] if logits.max() > 0 else whole
    return rectangle(*(float(edge) for edge in np.divide(box, frame.size * 2)))
