"""Run a frozen network as fast as this machine can: torch on CUDA, OpenVINO on a CPU."""

import logging
import sys
import tempfile
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Self

import torch
from torch import Tensor, nn

from memewarden.config.settings import Settings
from memewarden.errors import ModelUnavailable

log = logging.getLogger(__name__)

Network = Callable[[Tensor], Tensor]


def import_openvino() -> ModuleType:
    """Import OpenVINO without its telemetry, which otherwise reports on import."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    return openvino


@dataclass(frozen=True)
class Runtime:
    """The device that networks run on, and the folder that keeps their exports."""

    device: torch.device
    cache_dir: Path

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        """Use CUDA when there is one, unless the settings say otherwise."""
        cuda = settings.device != "cpu" and torch.cuda.is_available()
        if settings.device == "cuda" and not cuda:
            raise ModelUnavailable("MEMEWARDEN_DEVICE is cuda, but torch finds no CUDA device.")
        return cls(torch.device("cuda" if cuda else "cpu"), settings.cache_dir)

    @cached_property
    def has_bfloat16(self) -> bool:
        """Whether the device computes in bfloat16 natively, and so faster than in float32."""
        if self.device.type == "cuda":
            return torch.cuda.is_bf16_supported(including_emulation=False)
        return "BF16" in import_openvino().Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")

    def autocast(self) -> torch.autocast:
        """A context in which torch multiplies in bfloat16, where that is faster."""
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.has_bfloat16)

    def load(
        self, name: str, build: Callable[[], nn.Module], example: Tensor, shape: Sequence[int]
    ) -> Network:
        """Prepare a network of one input, whose shape has -1 on each axis that varies.

        `name` must change whenever the weights do: on a CPU, `build` runs once per name.
        """
        if self.device.type == "cuda":
            return in_torch(build(), self.device)
        openvino = import_openvino()
        export = self.cache_dir / "exports" / f"{name}.xml"
        if not export.exists():
            log.info("Preparing %s for this processor; this happens once.", name)
            _export(build(), example, shape, export)
        compiled = openvino.Core().compile_model(export, "CPU")
        return lambda batch: torch.from_numpy(compiled(batch.numpy())[0])


def in_torch(module: nn.Module, device: torch.device) -> Network:
    """Run a module on a device, in half precision on CUDA, with inputs and outputs on the CPU."""
    module = module.eval().to(device)

    @torch.no_grad()
    def run(batch: Tensor) -> Tensor:
        with torch.autocast(device.type, torch.float16, enabled=device.type == "cuda"):
            return module(batch.to(device)).float().cpu()

    return run


def _export(module: nn.Module, example: Tensor, shape: Sequence[int], path: Path) -> None:
    openvino = import_openvino()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        model = openvino.convert_model(module.eval(), example_input=example, input=[list(shape)])
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        draft = Path(scratch, path.name)
        openvino.save_model(model, draft)
        # The .xml moves last, so that another worker never finds half an export.
        draft.with_suffix(".bin").replace(path.with_suffix(".bin"))
        draft.replace(path)
