"""Follow a recipe from datasets to a model."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self, cast

import torch
from torch import Tensor

from memewarden.config.recipe import PictureSource, Recipe
from memewarden.config.settings import Settings
from memewarden.errors import InvalidDataset
from memewarden.models.bundle import Backbone, Bundle
from memewarden.models.heads import Heads, Shape
from memewarden.models.memeclip import MemeCLIP
from memewarden.models.runtime import Runtime
from memewarden.models.text_encoder import Lora
from memewarden.models.wording import normalise
from memewarden.moderation.assessment import CLASSES
from memewarden.training.calibration import fit_fusion, fit_symbols
from memewarden.training.datasets import Datasets
from memewarden.training.examples import Example, some_of
from memewarden.training.features import Extractor, Sample
from memewarden.training.fit_memeclip import CLASS_NAMES, Rows, fit_memeclip
from memewarden.training.fit_semantify import fit_semantify
from memewarden.training.lessons import Lessons
from memewarden.training.tuning import tune

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Material:
    """Everything that the heads learn from, encoded. It holds no test example."""

    samples: list[Sample]
    calibration: list[Sample]
    symbols: list[Sample]
    class_features: dict[str, Tensor]
    symbol_prompts: tuple[Tensor, Tensor] | None

    def where(self, keep: Callable[[Example], bool]) -> Self:
        """The same material with only some examples, as for cross-validation."""

        def kept(samples: list[Sample]) -> list[Sample]:
            return [sample for sample in samples if keep(sample.example)]

        return replace(
            self,
            samples=kept(self.samples),
            calibration=kept(self.calibration),
            symbols=kept(self.symbols),
        )


def train(recipe: Recipe, datasets: Datasets, settings: Settings) -> Bundle:
    """Return the model that a recipe describes. A second run reuses what the first finished."""
    # A wrong row should stop the run now, not after an hour of tuning.
    _require_both_classes([one for source in recipe.sources for one in _choose(source, datasets)])
    lessons = recipe.semantify and Lessons.read(recipe.semantify, datasets)
    backbone = _backbone(recipe, datasets, settings)
    extractor = Extractor(backbone.encoders(settings), settings.cache_dir)
    heads = fit_heads(recipe, backbone, gather(recipe, datasets, extractor))
    if not lessons:
        return Bundle(backbone, heads)
    runtime = Runtime.from_settings(settings)
    return Bundle(backbone, heads, fit_semantify(lessons, heads, extractor, runtime, recipe.seed))


def gather(recipe: Recipe, datasets: Datasets, extractor: Extractor) -> Material:
    """Encode the recipe's training and validation examples, and its prompts."""
    samples, calibration = [], []
    for source in recipe.sources:
        encoded = extractor.extract(_choose(source, datasets), source.path)
        samples += encoded
        calibration += [one for one in encoded if source.calibrates and one.example.split == "val"]
    clip = extractor.encoders.clip
    symbols, prompts = [], None
    if spec := recipe.symbols:
        symbols = extractor.extract(_choose(PictureSource(path=spec.path), datasets), spec.path)
        prompts = clip.encode_prompts(spec.hateful), clip.encode_prompts(spec.harmless)
    class_features = {aspect: clip.encode_classes(names) for aspect, names in CLASS_NAMES.items()}
    return Material(samples, calibration, symbols, class_features, prompts)


def fit_heads(recipe: Recipe, backbone: Backbone, material: Material) -> Heads:
    """Train MemeCLIP on each aspect that has labels, then calibrate hate."""
    train, val = ([s for s in material.samples if s.example.split == x] for x in ("train", "val"))
    aspects = [a for a in CLASSES if a in recipe.aspects and _varies(a, train) and _varies(a, val)]
    prompts, first = material.symbol_prompts, train[0].frames[0]
    torch.manual_seed(recipe.seed)
    heads = Heads(
        Shape(
            image_width=first.tiles.shape[1],
            text_width=first.passages.shape[1],
            hidden_width=material.class_features["hate"].shape[1],
            architecture=recipe.memeclip.architecture,
            aspects=aspects,
            # Another recipe's probe would veto whatever that recipe did not call hate.
            wording=recipe.tuning is not None,
            symbol_prompts=(len(prompts[0]), len(prompts[1])) if prompts else None,
        )
    )
    for aspect in aspects:
        model = cast(MemeCLIP, heads.memeclip[aspect])
        if recipe.memeclip.semantic_init:
            model.initialise_semantically(material.class_features[aspect])
        rows = Rows.of(train, aspect), Rows.of(val, aspect)
        score = fit_memeclip(model, *rows, recipe.memeclip, aspect)
        log.info("MemeCLIP's validation AUROC on %s is %.1f.", aspect, 100 * score)
    if heads.wording is not None:
        probe = {part: backbone.text_weights[f"hate.{part}"] for part in ("weight", "bias")}
        heads.wording.load_state_dict(probe)
    if not _varies("hate", material.calibration):
        raise InvalidDataset("The sources that calibrate need hateful and harmless val examples.")
    fit_fusion(heads.eval(), [s for s in material.calibration if "hate" in s.example.labels])
    if heads.symbols is not None and prompts and recipe.symbols:
        heads.symbols.hateful, heads.symbols.harmless = prompts
        fit_symbols(heads.symbols, material.symbols, material.samples, recipe.symbols.prevalence)
    return heads


def _backbone(recipe: Recipe, datasets: Datasets, settings: Settings) -> Backbone:
    if tuning := recipe.tuning:
        weights = tune(tuning, datasets, Runtime.from_settings(settings), recipe.seed)
        return Backbone(recipe.clip, Lora.of(tuning), weights)
    if recipe.text_encoder == "shipped":
        return replace(Bundle.load().backbone, clip=recipe.clip)
    return Backbone(recipe.clip, None, {})


def _choose(source: PictureSource, datasets: Datasets) -> list[Example]:
    """A source's validation examples, and its training examples up to the limit."""
    examples = datasets.load_pictures(source)
    held_out = {normalise(one.text or "") for one in examples if one.drawn and one.split != "train"}
    train = [e for e in examples if e.split == "train" and normalise(e.text or "") not in held_out]
    return some_of(train, source.limit) + [
        example for example in examples if example.split == "val"
    ]


def _require_both_classes(examples: list[Example]) -> None:
    for split in ("train", "val"):
        if not {0, 1} <= {one.labels.get("hate") for one in examples if one.split == split}:
            raise InvalidDataset(
                f"The {split} split needs both hateful and harmless examples. "
                "Add examples, or choose their splits yourself."
            )


def _varies(aspect: str, samples: list[Sample]) -> bool:
    return len({sample.example.labels.get(aspect) for sample in samples} - {None}) > 1
