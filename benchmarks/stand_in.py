"""A real worker whose model is replaced: a file's first byte is its hate score, in percent.

Its answers are as large as the model's, and the worker still makes each image's reduced copy.
"""

import random
from types import SimpleNamespace

from PIL import Image

from benchmarks import stock
from memewarden import samples
from memewarden.config.settings import Settings
from memewarden.moderation.explanation import Explanation
from memewarden.workers.wire import connect
from memewarden.workers.worker import work

IMAGE_BYTES, FEATURE_BYTES = 100_000, 9_000


def image(chance: random.Random, *, flagged: bool) -> bytes:
    """Return a new file that the balanced preset will flag, or allow."""
    return bytes([90 if flagged else 10]) + chance.randbytes(IMAGE_BYTES)


class Judge:
    """Answers at once."""

    version, lanes = stock.MODEL, 2
    encoders = SimpleNamespace(name="stand-in")

    def __init__(self) -> None:
        self._frame = samples.meme(samples.HARMLESS)

    def judge(self, data: bytes) -> SimpleNamespace:
        return SimpleNamespace(
            outcome=stock.assessment(min(data[0], 100) / 100),
            frame=self._frame,
            features=data[:FEATURE_BYTES],
            fingerprint=stock.random_fingerprint(random.Random(data[:16])),
        )

    def explain(self, frame: Image.Image, *_: object) -> tuple[Explanation, Image.Image]:
        return Explanation(keywords=("contempt", "outsiders")), frame

    def warm_explainer(self) -> None:
        pass


if __name__ == "__main__":
    work(connect(Settings().redis_url.get_secret_value()), Judge())
