"""Semantify's language model, to train or as exported. Its libraries take seconds to import."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import nn

from memewarden.config.pretrained import Pretrained
from memewarden.models.hub import download, drafting


def with_lora(source: Pretrained, rank: int) -> Any:
    """Return the pretrained model with new LoRA weights, which alone are trainable."""
    config = _config(source)
    import peft
    from transformers import GPT2Model

    lora = peft.LoraConfig(
        r=rank, lora_alpha=rank, target_modules=["c_attn", "c_proj", "c_fc"], fan_in_fan_out=True
    )
    return peft.get_peft_model(GPT2Model.from_pretrained(download(source), config=config), lora)


def export(merged: nn.Module, path: Path) -> None:
    """Save a model whose LoRA weights have been merged into it."""
    with drafting(path) as draft:
        save_file(merged.state_dict(), draft)


def exported(source: Pretrained, path: Path) -> Any:
    """Map an export into memory, where workers share it and only what is used takes room."""
    config = _config(source)
    from transformers import GPT2Model

    with torch.device("meta"):
        model = GPT2Model(config)
    model.load_state_dict(load_file(path), assign=True)
    return model


def _config(source: Pretrained) -> Any:
    folder = download(source)
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers.GPT2Config.from_pretrained(folder, activation_function="gelu_pytorch_tanh")
