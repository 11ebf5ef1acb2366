"""Run a frozen network as fast as this machine can: torch on CUDA, OpenVINO on a CPU."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import joblib
import torch
from torch import Tensor, nn

from memewarden.config.settings import Settings
from memewarden.errors import ModelUnavailable
from memewarden.models import cpu
from memewarden.models.batching import Batcher

log = logging.getLogger(__name__)

# One core to an image does the most work. Past these, further cores make each image quicker.
MAX_LANES = {"cpu": 4, "cuda": 16}
CUDA_BATCH = 32


@dataclass(frozen=True)
class Runtime:
    """The device that networks run on, the cores beside it, and the folder for caches."""

    device: torch.device
    cores: int
    cache_dir: Path

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        """Use CUDA when there is one, and every core, unless the settings say otherwise."""
        cuda = settings.device != "cpu" and torch.cuda.is_available()
        if settings.device == "cuda" and not cuda:
            raise ModelUnavailable("MEMEWARDEN_DEVICE is cuda, but torch finds no CUDA device.")
        cores = settings.cores or joblib.cpu_count()
        return cls(torch.device("cuda" if cuda else "cpu"), cores, settings.cache_dir)

    @property
    def exports(self) -> Path:
        """The folder of networks that were prepared for this machine."""
        return self.cache_dir / "exports"

    @property
    def lanes(self) -> int:
        """How many images to work on at once."""
        return min(self.cores, MAX_LANES[self.device.type])

    @cached_property
    def has_bfloat16(self) -> bool:
        """Whether the device computes in bfloat16 natively, and so faster than in float32."""
        if self.device.type == "cuda":
            return torch.cuda.is_bf16_supported(including_emulation=False)
        return cpu.has_bfloat16()

    def autocast(self) -> torch.autocast:
        """A context in which torch multiplies in bfloat16, where that is faster."""
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.has_bfloat16)

    def shrink(self, parameters: Iterable[nn.Parameter]) -> None:
        """Hold those that are frozen in bfloat16, where that is what the device multiplies in."""
        for parameter in parameters:
            if self.has_bfloat16 and not parameter.requires_grad:
                parameter.data = parameter.data.bfloat16()

    def load(
        self,
        name: str,
        build: Callable[[], nn.Module],
        example: Tensor,
        *,
        any_length: bool = False,
        int8: bool = False,
    ) -> Batcher:
        """Prepare a network whose input is a batch of rows like the example.

        `name` must change whenever the weights do: on a CPU, `build` runs once per name.
        """
        if self.device.type == "cuda":
            return Batcher(in_torch(build(), self.device), size=CUDA_BATCH, runners=1)
        export = self.exports / f"{name}{'-int8' * int8}.xml"
        if not export.exists():
            log.info("Preparing %s for this processor; this happens once.", name)
            shape = (1, -1) if any_length else (1, *example.shape)
            cpu.export(build(), example[None], shape, export, int8=int8)
        compiled = cpu.Compiled(export, cores=self.cores, lanes=self.lanes, int8=int8)
        # One row already keeps a core busy, and needs no padding.
        return Batcher(
            lambda batch: torch.tensor(compiled(batch.numpy())), size=1, runners=self.lanes
        )


def in_torch(module: nn.Module, device: torch.device) -> Callable[[Tensor], Tensor]:
    """Run a module on a device, in half precision on CUDA, with inputs and outputs on the CPU."""
    module = module.eval().to(device)

    @torch.no_grad()
    def run(batch: Tensor) -> Tensor:
        with torch.autocast(device.type, torch.float16, enabled=device.type == "cuda"):
            return module(batch.to(device)).float().cpu()

    return run
