"""A community's adapter: a recalibration of the hate logit, plus a linear term in the features."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from memewarden.moderation.learning import Adaptation

# Learning alone never makes a score certain enough for a preset to remove an image.
LEARNT_CEILING = 0.95
# Nor does it lower a score this certain. Below that, a logit may fall this many times its
# distance from it, so that rulings on mild memes cannot excuse outright hate.
CERTAIN, LEEWAY = 0.97, 3
LOGIT_MARGIN = 1e-6


def terms(logit: Tensor, *features: Tensor) -> Tensor:
    """Map logits, (batch,), and perhaps F_I and F_T, to what an adaptation weighs."""
    recalibrating = torch.stack([torch.ones_like(logit), logit.clamp(max=0), logit.relu()], -1)
    return torch.cat([recalibrating, *(F.normalize(each, dim=-1) for each in features)], -1)


def adapt(adaptation: Adaptation | None, logit: Tensor, *features: Tensor) -> Tensor:
    """Map the model's hate logits to a community's, (batch,)."""
    if adaptation is None:
        return logit
    weights = torch.tensor(np.frombuffer(adaptation.weights, "<f4"))
    adapted = logit + terms(logit, *features)[:, : len(weights)] @ weights
    ceiling, certain = torch.tensor([LEARNT_CEILING, CERTAIN]).logit()
    return adapted.clamp(logit - LEEWAY * (certain - logit).relu(), logit.maximum(ceiling))


def adapt_score(adaptation: Adaptation | None, hate: Tensor, *features: Tensor) -> Tensor:
    """The same for probabilities."""
    return adapt(adaptation, hate.logit(LOGIT_MARGIN), *features).sigmoid() if adaptation else hate
