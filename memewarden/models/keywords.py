"""Semantify's four filters (section 3.2 and algorithm 1), which leave four keywords."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import torch
from torch import Tensor
from torch.nn import functional as F

from memewarden.models.semantify import Kind, Semantify

KEYWORDS = 4
PRESERVATION_BATCH = 5
# How likely each kind of word must be from the text alone.
EVIDENCE: dict[Kind, float] = {"group": 0.06, "theme": 0.002, "thing": 0}


@dataclass(frozen=True)
class Filters:
    """The filters' settings. None or False leaves one out."""

    top_k: int | None = 24
    epsilon: float | None = 0.1
    most_relevant: int | None = 20
    preservation: bool = True


@dataclass(frozen=True)
class Subject:
    """The part of an image that decided its verdict, as the classifier saw it."""

    passage: str
    image: Tensor  # i_t, (width,)
    text: Tensor  # f_t, (width,)
    offensive: bool
    keeps_verdict: Callable[[str], bool]  # with these words added to the passage
    by_symbol: bool = False


class Retrieval:
    """GPT-2's reading of one subject, from which keywords are filtered."""

    @torch.no_grad()
    def __init__(self, model: Semantify, subject: Subject) -> None:
        self._model, self._subject = model, subject
        # The verdict to explain stands where, in training, the first stage's own label does.
        self._label = F.one_hot(torch.tensor([int(subject.offensive)]), 2)
        self._past = model.remember(model.prompt(subject.passage, subject.image))
        self._m = self._embedding(subject.image)
        with torch.enable_grad():
            m = self._m.clone().requires_grad_()
            state = model.read([[]], self._label, m, self._past)
            y_hat, self._prediction = model.label_logits(state)[0].max(0)
            (gradient,) = torch.autograd.grad(y_hat, m)
        # GPT-2's embeddings share one direction, which would move all the cosines together.
        self._alignment = F.cosine_similarity(model.e - model.e.mean(0), gradient).cpu()
        self._likelihood = model.keyword_logits(state)[0].cpu()
        self._allowed = self._borne_out_by_the_text()

    @torch.no_grad()
    def keywords(self, filters: Filters) -> list[str]:
        """Return the likeliest keywords that pass every filter, which may be none."""
        vocabulary = self._model.vocabulary
        ranked = self._likelihood.argsort(descending=True)
        # 1. Maximally relevant
        kept = ranked[self._allowed[ranked]][: filters.top_k]
        # 2. Alignment-optimisation correlation
        if filters.epsilon is not None:
            kept = kept[self._alignment[kept].abs() <= filters.epsilon]
        # 3. Semantically relevant
        nearest = vocabulary.relevance(self._subject.image)[kept].argsort(descending=True)
        kept = kept[nearest[: filters.most_relevant].sort().values]
        # 4. Prediction preserving. The likeliest are tried first, so the rest seldom need to be.
        survivors = self._preserving(kept.tolist()) if filters.preservation else kept.tolist()
        return list(islice(_distinct(vocabulary.words[index] for index in survivors), KEYWORDS))

    def _embedding(self, image: Tensor) -> Tensor:
        device = self._model.runtime.device
        return self._model.encoder(image[None].to(device), self._subject.text[None].to(device))[1]

    def _borne_out_by_the_text(self) -> Tensor:
        """Ask again with the picture hidden, so that nothing is guessed from anyone's looks."""
        model, subject = self._model, self._subject
        evidence = (EVIDENCE | {"theme": 0}) if subject.by_symbol else EVIDENCE
        needed = torch.tensor([evidence[kind] for kind in model.spec.vocabulary.values()])
        if not subject.passage:
            return needed == 0
        m = self._embedding(torch.zeros_like(subject.image))
        state = model.read([model.prompt(subject.passage, None)], self._label, m)
        return model.keyword_logits(state)[0].softmax(0).cpu() >= needed

    def _preserving(self, candidates: list[int]) -> Iterator[int]:
        """Yield the keywords that change neither GPT-2's prediction nor the classifier's."""
        model, vocabulary = self._model, self._model.vocabulary
        for start in range(0, len(candidates), PRESERVATION_BATCH):
            batch = candidates[start : start + PRESERVATION_BATCH]
            knowledge = [vocabulary.knowledge_of(index) for index in batch]
            label, m = self._label.expand(len(batch), -1), self._m.expand(len(batch), -1)
            logits = model.label_logits(model.read(knowledge, label, m, self._past))
            for index, same in zip(batch, logits.argmax(-1) == self._prediction, strict=True):
                if same and self._subject.keeps_verdict(vocabulary.words[index]):
                    yield index


def _distinct(words: Iterable[str]) -> Iterator[str]:
    """Yield the words, less any that is another form of an earlier one, as "sex" is of "sexism"."""
    earlier: list[str] = []
    for word in words:
        if not any(word.startswith(one) or one.startswith(word) for one in earlier):
            earlier.append(word)
            yield word
