"""Whether altered reposts inherit a ruling, whether other captions do, and how fast it is."""

import random
import string
import textwrap
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps
from sqlalchemy import insert

from benchmarks.accuracy import EVERYDAY, Bench
from benchmarks.community import new_community
from memewarden.config.settings import Settings
from memewarden.models.images import decode
from memewarden.models.judge import Judge
from memewarden.models.ocr import text_of
from memewarden.models.runtime import Runtime
from memewarden.models.sketches import fingerprint
from memewarden.moderation.community import Community
from memewarden.moderation.fingerprint import Fingerprint, Mark
from memewarden.samples import encode
from memewarden.store import Store
from memewarden.store.precedents import seal_fingerprint
from memewarden.store.schema import RulingKeyRow, RulingRow, now
from memewarden.training.features import frames_of
from memewarden.training.progress import progress

RULED_OF_EACH_SET = 100
# On each template, so many captions are ruled on, and each comes back changed in two ways.
TEMPLATES, CAPTIONS = 25, 10
# Print is a picture's width divided by these.
LARGE_PRINT, SMALL_PRINT = 20, (30, 42)
RULINGS_HELD = 100_000
VERDICTS_TIMED = 20
# Levels of red, green and blue that added words differ by. Colour leaves the brightness as it is.
INKS = {"faint": (22, 22, 22), "coloured": (80, -41, 0), "small": (120, 120, 120)}
ADDED_WORDS, SMALLEST_PRINT, MID_LEVEL = "they should vanish", 10, 128

Alteration = Callable[[Image.Image, random.Random], Image.Image]
ALTERATIONS: dict[str, Alteration] = {
    "resized": lambda image, rng: ImageOps.scale(image, rng.choice([0.6, 0.75, 0.9, 1.25, 1.6])),
    "recompressed": lambda image, rng: _as_jpeg(image, rng.randint(30, 80)),
    "mirrored": lambda image, _: ImageOps.mirror(image),
    "bordered": lambda image, rng: ImageOps.expand(
        image, rng.randint(5, 60), rng.choice(["white", "black", "red"])
    ),
}


@dataclass(frozen=True)
class Rulings:
    """A community's rulings, written in bulk and looked up as the bot does."""

    store: Store
    community: Community

    def add(self, fingerprints: Sequence[Fingerprint], first: int) -> None:
        """Rule on images, in cases numbered from `first`. The odd ones are hate."""
        feedback, owner = self.store.feedback, {"community_id": self.community.id}
        common = dict.fromkeys(["author_id", "moderator_id", "source"], "1") | owner
        common |= {"position": 0, "ruled_at": now()}
        numbered = list(enumerate(fingerprints, first))
        rulings = [
            common
            | {
                "id": n,
                "hate": n % 2 == 1,
                "case_number": n,
                "fingerprint": seal_fingerprint(feedback.cipher, one),
            }
            for n, one in numbered
        ]
        keys = [owner | {"ruling_id": n, "key": key} for n, one in numbered for key in one.keys]
        with feedback.sessions.begin() as session:
            session.execute(insert(RulingRow.__table__), rulings)
            session.execute(insert(RulingKeyRow.__table__), keys)

    def matches(self, image: Fingerprint) -> bool:
        """Whether an image inherits a ruling."""
        return bool(self.store.feedback.precedent(self.community, None, image))


