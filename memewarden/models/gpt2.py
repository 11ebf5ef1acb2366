"""GPT-2 from embeddings to hidden states, under the names in its published weights.

Importing transformers for this would cost each worker 240 MB, and `check` over two seconds.
"""

from pathlib import Path
from typing import Any, Self

import torch
from pydantic import BaseModel
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional as F

from memewarden.config.pretrained import Pretrained
from memewarden.models.hub import download, drafting

MATRICES = ("c_attn", "c_proj", "c_fc")

# Each layer's keys and values for the tokens so far, (2, batch, heads, tokens, head width).
Past = list[Tensor]


class Config(BaseModel):
    """What is needed of config.json."""

    n_embd: int
    n_head: int
    n_layer: int
    n_positions: int
    vocab_size: int


class Block(nn.Module):
    """Causal attention, then a feed-forward layer."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.ln_1, self.ln_2 = heads, nn.LayerNorm(width), nn.LayerNorm(width)
        self.attn = nn.ModuleDict(
            {"c_attn": nn.Linear(width, 3 * width), "c_proj": nn.Linear(width, width)}
        )
        self.mlp = nn.ModuleDict(
            {"c_fc": nn.Linear(width, 4 * width), "c_proj": nn.Linear(4 * width, width)}
        )

    def forward(self, x: Tensor, past: Tensor | None) -> tuple[Tensor, Tensor]:
        """Map (batch, tokens, width) to the same, and return the keys and values too."""
        qkv = self.attn["c_attn"](self.ln_1(x)).unflatten(-1, (3, self.heads, -1))
        query, kv = qkv.permute(2, 0, 3, 1, 4).split([1, 2])
        if past is not None:
            kv = torch.cat([past.expand(-1, len(x), -1, -1, -1), kv], dim=3)
        new, seen = x.shape[1], kv.shape[3]
        causal = torch.ones(new, seen, dtype=torch.bool, device=x.device).tril(seen - new)
        attended = F.scaled_dot_product_attention(query[0], kv[0], kv[1], causal)
        x = x + self.attn["c_proj"](attended.transpose(1, 2).flatten(2))
        hidden = F.gelu(self.mlp["c_fc"](self.ln_2(x)), approximate="tanh")
        return x + self.mlp["c_proj"](hidden), kv


class GPT2(nn.Module):
    """The language model, without its head."""

    def __init__(self, config: Config, weights: dict[str, Tensor]) -> None:
        super().__init__()
        self.width = config.n_embd
        with torch.device("meta"):
            self.wte, self.wpe = (
                nn.Embedding.from_pretrained(torch.empty(rows, self.width))
                for rows in (config.vocab_size, config.n_positions)
            )
            self.h = nn.ModuleList(Block(self.width, config.n_head) for _ in range(config.n_layer))
            self.ln_f = nn.LayerNorm(self.width)
        self.load_state_dict({name: weights[name] for name in self.state_dict()}, assign=True)

    @classmethod
    def pretrained(cls, source: Pretrained) -> Self:
        """Return the published model, whose matrices are stored transposed."""
        weights = {
            name.removeprefix("transformer."): (
                one.T.contiguous() if one.ndim == 2 and name.split(".")[-2] in MATRICES else one
            )
            for name, one in load_file(download(source) / "model.safetensors").items()
        }
        return cls(_config(source), weights)

    @classmethod
    def exported(cls, source: Pretrained, path: Path) -> Self:
        """Map an export into memory, where workers share it and only what is used takes room."""
        return cls(_config(source), load_file(path))

    def export(self, path: Path) -> None:
        """Save the weights as they are now."""
        with drafting(path) as draft:
            save_file(self.state_dict(), draft)

    def with_lora(self, rank: int) -> Any:
        """Wrap the model with new LoRA weights, which alone are trainable."""
        import peft  # Takes seconds, and only training or the first export needs it.

        lora = peft.LoraConfig(r=rank, lora_alpha=rank, target_modules=list(MATRICES))
        return peft.PeftModel(self, lora)

    def forward(self, x: Tensor, past: Past | None = None) -> tuple[Tensor, Past]:
        """Map embeddings to states, (batch, tokens, width). Each row continues the one `past`."""
        start = past[0].shape[3] if past else 0
        x = x + self.wpe.weight[start : start + x.shape[1]]
        present = []
        for number, block in enumerate(self.h):
            x, kv = block(x, past[number] if past else None)
            present.append(kv)
        return self.ln_f(x), present


def _config(source: Pretrained) -> Config:
    return Config.model_validate_json((download(source) / "config.json").read_bytes())
