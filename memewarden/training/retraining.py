"""Retrain the MemeCLIP heads on the rulings of every community that shares them."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from memewarden.models.encoders import Features
from memewarden.models.heads import Heads
from memewarden.moderation.learning import Report, Specimen
from memewarden.moderation.policy import Policy
from memewarden.training.gate import Trial, classes_of, gate, too_few
from memewarden.training.guard import Guard
from memewarden.training.progress import progress
from memewarden.training.specimens import Table

FOLDS = 3
UNLABELLED = -100


@dataclass(frozen=True)
class Anchoring:
    """How the heads are trained, and held near the shipped ones."""

    epochs: int = 8
    batch_size: int = 32
    learning_rate: float = 1e-4
    wording_rate: float = 3e-3
    # The share of the way back to the shipped weights that each step takes.
    pull: float = 0.01
    # The weight of giving the shipped answers on replayed pairs.
    replay: float = 1.0
    seed: int = 0


ANCHORING = Anchoring()


def retrain(
    shipped: Heads,
    live: Heads,
    specimens: Sequence[Specimen],
    frames: Sequence[Features],
    guard: Guard,
    policies: Mapping[str, Policy],
) -> tuple[Report, Heads | None]:
    """Return new heads, and the gate's report under the first policy that objects, if one does.

    Each held-back ruling is scored by heads that were trained without its family.
    """
    table = Table.of(specimens, frames, shipped)
    if report := too_few(table.rulings, table.held_back):
        return report, None
    folds, trials = table.folds(FOLDS), []
    for fold in progress(folds[folds >= 0].unique().tolist(), "Testing on held-back rulings"):
        rows = (folds == fold).nonzero()[:, 0]
        pairs = [feature[rows] for feature in table.features]
        versions = live, _fit(shipped, table, folds != fold, guard)
        found = zip(*(heads.assess_parts(*pairs) for heads in versions), strict=True)
        trials += [
            Trial(classes_of(one), before, after, one.family, bool(one.ruling))
            for one, (before, after) in zip((specimens[row] for row in rows), found, strict=True)
        ]
    new = _fit(shipped, table, torch.ones(len(folds), dtype=torch.bool), guard)
    guarded = guard.trials(table.harmless_pictures, live, new)
    reports = [gate(policy, table.rulings, trials, guarded) for policy in policies.values()]
    return next((report for report in reports if report.objection), reports[0]), new


def _fit(shipped: Heads, table: Table, mask: Tensor, guard: Guard) -> Heads:
    """Train a copy on some rows. The symbols and the calibration stay as shipped."""
    torch.manual_seed(ANCHORING.seed)
    heads = copy.deepcopy(shipped).requires_grad_(False)
    image, text = table.features
    known = [classes_of(specimen) for specimen in table.specimens]
    pictures, texts = (
        torch.cat([guard.pictures, image[mask]]),
        torch.cat([guard.replayed, text[mask]]),
    )
    for aspect, head in heads.memeclip.items():
        labels = torch.tensor([classes.get(aspect, UNLABELLED) for classes in known])
        rows = (mask & (labels != UNLABELLED)).nonzero()[:, 0]
        if not len(rows):
            continue
        groups: list[dict[str, object]] = [{"params": list(head.requires_grad_().parameters())}]
        if aspect == "hate" and heads.wording is not None:
            # Where the wording is plainly harmless, it shuts MemeCLIP out until it learns too.
            wording = list(heads.wording.requires_grad_().parameters())
            groups.append({"params": wording, "lr": ANCHORING.wording_rate})
        optimiser = torch.optim.Adam(groups, ANCHORING.learning_rate, fused=True)
        both = zip(heads.parameters(), shipped.parameters(), strict=True)
        anchored = [(weight, anchor) for weight, anchor in both if weight.requires_grad]
        epochs = (rows[torch.randperm(len(rows))] for _ in range(ANCHORING.epochs))
        for batch in (batch for epoch in epochs for batch in epoch.split(ANCHORING.batch_size)):
            # Any picture with any text: nobody ruled on such a pair, so its answer must not move.
            pairs = [_draw(pool, ANCHORING.batch_size) for pool in (pictures, texts)]
            with torch.no_grad():
                answers = _logits(shipped, aspect, *pairs).softmax(-1)
            logits = _logits(heads, aspect, image[batch], text[batch])
            misfit = F.cross_entropy(logits, labels[batch], reduction="none") * table.weights[batch]
            drift = F.cross_entropy(_logits(heads, aspect, *pairs), answers)
            optimiser.zero_grad()
            (misfit.sum() / table.weights[batch].sum() + ANCHORING.replay * drift).backward()
            optimiser.step()
            for weight, anchor in anchored:
                weight.data.lerp_(anchor.data, ANCHORING.pull)
        heads.requires_grad_(False)
    return heads


def _logits(heads: Heads, aspect: str, image: Tensor, text: Tensor) -> Tensor:
    """An aspect's logits, (batch, classes). Hate's are those that the fusion gives."""
    if aspect == "hate":
        return F.pad(heads.meaning(image, text)[:, None], (1, 0))
    return heads.memeclip[aspect](image, text)


def _draw(pool: Tensor, count: int) -> Tensor:
    return pool[torch.randint(len(pool), [count])]
