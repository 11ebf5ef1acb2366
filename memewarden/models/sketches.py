"""Take an image's fingerprint."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageOps

from memewarden.models.wording import normalise
from memewarden.moderation.fingerprint import GRAIN_SIDE, SIDE, Fingerprint, Mark

# The image's own margin can lie inside a border that was added.
BORDERS = 2
# Of 255 levels: how far compression takes a border from its shade.
RINGING = 40


def fingerprint(frames: Sequence[Image.Image], texts: Sequence[str]) -> Fingerprint:
    """Return the fingerprint of an image's frames, given the text of each."""
    return Fingerprint(marks=tuple(map(_mark, frames, texts)))


def _mark(frame: Image.Image, text: str) -> Mark:
    views = {_shrunk(view, SIDE).tobytes(): view for view in _views(frame)}
    return Mark.of(list(views), list(map(_grain, views.values())), normalise(text))


def _grain(grey: Image.Image) -> bytes:
    """How like a chessboard each cell is. It changes with any letter, yet shows no shapes."""
    fine = _shrunk(grey, 2 * GRAIN_SIDE).astype(np.int16)
    chequer = fine[::2, ::2] - fine[::2, 1::2] - fine[1::2, ::2] + fine[1::2, 1::2]
    return (chequer / 2).round().clip(-127, 127).astype(np.int8).tobytes()


def _shrunk(grey: Image.Image, side: int) -> np.ndarray:
    return np.asarray(grey.resize((side, side), Image.Resampling.BILINEAR))


def _views(frame: Image.Image) -> list[Image.Image]:
    views = [frame.convert("L")]
    while len(views) <= BORDERS and (inside := _inside_border(views[-1])):
        views.append(inside)
    # Where a border is of the picture's own shade, only its even width tells where it ends.
    pixels = np.asarray(views[0])
    if len(views) > 1 and (width := min(*_margins(pixels), *_margins(pixels.T))):
        views.append(ImageOps.crop(views[0], width))
    return views


def _inside_border(grey: Image.Image) -> Image.Image | None:
    """Cut from each side the lines that are all of its outermost shade, if there are any."""
    pixels = np.asarray(grey)
    (left, right), (top, bottom) = _margins(pixels.T), _margins(pixels)
    box = left, top, grey.width - right, grey.height - bottom
    is_picture = min(box[2] - left, box[3] - top) >= SIDE
    return grey.crop(box) if is_picture and any((left, right, top, bottom)) else None


def _margins(lines: np.ndarray) -> tuple[int, int]:
    darkest, lightest = lines.min(1), lines.max(1)

    def is_plain(edge: int) -> np.ndarray:
        shade = np.median(lines[edge])
        return (darkest >= shade - RINGING) & (lightest <= shade + RINGING)

    return int(is_plain(0).argmin()), int(is_plain(-1)[::-1].argmin())
