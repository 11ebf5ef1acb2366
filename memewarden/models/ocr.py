"""Read the words in a picture."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from importlib.metadata import version
from itertools import groupby, pairwise, product
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import cv2
import numpy as np
import rapidocr
from PIL import Image
from rapidocr.ch_ppocr_det import TextDetector
from rapidocr.ch_ppocr_det.utils import DBPostProcess
from rapidocr.ch_ppocr_rec.utils import CTCLabelDecode
from rapidocr.utils.process_img import get_rotate_crop_image

from memewarden.config.settings import OcrEngine
from memewarden.errors import ModelUnavailable, UnreadableImage
from memewarden.models.cpu import Compiled, import_openvino
from memewarden.models.pulse import pulse
from memewarden.models.runtime import Runtime

# Lines are found in a small copy, then read at full size. Captions show at the smallest
# size; the half scale keeps a screenshot's small print.
SMALLEST_SEARCH_AREA = 384**2
SEARCH_SCALE = 0.5
LONGEST_SHORT_SIDE = 640
STRIDE = 32
LINE_HEIGHT = 48
MIN_CONFIDENCE = 0.5
MAX_LINES = 1000
# A network takes longer to prepare for a new size than to run, so pictures and lines are stretched
# to the nearest of a few.
SEARCH_SIDES = sorted({STRIDE * round(1.2**n) for n in range(39)})
LINE_WIDTHS = [8 * round(6 * 1.2**n) for n in range(27)]
# A longer picture is searched in strips that overlap, since memory once taken is never given back.
STRIP, OVERLAP = 864, 128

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
    """RapidOCR's detector and recogniser, from the weights in its wheel. Any thread may read."""

    def __init__(self, runtime: Runtime) -> None:
        self.name = f"rapidocr-{version('rapidocr')}"
        self._runtime = runtime

    def read(self, picture: Image.Image) -> list[Span]:
        """Return the picture's lines."""
        boxes = self._find_lines(picture)
        if len(boxes) > MAX_LINES:
            raise UnreadableImage(f"the image holds more than {MAX_LINES:,} lines of text")
        if not len(boxes):
            return []
        pixels = np.asarray(picture)
        lines = [self._recognise(pixels, box * picture.size) for box in boxes]
        return [
            Span(text.strip(), [(x, y) for x, y in box.round(4).tolist()])
            for (text, score), box in zip(lines, boxes, strict=True)
            if score >= MIN_CONFIDENCE
        ]

    def _find_lines(self, picture: Image.Image) -> np.ndarray:
        """Return the outlines of the lines in reading order, (lines, 4, 2)."""
        small = picture.resize(search_size(*picture.size), Image.Resampling.BILINEAR)
        ink = self._ink(np.asarray(small))
        outline = DBPostProcess(0.3, 0.5, 10 * MAX_LINES, 1.6, use_dilation=True)
        boxes, _ = outline(ink[None, None], (small.height, small.width))
        return TextDetector.sorted_boxes(boxes).reshape(-1, 4, 2) / small.size

    def _ink(self, pixels: np.ndarray) -> np.ndarray:
        """Return how likely each pixel is to be in a line, (height, width)."""
        height, width, _ = pixels.shape
        ink = np.empty((height, width), "float32")
        for (top, keep_top), (left, keep_left) in product(strips(height), strips(width)):
            window = np.s_[top : top + STRIP, left : left + STRIP]
            [[found]] = self._networks.detector(pixels[window][None].copy())
            ink[window][keep_top:, keep_left:] = found[keep_top:, keep_left:]
            pulse()
        return ink

    def _recognise(self, pixels: np.ndarray, box: np.ndarray) -> tuple[str, float]:
        """Return the text inside an outline, and the confidence in it."""
        crop = get_rotate_crop_image(pixels, box.astype("float32"))
        height, width, _ = crop.shape
        line = cv2.resize(crop, (line_width(width, height), LINE_HEIGHT))
        [reading], _ = self._networks.decode(self._networks.recogniser(line[None]))
        pulse()
        return reading

    @cached_property
    def _networks(self) -> "_Networks":
        weights = Path(rapidocr.__file__).with_name("models")
        detector, recogniser = (
            _taking_rgb(weights / f"PP-OCRv6_{stage}_small.onnx") for stage in ("det", "rec")
        )
        alphabet = recogniser.get_rt_info(["framework", "character"]).astype(str).splitlines()
        compiled = partial(Compiled, cores=self._runtime.cores, lanes=self._runtime.lanes)
        return _Networks(compiled(detector), compiled(recogniser), CTCLabelDecode(alphabet))


class _Networks(NamedTuple):
    detector: Compiled
    recogniser: Compiled
    decode: CTCLabelDecode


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


def load_reader(engine: OcrEngine, runtime: Runtime) -> Reader:
    """Return the engine that the settings name."""
    return RapidReader(runtime) if engine == "rapidocr" else TesseractReader()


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
    return _rung(width * scale, SEARCH_SIDES), _rung(height * scale, SEARCH_SIDES)


def strips(length: int) -> list[tuple[int, int]]:
    """Where each strip starts, and how much of its beginning the one before it has seen better."""
    last = max(0, length - STRIP)
    starts = [*range(0, last, STRIP - OVERLAP), last]
    return [(0, 0), *((start, (before + STRIP - start) // 2) for before, start in pairwise(starts))]


def line_width(width: int, height: int) -> int:
    """The width at which to read a line of this size."""
    return _rung(width * LINE_HEIGHT / height, LINE_WIDTHS)


def _rung(length: float, ladder: Sequence[int]) -> int:
    return min(ladder, key=lambda rung: abs(math.log(rung / length)))


def _taking_rgb(path: Path) -> Any:
    """Read a network, and have it take (batch, height, width, 3) bytes."""
    openvino = import_openvino()
    steps = openvino.preprocess.PrePostProcessor(openvino.Core().read_model(path))
    pixels = steps.input()
    pixels.tensor().set_element_type(openvino.Type.u8).set_layout(openvino.Layout("NHWC"))
    pixels.model().set_layout(openvino.Layout("NCHW"))
    pixels.preprocess().convert_element_type().reverse_channels().mean(127.5).scale(127.5)
    return steps.build()
