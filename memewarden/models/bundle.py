"""A trained model as a folder, whose files docs/training.md describes."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from memewarden.config.pretrained import Pretrained
from memewarden.config.settings import Settings
from memewarden.errors import ModelUnavailable
from memewarden.models.clip import Clip
from memewarden.models.encoders import Encoders
from memewarden.models.heads import Heads, Shape
from memewarden.models.ocr import load_reader
from memewarden.models.runtime import Runtime
from memewarden.models.semantify import Adapter, Spec
from memewarden.models.text_encoder import Lora, TunedTextEncoder

SHIPPED = Path(__file__).with_name("weights")
SPEC_FILE, ADAPTER_FILE = "semantify.json", "semantify.safetensors"


class Manifest(BaseModel):
    """The contents of model.json."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    format: Literal[1] = 1
    clip: Pretrained
    lora: Lora | None
    heads: Shape


@dataclass(frozen=True)
class Backbone:
    """The frozen encoders of a model. With no LoRA, CLIP's own tower is the text side."""

    clip: Pretrained
    lora: Lora | None
    text_weights: dict[str, Tensor]

    def encoders(self, settings: Settings) -> Encoders:
        """Return the encoders for the device and the OCR engine that the settings name."""
        runtime = Runtime.from_settings(settings)
        clip = Clip(self.clip, runtime)
        text = TunedTextEncoder(self.lora, self.text_weights, runtime) if self.lora else clip
        return Encoders(load_reader(settings.ocr, runtime), clip, text, runtime.lanes)


@dataclass(frozen=True)
class Bundle:
    """A whole model, less the public weights that its backbone names."""

    backbone: Backbone
    heads: Heads
    semantify: Adapter | None = None

    @classmethod
    def load(cls, folder: Path | None = None) -> Self:
        """Read a model's folder, by default the one that ships in the package."""
        folder = folder or SHIPPED
        try:
            manifest = Manifest.model_validate_json((folder / "model.json").read_bytes())
            heads = Heads(manifest.heads).eval()
            heads.load_state_dict(load((folder / "heads.safetensors").read_bytes()))
            text_weights = load((folder / "text.safetensors").read_bytes())
            semantify = _read_semantify(folder, manifest)
        except (OSError, ValidationError, SafetensorError, RuntimeError) as error:
            raise ModelUnavailable(
                f"{folder} holds no model that this release can read: {error}"
            ) from error
        return cls(Backbone(manifest.clip, manifest.lora, text_weights), heads, semantify)

    def save(self, folder: Path) -> None:
        """Write the model's folder."""
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in self._files().items():
            (folder / name).write_bytes(content)
        (folder / SPEC_FILE).unlink(missing_ok=True)
        (folder / ADAPTER_FILE).unlink(missing_ok=True)
        if self.semantify:
            (folder / ADAPTER_FILE).write_bytes(save(self.semantify.weights))
            (folder / SPEC_FILE).write_text(self.semantify.spec.model_dump_json() + "\n", "utf-8")

    @cached_property
    def version(self) -> str:
        """A short name that changes whenever the model's verdicts do."""
        return hashlib.sha256(b"".join(self._files().values())).hexdigest()[:12]

    def _files(self) -> dict[str, bytes]:
        backbone = self.backbone
        manifest = Manifest(clip=backbone.clip, lora=backbone.lora, heads=self.heads.shape)
        return {
            "text.safetensors": save(backbone.text_weights),
            "heads.safetensors": self.heads.weights(),
            "model.json": manifest.model_dump_json(indent=2).encode() + b"\n",
        }


def _read_semantify(folder: Path, manifest: Manifest) -> Adapter | None:
    """A model's own Semantify, or else the shipped one if their encoders are of one kind."""
    if not (folder / SPEC_FILE).exists():
        shipped = Manifest.model_validate_json((SHIPPED / "model.json").read_bytes())
        if folder == SHIPPED or (manifest.clip, manifest.lora) != (shipped.clip, shipped.lora):
            return None
        return _read_semantify(SHIPPED, shipped)
    spec = Spec.model_validate_json((folder / SPEC_FILE).read_bytes())
    return Adapter(spec, load((folder / ADAPTER_FILE).read_bytes()))
