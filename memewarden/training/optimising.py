"""The optimiser's loop for a network with LoRA weights, which resumes where a run stopped."""

import logging
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import torch
from peft.helpers import disable_input_dtype_casting
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from memewarden.models.hub import drafting
from memewarden.models.runtime import Runtime
from memewarden.training.progress import progress

log = logging.getLogger(__name__)

WARM_UP = 0.04
CHECKPOINT_STEPS = 200
BATCHES_PER_SORT = 50

Row = TypeVar("Row")


@dataclass(frozen=True)
class Run:
    """One warm-up and decay. The checkpoint's name must change with all that is to be learnt."""

    subject: str
    checkpoint: str
    peak_rate: float
    runtime: Runtime

    def optimise(
        self, model: nn.Module, loss: Callable[[list[Row]], Tensor], batches: list[list[Row]]
    ) -> None:
        """Train the model in place, a step for each batch that the checkpoint has not seen."""
        path = self.runtime.cache_dir / "checkpoints" / f"{self.checkpoint}.safetensors"
        trained = {name: one for name, one in model.named_parameters() if one.requires_grad}
        optimiser = torch.optim.AdamW(trained.values(), weight_decay=0.01, fused=True)
        start = _restore(path, trained, optimiser) if path.exists() else 0
        log.info("Tuning %s from step %d of %d.", self.subject, start, len(batches))
        for step in progress(range(start, len(batches)), f"Tuning {self.subject}"):
            done = (step + 1) / len(batches)
            rate = self.peak_rate * min(done / WARM_UP, (1 - done) / (1 - WARM_UP))
            optimiser.param_groups[0]["lr"] = rate
            torch.manual_seed(step)  # A resumed run draws the same noise.
            with self.runtime.autocast(), disable_input_dtype_casting(model):
                value = loss(batches[step])
            optimiser.zero_grad()
            value.backward()
            nn.utils.clip_grad_norm_(trained.values(), 1.0)
            optimiser.step()
            if (step + 1) % CHECKPOINT_STEPS == 0 or step + 1 == len(batches):
                _save(path, trained, optimiser)


def batch_by_length(
    rows: Sequence[Row], length: Callable[[Row], int], size: int, rng: random.Random
) -> list[list[Row]]:
    """Cut shuffled rows into batches of like length, which need almost no padding."""
    span, batches = size * BATCHES_PER_SORT, []
    for first in range(0, len(rows), span):
        alike = sorted(rows[first : first + span], key=length)
        batches += [alike[start : start + size] for start in range(0, len(alike), size)]
    return rng.sample(batches, len(batches))


def _save(path: Path, trained: dict[str, nn.Parameter], optimiser: torch.optim.Optimizer) -> None:
    state = {
        f"{name}/{part}": value.detach().cpu()
        for name, one in trained.items()
        for part, value in {"value": one, **optimiser.state[one]}.items()
    }
    with drafting(path) as draft:
        save_file(state, draft)


def _restore(path: Path, trained: dict[str, nn.Parameter], optimiser: torch.optim.Optimizer) -> int:
    step = 0
    for key, value in load_file(path).items():
        name, part = key.split("/")
        one = trained[name]
        if part == "value":
            one.data.copy_(value)
        else:
            optimiser.state[one][part] = value.to(one.device)
        if part == "step":
            step = int(value)
    return step
