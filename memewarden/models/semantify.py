"""Semantify's network (Bandyopadhyay et al. 2024, section 3.1), under the paper's names."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import torch
from pydantic import BaseModel, ConfigDict
from safetensors.torch import save
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from memewarden.config.pretrained import Pretrained
from memewarden.errors import ModelUnavailable
from memewarden.models.gpt2 import GPT2, Past
from memewarden.models.hub import load_tokenizer
from memewarden.models.runtime import Runtime

LABELS = (" normal", " offensive")
QUESTION = " This meme is"
FACTORS = 4  # k
POOLED_WIDTH = 256  # o
CAPTION_TAGS = 3
TEXT_TOKENS = 64
KNOWLEDGE_TOKENS = 20

# A group tells who is meant, and a thing is what a picture may show.
Kind = Literal["group", "thing", "theme"]


class Spec(BaseModel):
    """The contents of semantify.json."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    format: Literal[1] = 1
    language_model: Pretrained
    rank: int
    image_width: int
    text_width: int
    vocabulary: dict[str, Kind]


@dataclass(frozen=True)
class Adapter:
    """What Semantify adds to GPT-2, as it is stored."""

    spec: Spec
    weights: dict[str, Tensor]


class MultimodalEncoder(nn.Module):
    """The first stage: factorised bilinear pooling, then a label and an embedding from it."""

    def __init__(self, image: int, text: int, width: int) -> None:
        super().__init__()
        self.U = nn.Linear(text, FACTORS * POOLED_WIDTH)
        self.V = nn.Linear(image, FACTORS * POOLED_WIDTH)
        # The product starts as the text alone, and falls back on it when the picture is hidden.
        nn.init.zeros_(self.V.weight)
        nn.init.ones_(self.V.bias)
        self.label = nn.Sequential(nn.Linear(POOLED_WIDTH, 128), nn.ReLU(), nn.Linear(128, 2))
        self.project = nn.Linear(POOLED_WIDTH, width)

    def forward(self, image: Tensor, text: Tensor) -> tuple[Tensor, Tensor]:
        """Map i_t and f_t to the label's logits l, (batch, 2), and m, (batch, width)."""
        product = self.U(F.layer_norm(text, text.shape[1:])) * self.V(F.normalize(image, dim=-1))
        pooled = F.avg_pool1d(product, FACTORS)  # M_t
        return self.label(pooled), self.project(pooled)


class Vocabulary(nn.Module):
    """The keywords, with all that depends on a keyword alone worked out ahead."""

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.words = list(spec.vocabulary)
        self.is_thing = torch.tensor([kind == "thing" for kind in spec.vocabulary.values()])
        # Both are centred, since some words are near to every picture in CLIP's space.
        self.clip: Tensor = nn.Buffer(torch.zeros(len(self.words), spec.image_width))
        self.mean_picture: Tensor = nn.Buffer(torch.zeros(spec.image_width))
        # Token ids, padded with -1. They are GPT-2's own claims, and are never shown.
        self.knowledge: Tensor = nn.Buffer(torch.full((len(self.words), KNOWLEDGE_TOKENS), -1))

    def relevance(self, image: Tensor) -> Tensor:
        """Map one picture's i_t to its likeness to each keyword, (words,)."""
        return (self.clip @ (F.normalize(image, dim=-1).to(self.clip) - self.mean_picture)).cpu()

    def tags(self, image: Tensor, count: int = CAPTION_TAGS) -> list[str]:
        """The things that a picture most likely shows."""
        ranked = self.relevance(image).argsort(descending=True)
        return [self.words[index] for index in ranked[self.is_thing[ranked]][:count]]

    def knowledge_of(self, index: int) -> list[int]:
        """The tokens of one keyword's knowledge text."""
        return [token for token in self.knowledge[index].tolist() if token >= 0]


