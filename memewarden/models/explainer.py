"""Say why the classifier gave an image its verdict."""

import copy
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import torch
from PIL import Image

from memewarden.errors import ModelUnavailable
from memewarden.models import boxes
from memewarden.models.attribution import Part, driving_words, symbol_region
from memewarden.models.bundle import Bundle
from memewarden.models.encoders import Encoders, Features
from memewarden.models.heads import Heads
from memewarden.models.keywords import Filters, Retrieval, Subject
from memewarden.models.ocr import Span
from memewarden.models.runtime import Runtime
from memewarden.models.semantify import Adapter, Semantify
from memewarden.moderation.assessment import Assessment
from memewarden.moderation.explanation import Explanation

# A download that hangs holds up the images behind it, so a failed one is seldom repeated.
RETRY_SECONDS = 3600

# Whether a community's policy acts on an assessment.
Acts = Callable[[Assessment], bool]


@dataclass
class _Loader:
    """Loads Semantify once, whichever threads ask."""

    adapter: Adapter | None
    runtime: Runtime
    loaded: Semantify | None = None
    retry_at: float = 0.0
    lock: threading.Lock = field(default_factory=threading.Lock)

    def get(self) -> Semantify | None:
        with self.lock:
            if self.adapter and not self.loaded:
                if time.monotonic() < self.retry_at:
                    raise ModelUnavailable("GPT-2 could not be loaded, and will be tried later.")
                self.retry_at = time.monotonic() + RETRY_SECONDS
                self.loaded = Semantify.load(self.adapter, self.runtime)
            return self.loaded


class Explainer:
    """Semantify and attribution, over the classifier that they explain."""

    def __init__(self, bundle: Bundle, encoders: Encoders, runtime: Runtime) -> None:
        self._heads, self._encoders = bundle.heads, encoders
        self._network = _Loader(bundle.semantify, runtime)

    @property
    def semantify(self) -> Semantify | None:
        """The network, loaded on first use; None if the model has none."""
        return self._network.get()

    def over(self, heads: Heads) -> Self:
        """The same network, explaining other heads on the same encoders."""
        other = copy.copy(self)
        other._heads = heads
        return other

    def warm(self) -> None:
        """Run Semantify once, so that the first explanation is as quick as the rest."""
        if model := self.semantify:
            image, text = torch.zeros(model.spec.image_width), torch.zeros(model.spec.text_width)
            Retrieval(model, Subject("hello", image, text, False, bool)).keywords(Filters())

    def explain(
        self, frame: Image.Image, features: Features, acts: Acts
    ) -> tuple[Explanation, Image.Image]:
        """Return the explanation, and a copy of the frame with boxes on what drove the score."""
        heads, encoders, semantify = self._heads, self._encoders, self.semantify
        part = Part.worst(features, heads, encoders)
        words = self.words(features, part)
        outlines = [word.outline for word in words]
        if part.by_symbol:
            outlines.append(symbol_region(frame, part, heads, encoders))
        keywords = []
        if semantify:
            subject = self.subject(features, part, acts)
            keywords = Retrieval(semantify, subject).keywords(Filters())
        explanation = Explanation(
            keywords=tuple(keywords),
            words=tuple(dict.fromkeys(word.text for word in words)),
            symbol=part.by_symbol,
        )
        return explanation, boxes.draw(frame, outlines)

    def words(self, features: Features, part: Part) -> list[Span]:
        """The words in a frame that drove the score of its worst part."""
        chosen = driving_words(part, self._heads, self._encoders)
        return boxes.locate(features.lines, part.passage.split(), chosen) if chosen else []

    def subject(self, features: Features, part: Part, acts: Acts) -> Subject:
        """What Semantify is to explain about a frame and its worst part."""
        verdict = acts(self._heads.assess([features])[1])

        def keeps_verdict(words: str) -> bool:
            # They go first, as a title would. At the end they read as a retort to the text.
            text = self._encoders.text.encode_passages([f"{words} {part.passage}".strip()])
            # An excerpt must stay one of several passages, since that caps its score.
            passages = text.expand(min(2, len(features.passages)), -1)
            changed = replace(features, tiles=part.image[None], passages=passages)
            return acts(self._heads.assess([changed])[1]) == verdict

        return Subject(part.passage, part.image, part.text, verdict, keeps_verdict, part.by_symbol)
