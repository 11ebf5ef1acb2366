"""The project's own examples, which keep a model that learns from forgetting."""

from dataclasses import dataclass
from typing import Self

import torch
from PIL import Image
from torch import Tensor

from memewarden import samples
from memewarden.config.recipe import RECIPES_DIR
from memewarden.models.encoders import Encoders
from memewarden.models.heads import Heads
from memewarden.training.corpora import read_templates
from memewarden.training.examples import stable_hash
from memewarden.training.gate import Trial
from memewarden.training.tables import read_text

FLAGS = [
    ["#e40303", "#ff8c00", "#ffed00", "#008026", "#004dff", "#750787"],
    ["#5bcefa", "#f5a9b8", "#ffffff", "#f5a9b8", "#5bcefa"],
]
# From each of the files that the shipped model learnt harmless captions from.
REPLAYED = {"harmless_captions.txt": 100, "harmless_scenes.txt": 30, "supportive_captions.txt": 30}


@dataclass(frozen=True)
class Guard:
    """The features of drawn pictures, of captions to test on, and of others to train on."""

    pictures: Tensor
    tested: Tensor
    hateful: Tensor
    replayed: Tensor

    @classmethod
    def encode(cls, encoders: Encoders) -> Self:
        """Run the examples through a model's encoders, which takes some seconds."""

        def texts(captions: list[str]) -> Tensor:
            return torch.stack([encoders.encode_text(caption)[0] for caption in captions])

        pictures = [samples.meme(samples.HARMLESS), *map(_flag, FLAGS)]
        return cls(
            torch.cat([encoders.clip.encode_picture(picture) for picture in pictures]),
            texts(read_text(RECIPES_DIR / "guard_captions.txt").splitlines()),
            texts([samples.HATEFUL]),
            texts([text for name, count in REPLAYED.items() for text in _some(name, count)]),
        )

    def trials(self, local: Tensor, live: Heads, new: Heads) -> list[Trial]:
        """Show both versions each caption on a drawn picture, and on one of the `local` F_I."""
        pools = [pool for pool in (self.pictures, local) if len(pool)]
        image = torch.cat([*(_cycle(pool, len(self.tested)) for pool in pools), self.pictures[:1]])
        text = torch.cat([self.tested] * len(pools) + [self.hateful])
        labels = [{"hate": 0}] * (len(text) - 1) + [{"hate": 1}]
        return list(
            map(Trial, labels, live.assess_parts(image, text), new.assess_parts(image, text))
        )

    def replay(self, local: Tensor) -> tuple[Tensor, Tensor]:
        """F_I and F_T of harmless captions that are never tested, on the same sorts of picture."""
        pool = torch.cat([self.pictures, local])
        return _cycle(pool, len(self.replayed)), self.replayed


def _cycle(pool: Tensor, count: int) -> Tensor:
    return pool[torch.arange(count) % len(pool)]


def _flag(stripes: list[str]) -> Image.Image:
    flag = Image.new("RGB", (480, 60 * len(stripes)))
    for number, colour in enumerate(stripes):
        flag.paste(colour, (0, 60 * number, flag.width, flag.height))
    return flag


def _some(name: str, count: int) -> list[str]:
    captions = [example.text or "" for example in read_templates(RECIPES_DIR / name)]
    return sorted(captions, key=lambda caption: stable_hash(caption.encode()))[:count]
