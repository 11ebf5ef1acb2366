"""Fit a community's adaptation: a logistic regression whose prior is to change nothing."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import expit
from torch import Tensor

from memewarden.moderation.learning import RECALIBRATING


@dataclass(frozen=True)
class Prior:
    """The standard deviation of each kind of weight, chosen on validation images."""

    bias: float = 1.0
    slope: float = 1.0
    picture: float = 3.0
    text: float = 2.0
    # The weight of each harmless caption that is replayed.
    replay: float = 0.1


PRIOR = Prior()
# A higher score never comes out as a lower one.
LEAST_SLOPE = 0.1


def fit_weights(
    logits: Tensor, terms: Tensor, labels: Tensor, weights: Tensor, picture_width: int
) -> bytes:
    """Return the most probable weights for the terms, as an Adaptation holds them."""
    offset, truth, weight = (each.double().numpy() for each in (logits, labels, weights))
    inputs = terms.numpy().copy()
    # Centred, what all of a community's images have in common is left to the bias.
    centre = np.average(inputs[:, RECALIBRATING:], axis=0, weights=weight)
    inputs[:, RECALIBRATING:] -= centre
    scales = np.full(inputs.shape[1], PRIOR.text, np.float32)
    scales[: RECALIBRATING + picture_width] = PRIOR.picture
    scales[:RECALIBRATING] = PRIOR.bias, PRIOR.slope, PRIOR.slope
    inputs *= scales

    def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        adapted = offset + inputs @ scaled.astype(np.float32)
        errors = (weight * (expit(adapted) - truth)).astype(np.float32)
        misfit = weight @ (np.logaddexp(0, adapted) - truth * adapted)
        return misfit + scaled @ scaled / 2, errors @ inputs + scaled

    least = np.full(len(scales), -np.inf)
    least[1:RECALIBRATING] = (LEAST_SLOPE - 1) / PRIOR.slope
    found = minimize(
        loss, np.zeros(len(scales)), jac=True, bounds=Bounds(least), method="L-BFGS-B", tol=1e-6
    )
    fitted = found.x * scales
    fitted[0] -= fitted[RECALIBRATING:] @ centre
    return bytes(fitted.astype("<f4").tobytes())
