"""The other ways to choose four keywords, which Semantify is compared with."""

import random
from collections.abc import Callable

import torch
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from memewarden.models.bundle import Bundle
from memewarden.models.hub import load_tokenizer
from memewarden.models.keywords import KEYWORDS, Subject
from memewarden.models.semantify import Semantify
from memewarden.models.text_encoder import TunedTextEncoder

STEPS = 12

Method = Callable[[Subject], list[str]]


def integrated_gradients(bundle: Bundle, model: Semantify) -> Method:
    """The words, stop words aside, that the classifier's gradients tie most to its verdict."""
    lora, runtime = bundle.backbone.lora, model.runtime
    assert lora is not None
    tower = TunedTextEncoder(lora, bundle.backbone.text_weights, runtime).build()
    encoder = tower.encoder.eval().requires_grad_(False).to(runtime.device)
    tokenizer, table = load_tokenizer(lora.base), encoder.get_input_embeddings().weight
    alphas = ((torch.arange(STEPS) + 0.5) / STEPS).view(-1, 1, 1).to(table)

    def keywords(subject: Subject) -> list[str]:
        words = subject.passage.split()
        encoding = tokenizer.encode(words, is_pretokenized=True)
        actual = table[encoding.ids]
        baseline = actual.clone()
        baseline[1:-1] = table[encoder.config.pad_token_id]
        path = (baseline + alphas * (actual - baseline)).requires_grad_()
        with runtime.autocast():
            text = encoder(inputs_embeds=path).last_hidden_state.float().mean(1).cpu()
        logit = bundle.heads.meaning(subject.image.expand(STEPS, -1), text).mean()
        (gradients,) = torch.autograd.grad(logit if subject.offensive else -logit, path)
        credit = dict.fromkeys([word for word in words if word not in ENGLISH_STOP_WORDS], 0.0)
        by_token = (gradients.sum(0) * (actual - baseline)).sum(-1).tolist()
        for place, share in zip(encoding.word_ids, by_token, strict=True):
            if place is not None and words[place] in credit:
                credit[words[place]] += share
        return sorted(credit, key=credit.__getitem__, reverse=True)[:KEYWORDS]

    return keywords


def clip_alone(model: Semantify) -> Method:
    """The vocabulary's words that are nearest to the picture."""
    vocabulary = model.vocabulary
    return lambda subject: [
        vocabulary.words[index] for index in vocabulary.relevance(subject.image).topk(KEYWORDS)[1]
    ]


def random_words(model: Semantify) -> Method:
    """Any of the vocabulary's words."""
    rng = random.Random(0)
    return lambda _: rng.sample(model.vocabulary.words, KEYWORDS)
