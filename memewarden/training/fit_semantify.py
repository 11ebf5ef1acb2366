"""Train Semantify to give the classifier's verdict, with an image's themes as the runners-up."""

import hashlib
import random
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from safetensors.torch import load, save
from torch import Tensor
from torch.nn import functional as F

from memewarden.models.attribution import Part
from memewarden.models.heads import Heads
from memewarden.models.hub import download
from memewarden.models.runtime import Runtime
from memewarden.models.semantify import KNOWLEDGE_TOKENS, Adapter, Semantify, Spec
from memewarden.training.examples import Example
from memewarden.training.features import Extractor
from memewarden.training.lessons import Lessons
from memewarden.training.optimising import Run, batch_by_length
from memewarden.training.progress import progress

# The share of drawn captions that are read without their picture, as the check on groups does.
HIDDEN_PICTURES = 0.3
# What a real picture shows counts this much beside each labelled keyword.
TAG_WEIGHT = 0.3
CONTINUATION_TOKENS = 14
WORDS_AT_ONCE = 64


@dataclass(frozen=True)
class Row:
    """One example as Semantify is shown it, and the keywords that it should find."""

    part: Part
    prompt: list[int]
    keywords: dict[str, float]
    weight: float


def fit_semantify(
    lessons: Lessons, heads: Heads, extractor: Extractor, runtime: Runtime, seed: int
) -> Adapter:
    """Return the adapter that explains these heads."""
    how, rng = lessons.how, random.Random(seed)
    samples = extractor.extract(lessons.examples, "Semantify's examples")
    parts = [Part.worst(sample.frames[0], heads, extractor.encoders) for sample in samples]
    spec = Spec(
        language_model=how.language_model,
        rank=how.rank,
        image_width=heads.shape.image_width,
        text_width=heads.shape.text_width,
        vocabulary=lessons.vocabulary,
    )
    torch.manual_seed(seed)
    model = Semantify.untrained(spec, runtime)
    _work_ahead(model, extractor, torch.stack([part.image for part in parts]))
    model.shrink()
    batches: list[list[Row]] = []
    for _ in range(how.epochs):
        pairs = rng.sample(list(zip(lessons.examples, parts, strict=True)), len(parts))
        rows = [_row(model, lessons, example, part, rng) for example, part in pairs]
        batches += batch_by_length(rows, lambda row: len(row.prompt), how.batch_size, rng)
    _start_from_frequencies(model, batches)
    plan = [(r.prompt, r.keywords, r.weight, round(r.part.hate, 2)) for b in batches for r in b]
    name = hashlib.sha256(repr((how, spec, extractor.encoders.name, plan)).encode()).hexdigest()
    run = Run("Semantify", f"semantify-{name[:16]}", how.learning_rate, runtime)
    run.optimise(model, partial(_loss, model), batches)
    return model.adapter()


def _row(
    model: Semantify, lessons: Lessons, example: Example, part: Part, rng: random.Random
) -> Row:
    labelled = lessons.keywords.get(example.key, [])
    if part.by_symbol and not example.drawn:
        labelled = lessons.how.symbol_keywords
    tags = [] if example.drawn else model.vocabulary.tags(part.image)
    keywords = dict.fromkeys(tags, TAG_WEIGHT) | dict.fromkeys(labelled, 1.0)
    if example.drawn and rng.random() < HIDDEN_PICTURES:
        hidden = replace(part, image=torch.zeros_like(part.image))
        return Row(hidden, model.prompt(part.passage, None), keywords, example.weight)
    return Row(part, model.prompt(part.passage, part.image), keywords, example.weight)


def _forward(model: Semantify, batch: list[Row]) -> tuple[Tensor, Tensor]:
    """Return the first stage's logits and GPT-2's last states."""
    device = model.runtime.device
    image = torch.stack([row.part.image for row in batch]).to(device)
    text = torch.stack([row.part.text for row in batch]).to(device)
    logits, m = model.encoder(image, text)
    label = F.gumbel_softmax(logits, hard=True)
    return logits, model.read([row.prompt for row in batch], label, m)