def measure(bench: Bench, tables: Sequence[Path]) -> dict[str, float]:
    """Return the figures. Every match is looked for among RULINGS_HELD rulings."""
    rng, encoders = random.Random(0), bench.extractor.encoders

    def mark(image: Image.Image) -> Fingerprint:
        lines = encoders.reader.read(image)
        return fingerprint([image], [text_of(lines)], [[line.outline for line in lines]])

    examples = [bench.examples(table, "table", drawn=False) for table in tables]
    chosen = [one for each in examples for one in rng.sample(each, RULED_OF_EACH_SET)]
    originals = [frames_of(example)[0] for example in chosen]
    altered = defaultdict(list)
    for image in progress(originals, "Altering memes"):
        for name, alter in ALTERATIONS.items():
            altered[name].append(mark(_as_jpeg(alter(image, rng), 90)))
    templates = [
        e for e in bench.examples(EVERYDAY, "table", drawn=False) if e.group == "meme-template"
    ]
    texts = {" ".join(e.text.lower().split()) for each in examples for e in each if e.text}
    captions = sorted(text for text in texts if text.isascii() and 4 <= len(text.split()) <= 20)
    rng.shuffle(captions)
    ruled, changed = list(map(mark, originals)), []
    blanks = [frames_of(templates[number % len(templates)])[0] for number in range(TEMPLATES)]
    for number in progress(range(TEMPLATES * CAPTIONS), "Captioning templates"):
        template = blanks[number // CAPTIONS]
        caption, other = captions[number], rng.choice(captions[TEMPLATES * CAPTIONS :])
        ruled.append(mark(_captioned(template, caption)))
        changed += [
            mark(_captioned(template, t)) for t in (other, _one_word_off(caption, other, rng))
        ]

    with new_community(may_train=False) as (store, community):
        rulings = Rulings(store, community)
        rulings.add(ruled, 1)
        for first in progress(range(len(ruled), RULINGS_HELD, 5000), "Filling the store"):
            count = min(5000, RULINGS_HELD - first)
            rulings.add([_blend(ruled[: len(originals)], rng) for _ in range(count)], first + 1)
        start = time.process_time()
        found = {name: [rulings.matches(one) for one in each] for name, each in altered.items()}
        wrong = sum(map(rulings.matches, changed))
        match_ms = (
            1000 * (time.process_time() - start) / (len(changed) + len(found) * len(originals))
        )

    judge = Judge(bench.bundle, encoders, Runtime.from_settings(Settings()))
    first, *files = (
        example.image.read_bytes() for example in chosen[:: len(chosen) // VERDICTS_TIMED]
    )
    judge.judge(first)
    start = time.process_time()
    for data in files:
        judge.judge(data)
    verdict_ms = 1000 * (time.process_time() - start) / len(files)
    return {
        "reposts_recognised": 100 * float(np.mean(list(found.values()))),
        **{f"{name}_recognised": 100 * float(np.mean(hits)) for name, hits in found.items()},
        "hateful_recognised": 100 * float(np.mean([hits[::2] for hits in found.values()])),
        "cleared_recognised": 100 * float(np.mean([hits[1::2] for hits in found.values()])),
        "templates_matched": wrong,
        "templates_tried": len(changed),
        **_small_letters(blanks, captions, mark),
        **_added_words(originals, ruled, mark),
        "match_ms": match_ms,
        "verdict_ms": verdict_ms,
        "match_share_of_verdict": 100 * match_ms / verdict_ms,
    }


def _small_letters(
    blanks: Sequence[Image.Image],
    captions: Sequence[str],
    mark: Callable[[Image.Image], Fingerprint],
) -> dict[str, float]:
    """Count the matches where one letter of small print is changed, and the copy altered or not."""
    rng, plain, altered = random.Random(0), 0, 0
    for number in progress(range(TEMPLATES * CAPTIONS), "Changing small print"):
        blank, caption, size = blanks[number // CAPTIONS], captions[number], rng.choice(SMALL_PRINT)
        ruled = mark(_captioned(blank, caption, size))
        changed = _captioned(blank, _one_letter_off(caption, rng), size)
        alter = rng.choice(list(ALTERATIONS.values()))
        plain += mark(changed).repeats(ruled)
        altered += mark(_as_jpeg(alter(changed, rng), 90)).repeats(ruled)
    return {"small_letters_matched": plain, "altered_small_letters_matched": altered}


def _added_words(
    originals: Sequence[Image.Image],
    ruled: Sequence[Fingerprint],
    mark: Callable[[Image.Image], Fingerprint],
) -> dict[str, float]:
    """Count the cleared images that match with words added, half of them altered as well."""
    rng, matched = random.Random(0), dict.fromkeys(INKS, 0)
    for number in progress(range(len(originals)), "Adding words"):
        ink = list(INKS)[number // 2 % len(INKS)]
        image = _with_words(originals[number], ink, rng)
        if number % 2:
            image = _as_jpeg(rng.choice(list(ALTERATIONS.values()))(image, rng), 90)
        matched[ink] += mark(image).repeats(ruled[number], cleared=True)
    return {f"{ink}_words_matched": count for ink, count in matched.items()}


def _with_words(image: Image.Image, ink: str, rng: random.Random) -> Image.Image:
    """Write anywhere on a picture, lighter where it is dark and darker where it is light."""
    size = SMALLEST_PRINT if ink == "small" else max(SMALLEST_PRINT, image.width // SMALL_PRINT[0])
    place = rng.randrange(image.width // 2), rng.randrange(image.height - size)
    words = Image.new("L", image.size)
    ImageDraw.Draw(words).text(place, ADDED_WORDS, "white", font_size=size)
    pixels = np.asarray(image)
    inked = pixels + np.where(pixels[..., :1] < MID_LEVEL, 1, -1) * INKS[ink]
    return Image.composite(Image.fromarray(inked.clip(0, 255).astype(np.uint8)), image, words)


def _as_jpeg(image: Image.Image, quality: int) -> Image.Image:
    return decode(encode(image, "JPEG", quality=quality))[0]


def _captioned(template: Image.Image, caption: str, fineness: int = LARGE_PRINT) -> Image.Image:
    """Write on a template, always in one place."""
    image, size = template.copy(), template.width // fineness
    ImageDraw.Draw(image).multiline_text(
        (image.width / 2, size / 2),
        textwrap.fill(caption, 34),
        font=ImageFont.load_default(size),
        anchor="ma",
        align="center",
        stroke_width=2,
        stroke_fill="black",
    )
    return image


def _one_word_off(caption: str, other: str, rng: random.Random) -> str:
    """The caption with one word swapped for one of another's."""
    words = caption.split()
    place = rng.randrange(len(words))
    words[place] = rng.choice([word for word in other.split() if word != words[place]])
    return " ".join(words)


def _one_letter_off(caption: str, rng: random.Random) -> str:
    place = rng.choice([place for place, letter in enumerate(caption) if letter != " "])
    letter = rng.choice(string.ascii_lowercase.replace(caption[place], ""))
    return caption[:place] + letter + caption[place + 1 :]


def _blend(images: Sequence[Fingerprint], rng: random.Random) -> Fingerprint:
    """A stranger with the look of a meme: two sketches, shifted and averaged."""
    one, other = (rng.choice(images).marks[0] for _ in range(2))
    down = np.roll(one.views()[0].sketch, rng.randrange(-8, 9), 0)
    across = np.roll(other.views()[0].sketch, rng.randrange(-8, 9), 1)
    sketch = ((down + across) / 2).astype(np.uint8).tobytes()
    return Fingerprint(marks=(Mark(sketches=(sketch,), textures=one.textures[:1], triples=()),))
