"""Tell a repost of an image from another meme on the same template."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby, zip_longest
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from memewarden.moderation.likeness import Likeness, View

SIDE, GRAIN_SIDE, TINT_SIDE = 48, 64, 24
TEXTURE_BYTES = GRAIN_SIDE**2 + 2 * TINT_SIDE**2
# Of the images that share a key with one, those that share most are compared with it.
CANDIDATES = 12

# How far a difference may stand out from the noise. A copy of what was cleared is held to less,
# since no moderator sees it, and must agree in colour too.
STANDOUT, STANDOUT_IN_SAME_WORDS = 8.5, 12
IF_CLEARED, IF_CLEARED_IN_SAME_WORDS = 7.6, 9
IN_COLOUR, IN_COLOUR_WITH_NEW_WORDS = 6, 3.5
# A new word of five letters brings this many new triples in a row. A misreading seldom does.
NEW_WORD = 7
# OCR reads mirrored text as nonsense, of about the same length.
STRAY_LETTERS = 8

# Mirroring a picture leaves its even frequencies across as they are.
_WAVES = np.cos(np.outer(np.arange(17), np.arange(SIDE) + 0.5) * np.pi / SIDE)
_DOWN, _ACROSS = _WAVES[1:], _WAVES[:16:2]

Sketch = Annotated[bytes, Field(min_length=SIDE**2, max_length=SIDE**2)]


class Mark(BaseModel):
    """One frame: grey sketches with and without its borders, their textures, and hashed letters.

    A texture is a view's grain and then its two tints, compressed.
    """

    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    sketches: tuple[Sketch, ...] = Field(min_length=1)
    triples: tuple[int, ...]
    textures: tuple[bytes, ...] = ()

    @classmethod
    def of(cls, sketches: Sequence[bytes], textures: Sequence[bytes], text: str) -> Self:
        """Mark a frame, given the normalised text that was read in it."""
        letters = "".join(filter(str.isalnum, text))
        triples = (letters[start : start + 3] for start in range(len(letters) - 2))
        hashes = tuple(zlib.crc32(triple.encode()) & 0xFFFF for triple in triples)
        packed = tuple(zlib.compress(texture, level=1) for texture in textures)
        return cls(sketches=tuple(sketches), textures=packed, triples=hashes)

    def repeats(self, ruled: Self, *, cleared: bool) -> bool:
        """Whether this is that frame, perhaps resized, recompressed, mirrored or bordered.

        OCR reads no two copies quite alike, so the pixels decide. Added words can make a `cleared`
        frame hateful, so they pass for a misreading only if the colours agree closely.
        """
        likeness = Likeness.closest(self.views(), ruled.views())
        in_same_words = bool(self.triples) and self.triples == ruled.triples
        if not cleared:
            return likeness.standout() <= (STANDOUT_IN_SAME_WORDS if in_same_words else STANDOUT)
        if likeness.standout() > (IF_CLEARED_IN_SAME_WORDS if in_same_words else IF_CLEARED):
            return False
        if self._says_more(ruled, mirrored=likeness.is_mirrored):
            return (
                bool(self.textures and ruled.textures)
                and likeness.standout_in_colour() <= IN_COLOUR_WITH_NEW_WORDS
            )
        return likeness.standout_in_colour() <= IN_COLOUR

    def views(self) -> list[View]:
        """The sketches and their textures as arrays. The first is the whole frame."""
        views = []
        for place, (grey, texture) in enumerate(zip_longest(self.sketches, self.textures)):
            view = View(np.frombuffer(grey, np.uint8).reshape(SIDE, -1) * 1.0, is_cut=place > 0)
            if texture:
                cells = np.frombuffer(zlib.decompress(texture), np.int8) * 1.0
                grain, *tints = np.split(cells, [GRAIN_SIDE**2, -(TINT_SIDE**2)])
                view = replace(
                    view,
                    grain=grain.reshape(GRAIN_SIDE, -1),
                    tints=[t.reshape(TINT_SIDE, -1) for t in tints],
                )
            views.append(view)
        return views

    def _says_more(self, ruled: Self, *, mirrored: bool) -> bool:
        if mirrored:
            return len(self.triples) > len(ruled.triples) + STRAY_LETTERS
        runs = groupby(self.triples, set(ruled.triples).__contains__)
        return any(len(list(run)) >= NEW_WORD for known, run in runs if not known)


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
