"""A sentence encoder fine-tuned on hate through LoRA, serving as MemeCLIP's text side."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import torch
from pydantic import BaseModel, ConfigDict
from safetensors.torch import save
from tokenizers import Tokenizer
from torch import Tensor, nn

from memewarden.config.pretrained import Pretrained
from memewarden.config.recipe import TextTuning
from memewarden.errors import ModelUnavailable
from memewarden.models.batching import PADDING, Batcher
from memewarden.models.hub import download, load_tokenizer
from memewarden.models.runtime import Runtime
from memewarden.models.wording import normalise, windows

WINDOW = 72


class Lora(BaseModel):
    """A pretrained encoder, and the pattern that names the modules which LoRA adapts."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    base: Pretrained
    rank: int
    modules: str

    @classmethod
    def of(cls, tuning: TextTuning) -> Self:
        """The part of a recipe that is still needed once tuning is over."""
        return cls(base=tuning.base, rank=tuning.rank, modules=tuning.modules)


class TextTower(nn.Module):
    """The adapted encoder, mean-pooled. Only the LoRA weights are trainable."""

    def __init__(self, lora: Lora) -> None:
        super().__init__()
        folder = download(lora.base)
        # These take seconds, and a CPU worker with cached exports never needs them.
        import peft
        import transformers

        transformers.logging.set_verbosity_error()
        base = transformers.AutoModel.from_pretrained(folder)
        self.width: int = base.config.hidden_size
        config = peft.LoraConfig(r=lora.rank, lora_alpha=lora.rank, target_modules=lora.modules)
        self.encoder: Any = peft.get_peft_model(base, config)

    def forward(self, tokens: Tensor, mask: Tensor | None = None) -> Tensor:
        """Map (batch, length) token ids, padded with PADDING or where `mask` is 0, to features."""
        if mask is None:
            tokens, mask = tokens.clamp(min=0), (tokens != PADDING).long()
        hidden = self.encoder(input_ids=tokens, attention_mask=mask).last_hidden_state
        return (hidden.float() * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


class TunedTextEncoder:
    """E_T, from a pretrained encoder and the LoRA weights that tune it."""

    def __init__(self, lora: Lora, weights: Mapping[str, Tensor], runtime: Runtime) -> None:
        self.name = f"{lora.base.slug}-{hashlib.sha256(save(dict(weights))).hexdigest()[:12]}"
        self._lora = lora
        self._weights = weights
        self._runtime = runtime

    def passages(self, text: str) -> list[str]:
        """Return the pieces in which a text is read."""
        return windows(normalise(text), self._tokenizer, WINDOW)

    def encode_passages(self, passages: Sequence[str]) -> Tensor:
        """Return F_T, (passages, width)."""
        return self._tower([torch.tensor(self._tokenizer.encode(one).ids) for one in passages])

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return load_tokenizer(self._lora.base)

    @cached_property
    def _tower(self) -> Batcher:
        example = torch.full((8,), 100)
        return self._runtime.load(self.name, self.build, example, any_length=True, int8=True)

    def build(self) -> TextTower:
        """Return the tuned encoder as a torch module."""
        tower = TextTower(self._lora)
        adapters = {name for name, one in tower.named_parameters() if one.requires_grad}
        if adapters - self._weights.keys():
            raise ModelUnavailable("The model's text weights do not fit its text encoder.")
        tower.load_state_dict(self._weights, strict=False)
        tower.encoder = tower.encoder.merge_and_unload()
        return tower
