"""Run examples through the product's own decoding, OCR and encoders, once."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from PIL import Image
from safetensors.torch import load, save
from torch import Tensor

from memewarden.errors import UnreadableImage
from memewarden.models.encoders import Encoders, Features
from memewarden.models.images import decode
from memewarden.models.lanes import in_lanes
from memewarden.models.ocr import text_of
from memewarden.training.cache import FeatureCache
from memewarden.training.drawing import draw
from memewarden.training.examples import Example
from memewarden.training.progress import progress
from memewarden.training.tables import refuse

# Raise this when decoding, drawing, OCR, text clean-up or quantisation changes what they produce.
PIPELINE = 2


@dataclass(frozen=True)
class Sample:
    """An example with the features of each of its frames."""

    example: Example
    frames: list[Features]


def frames_of(example: Example) -> list[Image.Image]:
    """Decode an example's picture, and draw its text on it if it is to be drawn."""
    assert example.image is not None
    frames = decode(example.image.read_bytes())
    return [draw(example.text or "", frames[0], example.split)] if example.drawn else frames


class Extractor:
    """Encoders behind the feature cache."""

    def __init__(self, encoders: Encoders, cache_dir: Path) -> None:
        self.encoders = encoders
        self.cache = FeatureCache(cache_dir)

    def extract(self, examples: Sequence[Example], name: object) -> list[Sample]:
        """Return a sample for each example, or raise InvalidDataset naming the unreadable ones."""
        extracted = in_lanes(self._sample, examples, self.encoders.lanes)
        found = list(progress(extracted, f"Encoding {name}", len(examples)))
        refuse(name, [problem for problem in found if isinstance(problem, str)])
        return [sample for sample in found if isinstance(sample, Sample)]

    def _sample(self, example: Example) -> Sample | str:
        try:
            return Sample(example, self._frames(example))
        except (UnreadableImage, OSError) as error:
            return f"{example.origin}: {error}"

    def _frames(self, example: Example) -> list[Features]:
        if example.image is None:
            raise UnreadableImage("it names no image")
        reader, clip = self.encoders.reader, self.encoders.clip
        data = example.image.read_bytes()
        content = data + f"{example.split} {example.text}".encode() if example.drawn else data
        frames = cache(partial(frames_of, example))

        def look() -> bytes:
            return save({str(n): clip.encode_picture(frame) for n, frame in enumerate(frames())})

        def read() -> bytes:
            return json.dumps([text_of(reader.read(frame)) for frame in frames()]).encode()

        tiles = load(self.cache.get(f"{PIPELINE} {clip.name} tiles", content, look))
        if example.ocr or example.text is None:
            texts = json.loads(self.cache.get(f"{PIPELINE} {reader.name}", content, read))
        else:
            texts = [example.text] * len(tiles)
        return [Features(text, tiles[str(n)], self._passages(text)) for n, text in enumerate(texts)]

    def _passages(self, text: str) -> Tensor:
        def encode() -> bytes:
            return save({"passages": self.encoders.encode_text(text)})

        maker = f"{PIPELINE} {self.encoders.text.name} passages"
        return load(self.cache.get(maker, text.encode(), encode))["passages"]
