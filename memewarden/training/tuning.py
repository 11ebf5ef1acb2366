"""Fine-tune the text encoder on all four aspects at once, resuming where a run stopped."""

import hashlib
import random
from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from memewarden.config.recipe import Stage, TextTuning
from memewarden.models.hub import load_tokenizer
from memewarden.models.runtime import Runtime
from memewarden.models.text_encoder import WINDOW, Lora, TextTower
from memewarden.models.wording import normalise
from memewarden.moderation.assessment import CLASSES
from memewarden.training.augment import Augmenter, Variation
from memewarden.training.datasets import Datasets
from memewarden.training.optimising import Run, batch_by_length

SIDE_ASPECTS = ("target", "stance", "humor")
SIDE_WEIGHT = 0.5

Batch = list[tuple[Variation, list[int]]]


class Student(TextTower):
    """The tower with a linear probe for each aspect; the hate probe ships with the LoRA weights."""

    def __init__(self, lora: Lora) -> None:
        super().__init__(lora)
        self.hate = nn.Linear(self.width, 1)
        self.side = nn.ModuleDict({a: nn.Linear(self.width, len(CLASSES[a])) for a in SIDE_ASPECTS})

    def loss(self, batch: Batch) -> Tensor:
        """The weighted mean loss over whichever labels each example has."""
        device = self.hate.weight.device
        rows = [variation for variation, _ in batch]
        ids = [torch.tensor(tokens, device=device) for _, tokens in batch]
        padding = self.encoder.config.pad_token_id
        tokens = pad_sequence(ids, batch_first=True, padding_value=padding)
        features = self(tokens, (tokens != padding).long())
        with torch.autocast(device.type, enabled=False):
            hate = torch.tensor([-1.0 if row.hate is None else row.hate for row in rows]).to(
                features
            )
            logits = self.hate(features)[:, 0]
            losses = F.binary_cross_entropy_with_logits(logits, hate, reduction="none") * (
                hate >= 0
            )
            for aspect, probe in self.side.items():
                labels = torch.tensor([row.example.labels.get(aspect, -1) for row in rows]).to(
                    device
                )
                side = F.cross_entropy(probe(features), labels, ignore_index=-1, reduction="none")
                losses = losses + SIDE_WEIGHT * side
        return (losses * torch.tensor([row.example.weight for row in rows]).to(losses)).mean()


def tune(tuning: TextTuning, datasets: Datasets, runtime: Runtime, seed: int) -> dict[str, Tensor]:
    """Return the LoRA weights and the hate probe."""
    lora = Lora.of(tuning)
    plans = [plan_batches(stage, lora, datasets, seed) for stage in tuning.stages]
    torch.manual_seed(seed)
    # The variations regularise enough, and dropout costs a quarter of a CPU's time.
    student = Student(lora).to(runtime.device).eval()
    runtime.shrink(student.parameters())
    for stage, batches, name in zip(tuning.stages, plans, _names(tuning, plans, seed), strict=True):
        run = Run("the text encoder", f"text-{name}", stage.learning_rate, runtime)
        run.optimise(student, student.loss, batches)
    return {
        name: one.detach().half().cpu()
        for name, one in student.named_parameters()
        if one.requires_grad and not name.startswith("side.")
    }


def plan_batches(stage: Stage, lora: Lora, datasets: Datasets, seed: int) -> list[Batch]:
    """Lay out a stage: each epoch samples each source up to its limit, and varies it anew."""
    rng = random.Random(seed)
    tokenizer = load_tokenizer(lora.base)
    tokenizer.enable_truncation(WINDOW + 2)
    sources = [datasets.load(source) for source in stage.sources]
    held_out = {normalise(e.text or "") for source in sources for e in source if e.split != "train"}
    pools = [[e for e in source if normalise(e.text or "") not in held_out] for source in sources]
    augmenter = Augmenter([example for pool in pools for example in pool], rng)
    batches: list[Batch] = []
    for _ in range(stage.epochs):
        epoch = [
            augmenter.vary(example)
            for source, pool in zip(stage.sources, pools, strict=True)
            for example in rng.sample(pool, min(len(pool), source.limit or len(pool)))
        ]
        rng.shuffle(epoch)
        rows = [(variation, tokenizer.encode(variation.text).ids) for variation in epoch]
        batches += batch_by_length(rows, lambda row: len(row[1]), stage.batch_size, rng)
    return batches


def _names(tuning: TextTuning, plans: list[list[Batch]], seed: int) -> Iterator[str]:
    """Name each stage's checkpoint by all that was learnt up to it, wherever the datasets are."""
    history = hashlib.sha256(repr((Lora.of(tuning), seed)).encode())
    for stage, batches in zip(tuning.stages, plans, strict=True):
        rows = [(ids, v.hate, v.example.labels, v.example.weight) for b in batches for v, ids in b]
        history.update(repr((stage.learning_rate, stage.batch_size, rows)).encode())
        yield history.hexdigest()[:16]
