"""Tell a repost of an image from another meme on the same template."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from memewarden.moderation.likeness import Likeness, View

SIDE, GRAIN_SIDE = 48, 64
# Of the images that share a key with one, those that share most are compared with it.
CANDIDATES = 12

# How far a difference may stand out from the noise. A copy of what was cleared is held to the
# least, since no moderator sees it.
STANDOUT_IF_CLEARED, STANDOUT, STANDOUT_IN_SAME_WORDS = 7.6, 9, 12
# A new word of five letters brings this many new triples in a row. A misreading seldom does.
NEW_WORD = 7
# OCR reads mirrored text as nonsense, of about the same length.
STRAY_LETTERS = 8

# Mirroring a picture leaves its even frequencies across as they are.
_WAVES = np.cos(np.outer(np.arange(17), np.arange(SIDE) + 0.5) * np.pi / SIDE)
_DOWN, _ACROSS = _WAVES[1:], _WAVES[:16:2]

Sketch = Annotated[bytes, Field(min_length=SIDE**2, max_length=SIDE**2)]
Grain = Annotated[bytes, Field(min_length=GRAIN_SIDE**2, max_length=GRAIN_SIDE**2)]


class Mark(BaseModel):
    """One frame: grey sketches with and without its borders, their grain, and hashed letters."""

    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    sketches: tuple[Sketch, ...] = Field(min_length=1)
    triples: tuple[int, ...]
    grains: tuple[Grain, ...] = ()

    @classmethod
    def of(cls, sketches: Sequence[bytes], grains: Sequence[bytes], text: str) -> Self:
        """Mark a frame, given the normalised text that was read in it."""
        letters = "".join(filter(str.isalnum, text))
        triples = (letters[start : start + 3] for start in range(len(letters) - 2))
        hashes = tuple(zlib.crc32(triple.encode()) & 0xFFFF for triple in triples)
        return cls(sketches=tuple(sketches), grains=tuple(grains), triples=hashes)

    def repeats(self, ruled: Self, *, cleared: bool) -> bool:
        """Whether this is that frame, perhaps resized, recompressed, mirrored or bordered.

        OCR reads no two copies quite alike, so the pixels decide. Words that grey pixels do not
        show cannot make hate harmless, but can do the reverse, so they count if it was `cleared`.
        """
        likeness = Likeness.closest(self.views(), ruled.views())
        if self.triples and self.triples == ruled.triples:
            return likeness.standout() <= STANDOUT_IN_SAME_WORDS
        if not cleared:
            return likeness.standout() <= STANDOUT
        if likeness.is_mirrored:
            says_more = len(self.triples) > len(ruled.triples) + STRAY_LETTERS
        else:
            says_more = self._longest_news(ruled) >= NEW_WORD
        return not says_more and likeness.standout() <= STANDOUT_IF_CLEARED

    def views(self) -> list[View]:
        """The sketches and their grain as arrays."""
        sketches = (np.frombuffer(one, np.uint8).reshape(SIDE, -1) * 1.0 for one in self.sketches)
        grains = (np.frombuffer(one, np.int8).reshape(GRAIN_SIDE, -1) * 1.0 for one in self.grains)
        return [View(sketch, next(grains, None)) for sketch in sketches]

    def _longest_news(self, ruled: Self) -> int:
        """The most triples in a row that the ruled frame lacks."""
        runs = groupby(self.triples, set(ruled.triples).__contains__)
        return max((len(list(run)) for known, run in runs if not known), default=0)


class Fingerprint(BaseModel):
    """An image, by each frame that was judged."""

    model_config = ConfigDict(frozen=True)

    marks: tuple[Mark, ...] = Field(min_length=1)

    @cached_property
    def keys(self) -> frozenset[int]:
        """Short perceptual hashes. A repost shares most of them, and a stranger hardly any."""
        signs = (_DOWN @ view.sketch @ _ACROSS.T > 0 for view in self.marks[0].views())
        bands = (np.packbits(each).view(">u2").tolist() for each in signs)
        return frozenset(place << 16 | band for each in bands for place, band in enumerate(each))

    def repeats(self, ruled: Self, *, cleared: bool = False) -> bool:
        """Whether this is a repost of that image, in every frame."""
        return len(self.marks) == len(ruled.marks) and all(
            new.repeats(old, cleared=cleared)
            for new, old in zip(self.marks, ruled.marks, strict=True)
        )

    def reads_as(self, ruled: Self) -> bool:
        """Whether there are words in it, and letter for letter those of that image."""
        new, old = ([mark.triples for mark in image.marks] for image in (self, ruled))
        return any(new) and new == old


def families(images: Sequence[tuple[str | None, Fingerprint | None]]) -> list[int]:
    """Number each image, given by its file's hash and fingerprint, so that reposts are alike."""
    numbers: list[int] = []
    holders: dict[int | str, list[int]] = defaultdict(list)
    for place, (digest, new) in enumerate(images):
        names = [*(new.keys if new else ()), *([digest] if digest else ())]
        kin = {place}
        alike = Counter(each for name in names for each in holders[name])
        same = holders[digest][:1] if digest else []
        for other in (*same, *(each for each, _ in alike.most_common(CANDIDATES))):
            same_file, old = images[other]
            if numbers[other] not in kin and (
                (digest and digest == same_file)
                or (new and old and (new.repeats(old) or old.repeats(new)))
            ):
                kin.add(numbers[other])
        numbers.append(place)
        if len(kin) > 1:
            numbers = [min(kin) if number in kin else number for number in numbers]
        for name in names:
            holders[name].append(place)
    return numbers
