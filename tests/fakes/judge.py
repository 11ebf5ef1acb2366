"""A judge that reads its answer from the file. Run as a module, it is a worker with that judge."""

import io
import json
import os
import signal
import time
from pathlib import Path
from types import SimpleNamespace

from PIL import Image, PngImagePlugin

from memewarden.errors import ModelUnavailable
from memewarden.models.sketches import fingerprint
from memewarden.moderation.assessment import Assessment, NotScanned
from memewarden.moderation.explanation import Explanation

KEYWORDS = ("contempt", "outsiders")
PLAIN = (64, 64)
BOX_COLOUR = (255, 0, 0)


def assessment(hate, text=""):
    return Assessment(
        text=text,
        hate=hate,
        humor=0.2,
        target={"undirected": 0.1, "individual": 0.1, "community": 0.7, "organization": 0.1},
        stance={"neutral": 0.8, "support": 0.1, "oppose": 0.1},
    )


def picture(hate=0.0, *, text="", colour="grey", fault=None, showing=None, held=None):
    """Return a PNG that the fake judge gives this score, or on which it has this fault.

    The faults are raise, break, die and hang while judging, and unexplained while explaining.
    A Path as the fault holds the explanation back until that file exists, and one that is
    `held` holds the verdict back.
    """
    script = {"hate": hate, "text": text, "fault": fault} | ({"held": held} if held else {})
    notes = PngImagePlugin.PngInfo()
    notes.add_text("script", json.dumps(script, default=str))
    file = io.BytesIO()
    (showing or Image.new("RGB", PLAIN, colour)).save(file, "PNG", pnginfo=notes)
    return file.getvalue()


def wait_for_file(path):
    while not Path(path).exists():
        time.sleep(0.05)


def note_call(name):
    """Add a line to the file that CALLS names."""
    if calls := os.environ.get("CALLS"):
        with Path(calls).open("a") as file:
            print(name, file=file)


class Judge:
    version = "fake-1"
    encoders = SimpleNamespace(name=os.environ.get("ENCODERS", "fake"))
    lanes = int(os.environ.get("LANES", "2"))
    broken = False

    @classmethod
    def load(cls, settings):
        if settings.model_dir:
            raise ModelUnavailable("That folder holds no model.")
        if gate := os.environ.get("LOADS_AFTER"):
            note_call("load")
            wait_for_file(gate)
        return cls()

    def judge(self, data):
        try:
            image = Image.open(io.BytesIO(data))
            frame = image.convert("RGB")
        except OSError:
            outcome = NotScanned(reason="the file is damaged")
            return SimpleNamespace(outcome=outcome, frame=None, features=None, fingerprint=None)
        script = json.loads(image.info.get("script", "{}"))
        if script:
            note_call("judge")
        if gate := script.get("held"):
            wait_for_file(gate)
        self.broken |= script.get("fault") == "break"
        match "raise" if self.broken else script.get("fault"):
            case "raise":
                raise RuntimeError("a scripted fault")
            case "die":
                os.kill(os.getpid(), signal.SIGKILL)
            case "hang":
                time.sleep(300)
        outcome = assessment(script.get("hate", 0.0), script.get("text", ""))
        # Plain pictures differ only in their scripts, which a fingerprint cannot see.
        marks = fingerprint([frame], [outcome.text], [[]]) if frame.size != PLAIN else None
        features = json.dumps(script).encode()
        return SimpleNamespace(outcome=outcome, frame=frame, features=features, fingerprint=marks)

    def warm_explainer(self):
        if gate := os.environ.get("EXPLAINER_FAILS_AFTER"):
            wait_for_file(gate)
            raise ModelUnavailable("The explainer cannot be loaded.")

    def explain(self, frame, features, acts):
        """Give KEYWORDS if the policy acts on the image, and box its top left corner."""
        script = json.loads(features or "{}")
        note_call("explain")
        fault = script.get("fault") or ""
        if fault == "unexplained":
            raise RuntimeError("a scripted fault")
        if fault.startswith("/"):
            wait_for_file(fault)
        boxed = frame.copy()
        boxed.paste(BOX_COLOUR, (0, 0, 16, 16))
        keywords = KEYWORDS if acts(assessment(script.get("hate", 0.0))) else ("harmless",)
        return Explanation(keywords=keywords, words=script.get("text", "").split()[:2]), boxed


if __name__ == "__main__":
    from memewarden.workers import wire, worker

    worker.STUCK_AFTER_SECONDS = float(os.environ.get("STUCK_AFTER", worker.STUCK_AFTER_SECONDS))
    connection = wire.connect(os.environ["MEMEWARDEN_REDIS_URL"], must_answer=False)
    worker.work(connection, Judge.load(SimpleNamespace(model_dir=None)))