class Semantify(nn.Module):
    """GPT-2 as the classifier and the retriever of keywords. It is adapted through LoRA."""

    def __init__(self, spec: Spec, runtime: Runtime, gpt2: Any) -> None:
        super().__init__()
        self.spec, self.runtime, self.gpt2 = spec, runtime, gpt2
        self.tokenizer = load_tokenizer(spec.language_model)
        self.encoder = MultimodalEncoder(spec.image_width, spec.text_width, gpt2.width)
        self.vocabulary = Vocabulary(spec)
        # A keyword of several tokens is scored whole, by their mean e and a learnt correction.
        self.correction = nn.Linear(gpt2.width, spec.image_width, bias=False)
        nn.init.zeros_(self.correction.weight)
        self.prior = nn.Parameter(torch.zeros(len(spec.vocabulary)))
        embeddings = [self.embed(self.tokens(f" {word}")).mean(0) for word in spec.vocabulary]
        self.e: Tensor = nn.Buffer(torch.stack(embeddings), persistent=False)
        self.label_tokens = [self.tokens(label)[0] for label in LABELS]
        self.to(runtime.device).eval()

    @classmethod
    def untrained(cls, spec: Spec, runtime: Runtime) -> Self:
        """Return the network ready to be trained."""
        return cls(spec, runtime, GPT2.pretrained(spec.language_model).with_lora(spec.rank))

    @classmethod
    def load(cls, adapter: Adapter, runtime: Runtime) -> Self:
        """Return the trained network, ready to explain."""
        spec = adapter.spec
        digest = hashlib.sha256(save(adapter.weights)).hexdigest()[:12]
        name = f"{spec.language_model.slug}-{digest}{'-bf16' * runtime.has_bfloat16}"
        export = runtime.exports / f"{name}.safetensors"
        if not export.exists():
            cls._merged(adapter, runtime).export(export)
        model = cls(spec, runtime, GPT2.exported(spec.language_model, export))
        model.load_state_dict(adapter.weights, strict=False)
        return model.requires_grad_(False)

    @classmethod
    def _merged(cls, adapter: Adapter, runtime: Runtime) -> GPT2:
        model = cls.untrained(adapter.spec, runtime)
        if model.adapter().weights.keys() != adapter.weights.keys():
            raise ModelUnavailable("The model's Semantify weights do not fit its language model.")
        model.load_state_dict(adapter.weights, strict=False)
        model.gpt2 = model.gpt2.merge_and_unload()
        model.requires_grad_(False).shrink()
        return model.gpt2

    def adapter(self) -> Adapter:
        """Return all that was learnt or worked out ahead."""
        learnt = {name: one.half() for name, one in self.named_parameters() if one.requires_grad}
        ahead = {
            name: one.half() if one.is_floating_point() else one.int()
            for name, one in self.vocabulary.named_buffers("vocabulary")
        }
        return Adapter(self.spec, {k: one.detach().cpu() for k, one in (learnt | ahead).items()})

    def shrink(self) -> None:
        """Hold GPT-2's frozen matrices in bfloat16, where that is what it multiplies in."""
        self.runtime.shrink(one for one in self.gpt2.h.parameters() if one.ndim == 2)

    def tokens(self, text: str) -> list[int]:
        """GPT-2's token ids for a text."""
        return self.tokenizer.encode(text).ids

    def embed(self, tokens: Sequence[int]) -> Tensor:
        """Map token ids to (tokens, width)."""
        return self.gpt2.wte.weight[list(tokens)]

    def prompt(self, text: str, image: Tensor | None) -> list[int]:
        """The caption, unless the picture is hidden, then the meme's text."""
        caption = "" if image is None else f"Picture: {' '.join(self.vocabulary.tags(image))}\n"
        return self.tokens(f"{caption}Text:") + self.tokens(f" {text}")[:TEXT_TOKENS]

    @torch.no_grad()
    def remember(self, prompt: list[int]) -> Past:
        """Read a prompt once, so that `read` can continue it in many ways."""
        with self.runtime.autocast():
            return self.gpt2(self.embed(prompt)[None])[1]

    def read(
        self, prompts: Sequence[list[int]], label: Tensor, m: Tensor, after: Past | None = None
    ) -> Tensor:
        """Follow each prompt with its label, its m and the question; return the last states.

        `label` weighs the two label tokens, (batch, 2). `after` comes from `remember`.
        """
        question = self.embed(self.tokens(QUESTION))
        soft_tokens = torch.stack([label.to(m) @ self.embed(self.label_tokens), m], dim=1)
        rows = [
            torch.cat([self.embed(prompt), soft, question])
            for prompt, soft in zip(prompts, soft_tokens, strict=True)
        ]
        with self.runtime.autocast():
            # Padding comes after the last token, which cannot see it, so it needs no mask.
            inputs = pad_sequence(rows, batch_first=True)
            states, _ = self.gpt2(inputs, after)
        return states[range(len(rows)), [len(row) - 1 for row in rows]].float()

    def label_logits(self, states: Tensor) -> Tensor:
        """Map last states to the logits of "normal" and "offensive", (batch, 2)."""
        return states @ self.embed(self.label_tokens).T

    def keyword_logits(self, states: Tensor) -> Tensor:
        """Map last states to each keyword's logit as the next word, (batch, words)."""
        # A few of GPT-2's dimensions are a hundred times the rest, and would swamp the correction.
        correction = self.correction(states.tanh()) @ F.normalize(self.vocabulary.clip, dim=-1).T
        return states @ self.e.T + correction + self.prior
