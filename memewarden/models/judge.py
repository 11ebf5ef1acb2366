"""The one path from a file's bytes to its outcome."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import torch
from PIL import Image

from memewarden.config.settings import Settings
from memewarden.errors import UnreadableImage
from memewarden.models.bundle import Bundle
from memewarden.models.encoders import Encoders
from memewarden.models.explainer import Acts, Explainer
from memewarden.models.heads import Heads
from memewarden.models.images import decode
from memewarden.models.runtime import Runtime
from memewarden.models.sketches import fingerprint
from memewarden.moderation.assessment import NotScanned, Outcome
from memewarden.moderation.explanation import Explanation
from memewarden.moderation.fingerprint import Fingerprint
from memewarden.moderation.learning import Edition


@dataclass(frozen=True)
class Judgement:
    """An image's outcome, the frame that decided it, and that frame's packed features."""

    outcome: Outcome
    frame: Image.Image | None = None
    features: bytes | None = None
    fingerprint: Fingerprint | None = None


class Judge:
    """A model held in memory, ready for any number of images, from any number of threads."""

    def __init__(self, bundle: Bundle, encoders: Encoders, runtime: Runtime) -> None:
        self.version = bundle.version
        self.lanes = encoders.lanes
        self.heads, self.encoders = bundle.heads, encoders
        self._retrained: dict[str, Heads] = {}
        self._explainer = Explainer(bundle, encoders, runtime)

    @classmethod
    def load(cls, settings: Settings) -> Self:
        """Load the model that the settings name, downloading its encoders the first time."""
        bundle = Bundle.load(settings.model_dir)
        encoders = bundle.backbone.encoders(settings)
        # The encoders load on first use, which should not be somebody's post.
        encoders.features(Image.new("RGB", (64, 64)))
        runtime = Runtime.from_settings(settings)
        # Torch's own threads would spin on the cores of the other lanes.
        torch.set_num_threads(runtime.cores // runtime.lanes)
        return cls(bundle, encoders, runtime)

    def edition(self, edition: Edition, fetch: Callable[[str], bytes]) -> Self:
        """This judge with a community's versions, less any that was learnt from another model.

        `fetch` gives the weights of shared heads by their digest. The last are kept.
        """
        other, edition = copy.copy(self), edition.over(self.version)
        other.version = edition.version(self.version)
        if shared := edition.shared:
            if not (heads := self._retrained.get(shared.digest)):
                heads = self.heads.with_weights(fetch(shared.digest))
                self._retrained = {shared.digest: heads}
            other.heads = heads
        if edition.adaptation:
            other.heads = other.heads.adapted(edition.adaptation)
        return other

    def judge(self, data: bytes) -> Judgement:
        """Assess an image by its worst frame, or say why it cannot be scanned."""
        try:
            frames = decode(data)
            features = [self.encoders.features(frame) for frame in frames]
        except UnreadableImage as error:
            return Judgement(NotScanned(reason=str(error)))
        worst, assessment = self.heads.assess(features)
        outlines = [[line.outline for line in each.lines] for each in features]
        marks = fingerprint(frames, [each.text for each in features], outlines)
        return Judgement(assessment, frames[worst], self.encoders.pack(features[worst]), marks)

    def explain(
        self, frame: Image.Image, features: bytes | None, acts: Acts
    ) -> tuple[Explanation, Image.Image]:
        """Explain a judgement, and box what drove it on a copy of its frame, at any size.

        Without features from these encoders the frame is read again, which may raise
        UnreadableImage.
        """
        known = self.encoders.unpack(features) if features else None
        explainer = self._explainer.over(self.heads)
        return explainer.explain(frame, known or self.encoders.features(frame), acts)

    def warm_explainer(self) -> None:
        """Load the explainer now, downloading GPT-2 the first time. Judging may go on meanwhile."""
        self._explainer.warm()
