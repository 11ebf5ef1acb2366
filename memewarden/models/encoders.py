"""Everything frozen that stands between a picture and the heads."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from PIL import Image
from pydantic import BaseModel, ConfigDict
from safetensors.torch import load, save
from torch import Tensor

from memewarden.models.clip import Clip
from memewarden.models.ocr import Reader, Span, text_of


class TextEncoder(Protocol):
    """MemeCLIP's text side: CLIP's own tower, or a tuned sentence encoder."""

    name: str

    def passages(self, text: str) -> list[str]:
        """Return the pieces in which a text is read."""

    def encode_passages(self, passages: Sequence[str]) -> Tensor:
        """Return F_T, (passages, width)."""


@dataclass(frozen=True)
class Features:
    """One frame as the heads see it. An ordinary meme has one tile and one passage."""

    text: str
    tiles: Tensor  # F_I, (tiles, width)
    passages: Tensor  # F_T, (passages, width)
    lines: Sequence[Span] = ()


class Packed(BaseModel):
    """Features as they are stored with a case."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    encoders: str
    lines: Sequence[Span]
    tensors: bytes


@dataclass(frozen=True)
class Encoders:
    """OCR and the two encoders, whose one pass serves all four aspects."""

    reader: Reader
    clip: Clip
    text: TextEncoder
    # How many pictures to give them at once, to keep the device busy.
    lanes: int

    @property
    def name(self) -> str:
        """Changes whenever the features of a picture would."""
        return f"{self.reader.name} {self.clip.name} {self.text.name}"

    def features(self, frame: Image.Image) -> Features:
        """Read and encode one frame."""
        lines = self.reader.read(frame)
        text = text_of(lines)
        return Features(text, self.clip.encode_picture(frame), self.encode_text(text), lines)

    def encode_text(self, text: str) -> Tensor:
        """Return F_T for each passage of a text, (passages, width)."""
        return self.text.encode_passages(self.text.passages(text)) if text else self._no_text

    @cached_property
    def _no_text(self) -> Tensor:
        return self.text.encode_passages(self.text.passages(""))

    def pack(self, features: Features) -> bytes:
        """Return features as bytes that name the encoders which made them."""
        tensors = save({"tiles": features.tiles, "passages": features.passages})
        packed = Packed(encoders=self.name, lines=features.lines, tensors=tensors)
        return packed.model_dump_json().encode()

    def unpack(self, data: bytes) -> Features | None:
        """Return packed features, or None if other encoders made them."""
        packed = Packed.model_validate_json(data)
        if packed.encoders != self.name:
            return None
        tensors = load(packed.tensors)
        return Features(text_of(packed.lines), tensors["tiles"], tensors["passages"], packed.lines)
