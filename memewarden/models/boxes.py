"""Find words among the lines that OCR read, and draw boxes around them."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from difflib import SequenceMatcher

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from memewarden.models.ocr import Outline, Span
from memewarden.models.wording import normalise

COLOUR = "#ff2d55"
_FONT = ImageFont.load_default(40)


def locate(lines: Sequence[Span], passage: Sequence[str], chosen: Collection[int]) -> list[Span]:
    """Return the chosen words of a passage as they are written in the picture, and their places."""
    written = [word for line in lines for word in _words(line)]
    read, owners = _pieces(word.text for word in written)
    sought, places = _pieces(passage)
    numbers = {
        owners[there + step]
        for here, there, size in SequenceMatcher(None, sought, read, False).get_matching_blocks()
        for step in range(size)
        if places[here + step] in chosen
    }
    return [written[number] for number in sorted(numbers)]


def draw(picture: Image.Image, outlines: Sequence[Outline]) -> Image.Image:
    """Return a copy of the picture with the boxes on it."""
    boxed = picture.convert("RGB")
    pen, width = ImageDraw.Draw(boxed), max(2, min(picture.size) // 160)
    for outline in outlines:
        corners = [(x * (picture.width - 1), y * (picture.height - 1)) for x, y in outline]
        # The white edge shows the box on a red picture too.
        for colour, thickness in [("white", width + 2), (COLOUR, width)]:
            pen.line([*corners, *corners[:2]], colour, thickness, joint="curve")
    return boxed


def _pieces(words: Iterable[str]) -> tuple[list[str], list[int]]:
    """Normalised words and the number of the word that each is from; "half-witted" gives two."""
    pairs = [(piece, n) for n, word in enumerate(words) for piece in normalise(word).split()]
    return [piece for piece, _ in pairs], [number for _, number in pairs]


def _words(line: Span) -> Iterator[Span]:
    """Share a line's box among its words, by their widths in an ordinary font."""
    top_left, top_right, bottom_right, bottom_left = np.array(line.outline)
    length, margin = max(1, _FONT.getlength(line.text)), _FONT.getlength(" ") / 2
    for word in re.finditer(r"\S+", line.text):
        start = max(0, _FONT.getlength(line.text[: word.start()]) - margin) / length
        end = min(length, _FONT.getlength(line.text[: word.end()]) + margin) / length
        top = [top_left + share * (top_right - top_left) for share in (start, end)]
        bottom = [bottom_left + share * (bottom_right - bottom_left) for share in (end, start)]
        yield Span(word[0], [(float(x), float(y)) for x, y in [*top, *bottom]])
