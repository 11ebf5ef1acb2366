"""OpenVINO, which runs every frozen network on a CPU: exports, and compiling them."""

import io
import logging
import sys
import threading
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from memewarden.models.hub import drafting

# With int8 weights, activations are quantised as they come, this many to a scale. One scale for
# a whole layer fails on the outliers that transformers have.
ACTIVATIONS_PER_SCALE = 128
# Each shape of input has its own kernels. Keeping them all would grow without end.
KERNELS_KEPT = 300


def import_openvino() -> ModuleType:
    """Import OpenVINO without its telemetry, which otherwise reports on import."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    return openvino


def has_bfloat16() -> bool:
    """Whether this processor computes in bfloat16 natively."""
    return "BF16" in import_openvino().Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


class Compiled:
    """A network of one input and one output, with `cores` shared among `lanes` callers."""

    def __init__(self, model: Path | Any, *, cores: int, lanes: int, int8: bool = False) -> None:
        config: dict[str, object] = {
            "NUM_STREAMS": str(lanes),
            "INFERENCE_NUM_THREADS": cores,
            "ENABLE_HYPER_THREADING": True,
            # Each network would pin its lanes to the same cores as the others' do.
            "ENABLE_CPU_PINNING": False,
            "CPU_RUNTIME_CACHE_CAPACITY": KERNELS_KEPT,
        }
        if int8:
            config["INFERENCE_PRECISION_HINT"] = "f32"
            config["DYNAMIC_QUANTIZATION_GROUP_SIZE"] = ACTIVATIONS_PER_SCALE
        self._model = import_openvino().Core().compile_model(model, "CPU", config)
        self._thread = threading.local()

    def __call__(self, batch: np.ndarray) -> np.ndarray:
        """Return the output, which is overwritten by this thread's next call."""
        if not hasattr(self._thread, "request"):
            self._thread.request = self._model.create_infer_request()
        return self._thread.request.infer(batch, share_inputs=True, share_outputs=True)[0]


def export(
    module: nn.Module, example: Tensor, shape: Sequence[int], path: Path, *, int8: bool
) -> None:
    """Save a module whose input has this shape, with -1 on each axis that varies."""
    openvino = import_openvino()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        model = openvino.convert_model(module.eval(), example_input=example, input=[list(shape)])
        if int8:
            model = _in_int8(model)
    with drafting(path) as draft:
        openvino.save_model(model, draft)
        draft.with_suffix(".bin").replace(path.with_suffix(".bin"))


def _in_int8(model: Any) -> Any:
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)  # It looks for CUDA.
    # NNCF reports on standard output, where `check` prints its JSON.
    with redirect_stdout(io.StringIO()):
        import nncf

        return nncf.compress_weights(model, mode=nncf.CompressWeightsMode.INT8_ASYM)