def _loss(model: Semantify, batch: list[Row]) -> Tensor:
    # GPT-2's logits are too large for bfloat16, so only its layers compute in it.
    with torch.autocast(model.runtime.device.type, enabled=False):
        logits, states = _forward(model, batch)
        verdicts = states.new_tensor([[1 - row.part.hate, row.part.hate] for row in batch])
        next_token = (states @ model.gpt2.wte.weight.T).log_softmax(-1)[:, model.label_tokens]
        keywords = model.keyword_logits(states)
        losses = (
            F.cross_entropy(logits, verdicts, reduction="none")
            - (verdicts * next_token).sum(-1)
            + F.cross_entropy(keywords, _targets(model, batch).to(states), reduction="none")
        )
        return (losses * states.new_tensor([row.weight for row in batch])).mean()


def _targets(model: Semantify, rows: list[Row]) -> Tensor:
    """Each row's keywords as a distribution, (rows, words)."""
    weights = [[row.keywords.get(word, 0.0) for word in model.vocabulary.words] for row in rows]
    return F.normalize(torch.tensor(weights), p=1)


@torch.no_grad()
def _start_from_frequencies(model: Semantify, batches: list[list[Row]]) -> None:
    """Set the prior so that each keyword starts as likely as it is common."""
    counts = sum((_targets(model, batch).sum(0) for batch in batches), torch.tensor(1.0))
    states = torch.cat([_forward(model, batch)[1] for batch in batches[:4]])
    logits = model.keyword_logits(states).mean(0)
    model.prior.copy_(counts.log().to(logits) - logits + logits.mean())


def _work_ahead(model: Semantify, extractor: Extractor, pictures: Tensor) -> None:
    """Fill in each keyword's CLIP embedding and knowledge text."""
    clip, spec = extractor.encoders.clip, model.spec
    prompts = [
        f"a photo of a {word}" if kind == "thing" else f"a meme about {word}"
        for word, kind in spec.vocabulary.items()
    ]

    def compute() -> bytes:
        starts = progress(range(0, len(prompts), WORDS_AT_ONCE), "Encoding the keywords")
        features = [clip.encode_prompts(prompts[n : n + WORDS_AT_ONCE]) for n in starts]
        directions = F.normalize(torch.cat(features), dim=-1)
        return save({"clip": directions - directions.mean(0), "knowledge": _knowledge(model)})

    maker = f"{clip.name} {spec.language_model.slug} keywords"
    ahead = load(extractor.cache.get(maker, repr(prompts).encode(), compute))
    ahead["mean_picture"] = F.normalize(pictures, dim=-1).mean(0)
    model.vocabulary.load_state_dict(ahead)


@torch.no_grad()
def _knowledge(model: Semantify) -> Tensor:
    """Plain GPT-2's greedy continuation of "KEYWORD are", up to the first full stop."""
    import transformers

    writer: Any = transformers.GPT2LMHeadModel.from_pretrained(download(model.spec.language_model))
    openings = [model.tokens(f" {word} are") for word in model.vocabulary.words]
    (stop,) = model.tokens(".")
    knowledge = torch.full((len(openings), KNOWLEDGE_TOKENS), -1)
    for length in {len(opening) for opening in openings}:
        alike = [index for index, opening in enumerate(openings) if len(opening) == length]
        for rows in torch.tensor(alike).split(WORDS_AT_ONCE):
            written = writer.generate(
                torch.tensor([openings[row] for row in rows]),
                max_new_tokens=CONTINUATION_TOKENS,
                eos_token_id=stop,
                pad_token_id=stop,
            )[:, :KNOWLEDGE_TOKENS]
            after_the_stop = (written == stop).cumsum(-1) > 1
            knowledge[rows, : written.shape[1]] = written.masked_fill(after_the_stop, -1)
    return knowledge
