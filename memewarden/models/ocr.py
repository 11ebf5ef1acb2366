"""Read the words in a picture."""

import math
from collections.abc import Iterable
from functools import cached_property
from importlib.metadata import version
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from PIL import Image

from memewarden.config.settings import OcrEngine
from memewarden.errors import ModelUnavailable, UnreadableImage
from memewarden.models.runtime import import_openvino

# Lines are found in a small copy, then read at full size. Captions show at the smallest
# size; the half scale keeps a screenshot's small print.
SMALLEST_SEARCH_AREA = 384**2
SEARCH_SCALE = 0.5
LONGEST_SHORT_SIDE = 640
STRIDE = 32
LINE_HEIGHT = 48
MIN_CONFIDENCE = 0.5
MAX_LINES = 1000

# Four corners, clockwise from the top left, as shares of the picture's width and height.
Outline = list[tuple[float, float]]


class Span(NamedTuple):
    """Some text on one line, and where it is."""

    text: str
    outline: Outline


class Reader(Protocol):
    """An OCR engine."""

    name: str

    def read(self, picture: Image.Image) -> list[Span]:
        """Return the picture's lines."""


class RapidReader:
    """RapidOCR's detector and recogniser, from the weights in its wheel."""

    def __init__(self) -> None:
        self.name = f"rapidocr-{version('rapidocr')}"

    def read(self, picture: Image.Image) -> list[Span]:
        """Return the picture's lines."""
        detect, recognise = self._stages
        from rapidocr.ch_ppocr_rec import TextRecInput
        from rapidocr.utils.process_img import get_rotate_crop_image

        small = picture.resize(search_size(*picture.size), Image.Resampling.BILINEAR)
        boxes = detect(_bgr(small)).boxes
        if boxes is None:
            return []
        if len(boxes) > MAX_LINES:
            raise UnreadableImage(f"the image holds more than {MAX_LINES:,} lines of text")
        pixels, scale = _bgr(picture), np.divide(picture.size, small.size)
        crops = [get_rotate_crop_image(pixels, (box * scale).astype("float32")) for box in boxes]
        lines = recognise(TextRecInput(crops))
        return [
            Span(line.strip(), [(x, y) for x, y in (box / small.size).round(4).tolist()])
            for line, score, box in zip(lines.txts, lines.scores, boxes, strict=True)
            if score >= MIN_CONFIDENCE
        ]

    @cached_property
    def _stages(self) -> tuple[Any, Any]:
        import_openvino()
        import rapidocr

        weights = Path(rapidocr.__file__).with_name("models")
        engine = rapidocr.RapidOCR(
            params={
                "Global.log_level": "error",
                "Det.engine_type": rapidocr.EngineType.OPENVINO,
                "Det.model_path": str(weights / "PP-OCRv6_det_small.onnx"),
                # `search_size` has already chosen the size.
                "Det.limit_type": "min",
                "Det.limit_side_len": STRIDE,
                "Det.max_candidates": 10 * MAX_LINES,
                "Rec.engine_type": rapidocr.EngineType.OPENVINO,
                "Rec.model_path": str(weights / "PP-OCRv6_rec_small.onnx"),
                # One line at a time, with no padding.
                "Rec.rec_batch_num": 1,
                "Rec.rec_img_shape": [3, LINE_HEIGHT, LINE_HEIGHT],
            }
        )
        return engine._load_det_model(), engine._load_rec_model()


class TesseractReader:
    """The system's Tesseract program."""

    def __init__(self) -> None:
        import pytesseract

        try:
            self.name = f"tesseract-{pytesseract.get_tesseract_version()}"
        except pytesseract.TesseractNotFoundError as error:
            raise ModelUnavailable(
                "MEMEWARDEN_OCR is tesseract, but no tesseract program is on the PATH. "
                "Install it (on Debian, apt install tesseract-ocr), or remove the setting."
            ) from error

    def read(self, picture: Image.Image) -> list[Span]:
        """Return the picture's lines."""
        import pytesseract

        table = pytesseract.image_to_data(picture, output_type=pytesseract.Output.DICT)
        rows = [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
        spans = []
        # The row for a line comes first, and those for its words follow.
        for _, (line, *words) in groupby(rows, itemgetter("block_num", "par_num", "line_num")):
            if text := " ".join(word["text"] for word in words).strip():
                left, top = line["left"] / picture.width, line["top"] / picture.height
                width, height = line["width"] / picture.width, line["height"] / picture.height
                spans.append(Span(text, rectangle(left, top, left + width, top + height)))
        return spans


def load_reader(engine: OcrEngine) -> Reader:
    """Return the engine that the settings name."""
    return RapidReader() if engine == "rapidocr" else TesseractReader()


def text_of(lines: Iterable[Span]) -> str:
    """The text of a picture, a line for each line."""
    return "\n".join(line.text for line in lines)


def rectangle(left: float, top: float, right: float, bottom: float) -> Outline:
    """The outline of an upright box."""
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def search_size(width: int, height: int) -> tuple[int, int]:
    """The size at which to look for lines; a long screenshot keeps its length."""
    scale = max(SEARCH_SCALE, math.sqrt(SMALLEST_SEARCH_AREA / (width * height)))
    scale = min(1, scale, LONGEST_SHORT_SIDE / min(width, height))
    columns, rows = (max(1, round(side * scale / STRIDE)) for side in (width, height))
    return columns * STRIDE, rows * STRIDE


def _bgr(picture: Image.Image) -> np.ndarray:
    pixels = np.frombuffer(picture.tobytes("raw", "BGR"), np.uint8)
    return pixels.reshape(picture.height, picture.width, 3)
