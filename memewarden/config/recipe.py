"""The format of a training recipe. docs/training.md describes each key."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, model_validator

from memewarden.config.documents import Mistake, parse_yaml, suggest
from memewarden.config.pretrained import Pretrained
from memewarden.errors import InvalidRecipe

RECIPES_DIR = Path(__file__).with_name("recipes")

SIGLIP2 = Pretrained(
    repo="timm/ViT-B-16-SigLIP2", revision="eee10eff6dd8cabae2d7f379d4e8cfcd352030aa"
)
GPT2 = Pretrained(repo="openai-community/gpt2", revision="607a30d783dfa663caf39e06633721c8d4cfcd7e")

Aspect = Literal["hate", "target", "stance", "humor"]
Layout = Literal[
    "table",
    "folders",
    "pridemm",
    "harmeme",
    "hateful-memes",
    "pridemm-text",
    "hatexplain",
    "sbic",
    "latent-hatred",
    "toxigen",
    "hahackathon",
    "imgflip",
    "imgflip-labelled",
    "memotion",
    "templates",
]


class Section(BaseModel):
    """A part of a recipe, in which an unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class Source(Section):
    """One dataset, and how much to believe it."""

    path: Path
    layout: Layout = "table"
    kinds: list[str] = []
    limit: PositiveInt | None = None
    weight: PositiveFloat = 1
    hateful_weight: float = Field(1, ge=0)
    assume: dict[Aspect, str | bool] = {}
    relabel: Path | None = None


class PictureSource(Source):
    """A dataset that trains the heads."""

    text: Literal["ocr", "given", "given-for-training"] = "ocr"
    drawn_onto: Path | None = None
    calibrates: bool = True


class Stage(Section):
    """One run of the optimiser, with its own warm-up and decay."""

    sources: list[Source] = Field(min_length=1)
    epochs: PositiveInt = 1
    batch_size: PositiveInt = 32
    learning_rate: PositiveFloat = 6e-4


class TextTuning(Section):
    """How a pretrained text encoder is fine-tuned through LoRA."""

    base: Pretrained
    rank: PositiveInt = 32
    modules: str
    stages: list[Stage] = Field(min_length=1)


class Architecture(Section):
    """MemeCLIP's parts. The defaults are the paper's; switching one off ablates it."""

    projections: bool = True
    adapters: bool = True
    cosine_classifier: bool = True
    residual_ratio: float = Field(0.2, ge=0, le=1)
    scale: PositiveFloat = 30


class HeadTraining(Section):
    """How MemeCLIP is trained. The defaults are the paper's."""

    architecture: Architecture = Architecture()
    semantic_init: bool = True
    epochs: PositiveInt = 10
    batch_size: PositiveInt = 16
    learning_rate: PositiveFloat = 1e-4
    anneal: bool = False
    weight_decay: float = Field(1e-4, ge=0)


class SymbolTraining(Section):
    """The prompts that the hate-symbol detector starts from, and the pictures that refine it."""

    path: Path
    hateful: list[str] = Field(min_length=1)
    harmless: list[str] = Field(min_length=1)
    prevalence: float = Field(0.05, gt=0, lt=1)


class SemantifyTraining(Section):
    """How GPT-2 learns, through LoRA, to follow the classifier and to name an image's themes."""

    sources: list[PictureSource] = Field(min_length=1)
    language_model: Pretrained = GPT2
    vocabulary: Path = Path("keywords.csv")
    labels: Path = Path("keyword_labels.csv")
    symbol_keywords: list[str] = []
    rank: PositiveInt = 16
    epochs: PositiveInt = 2
    batch_size: PositiveInt = 16
    learning_rate: PositiveFloat = 8e-4


class Recipe(Section):
    """Everything that decides a model's weights."""

    seed: int = 0
    clip: Pretrained = SIGLIP2
    text_encoder: Literal["clip", "shipped", "tuned"] = "shipped"
    tuning: TextTuning | None = None
    aspects: list[Aspect] = ["hate", "target", "stance", "humor"]
    memeclip: HeadTraining = HeadTraining()
    symbols: SymbolTraining | None = None
    sources: list[PictureSource] = Field(min_length=1)
    semantify: SemantifyTraining | None = None

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if "hate" not in self.aspects:
            raise Mistake('"aspects" must include hate.', "aspects")
        if (self.text_encoder == "tuned") != (self.tuning is not None):
            raise Mistake('"text_encoder: tuned" and "tuning" go together.', "text_encoder")
        return self


def load_recipe(name: str) -> Recipe:
    """Read a recipe from a file, or one that comes with the package by its name."""
    included = {path.stem: path for path in sorted(RECIPES_DIR.glob("*.yaml"))}
    path = Path(name) if Path(name).is_file() else included.get(name)
    if path is None:
        raise InvalidRecipe(f'No file or recipe is named "{name}". {suggest(name, [*included])}')
    return parse_yaml(path.read_bytes(), Recipe, InvalidRecipe)
