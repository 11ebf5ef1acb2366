"""Take an image's fingerprint."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from memewarden.models.wording import normalise
from memewarden.moderation.fingerprint import GRAIN_SIDE, SIDE, TINT_SIDE, Fingerprint, Mark

# The image's own margin can lie inside a border that was added.
BORDERS = 2
# Of 255 levels: how far compression takes a border from its shade.
RINGING = 40

Box = tuple[int, int, int, int]
# The corners of each line of text, as shares of the picture's width and height.
Outlines = Sequence[Sequence[tuple[float, float]]]


def fingerprint(
    frames: Sequence[Image.Image], texts: Sequence[str], outlines: Sequence[Outlines]
) -> Fingerprint:
    """Return the fingerprint of an image's frames, given the text of each and where it is."""
    return Fingerprint(marks=tuple(map(_mark, frames, texts, outlines)))


def _mark(frame: Image.Image, text: str, outlines: Outlines) -> Mark:
    grey, lines = frame.convert("L"), [np.mean(one, 0) * frame.size for one in outlines]
    # What has words in it is no border, however faint they are.
    whole, *insides = _views(np.asarray(grey))
    boxes = [
        box
        for box in insides
        if all((at >= box[:2]).all() and (at <= box[2:]).all() for at in lines)
    ]
    views = {_shrunk(grey.crop(box), SIDE).tobytes(): box for box in (whole, *boxes)}
    textures = [_grain(grey.crop(box)) + _tints(frame.crop(box)) for box in views.values()]
    return Mark.of(list(views), textures, normalise(text))


def _grain(grey: Image.Image) -> bytes:
    """How like a chessboard each cell is. It changes with any letter, yet shows no shapes."""
    fine = _shrunk(grey, 2 * GRAIN_SIDE).astype(np.int16)
    chequer = fine[::2, ::2] - fine[::2, 1::2] - fine[1::2, ::2] + fine[1::2, 1::2]
    return (chequer / 2).round().clip(-127, 127).astype(np.int8).tobytes()


def _tints(picture: Image.Image) -> bytes:
    """How blue and how red each cell is, from -128 to 127."""
    small = picture.resize((TINT_SIDE, TINT_SIDE), Image.Resampling.BILINEAR, reducing_gap=4)
    planes = np.asarray(small.convert("YCbCr")).transpose(2, 0, 1)
    return (planes[1:] - 128).tobytes()


def _shrunk(grey: Image.Image, side: int) -> np.ndarray:
    return np.asarray(grey.resize((side, side), Image.Resampling.BILINEAR))


def _views(pixels: np.ndarray) -> list[Box]:
    """The whole picture, and what is left as the plain lines around it are cut off."""
    height, width = pixels.shape
    boxes = [(0, 0, width, height)]
    for _ in range(BORDERS):
        left, top, right, bottom = boxes[-1]
        inside = pixels[top:bottom, left:right]
        across, down = _margins(inside.T), _margins(inside)
        box = left + across[0], top + down[0], right - across[1], bottom - down[1]
        if box == boxes[-1] or min(box[2] - box[0], box[3] - box[1]) < SIDE:
            break
        boxes.append(box)
    # Where a border is of the picture's own shade, only its even width tells where it ends.
    if len(boxes) > 1 and (even := min(*_margins(pixels), *_margins(pixels.T))):
        boxes.append((even, even, width - even, height - even))
    return boxes


def _margins(lines: np.ndarray) -> tuple[int, int]:
    darkest, lightest = lines.min(1), lines.max(1)

    def is_plain(edge: int) -> np.ndarray:
        shade = np.median(lines[edge])
        return (darkest >= shade - RINGING) & (lightest <= shade + RINGING)

    return int(is_plain(0).argmin()), int(is_plain(-1)[::-1].argmin())
