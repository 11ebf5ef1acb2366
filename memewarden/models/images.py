"""Turn a posted file into the pictures that a viewer would see."""

import io
import math
import warnings
from collections.abc import Iterator

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageFilter, ImageOps, UnidentifiedImageError

from memewarden.config.settings import MAX_IMAGE_BYTES
from memewarden.errors import UnreadableImage
from memewarden.models.frames import choose

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
# Pillow warns of broken metadata, and of sizes that are checked here.
warnings.filterwarnings("ignore", module="PIL")

FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "AVIF", "HEIF", "BMP", "TIFF")
# Further pictures in the other formats are depth maps, previews or pages, and do not play.
ANIMATED_FORMATS = ("GIF", "PNG", "WEBP", "AVIF")

# What is decoded at all.
MAX_PIXELS = 70_000_000
MAX_SIDE = 65_535
MAX_FRAMES = 3_000
MAX_ANIMATION_PIXELS = 1_000_000_000
MAX_READS = 1_000_000

# What comes out. The shorter side is bounded, not the longer, so a long screenshot keeps its text.
FRAME_SIDE, FRAME_PIXELS = 1440, 16_000_000
COPY_SIDE, COPY_PIXELS = 1080, 6_000_000
COPY_QUALITY = 80

_BOMB = "the image has too many pixels to open safely, and may be a decompression bomb"
_CORRUPT = "the image is corrupt or truncated"
_READABLE_CONTRAST = 110


def decode(data: bytes) -> list[Image.Image]:
    """Return the RGB frames to judge, or raise UnreadableImage with the cause."""
    if not data:
        raise UnreadableImage("the file is empty")
    if len(data) > MAX_IMAGE_BYTES:
        raise UnreadableImage(f"the file is too large: over {MAX_IMAGE_BYTES // 2**20} MB")
    try:
        return _decode(data)
    except UnreadableImage:
        raise
    except (Image.DecompressionBombError, MemoryError) as error:
        raise UnreadableImage(_BOMB) from error
    except UnidentifiedImageError as error:
        raise UnreadableImage(_why_unidentified(data)) from error
    except Exception as error:  # Decoders raise nearly every built-in error on damaged input.
        raise UnreadableImage(_CORRUPT) from error


def reduced_copy(frame: Image.Image) -> bytes:
    """Return a frame as a JPEG with no metadata, small enough to keep and large enough to read."""
    copy = _shrink(frame, COPY_SIDE, COPY_PIXELS)
    copy.info.clear()
    file = io.BytesIO()
    copy.save(file, "JPEG", quality=COPY_QUALITY)
    return file.getvalue()


class _MeteredFile(io.BytesIO):
    """Stops a file made of millions of tiny parts from keeping a parser busy."""

    reads = 0

    def read(self, size: int | None = -1, /) -> bytes:
        self.reads += 1
        if self.reads > MAX_READS:
            raise UnreadableImage("the image has too many frames or parts")
        return super().read(size)


def _open(data: bytes) -> Image.Image:
    """Read a file's header, and set a large JPEG to be decoded at a fraction of its size."""
    image = Image.open(_MeteredFile(data), formats=FORMATS)
    if image.format in ("JPEG", "MPO"):
        image.draft(None, _fit(image.size, FRAME_SIDE, FRAME_PIXELS))
    _check_size(image)
    return image


def _decode(data: bytes) -> list[Image.Image]:
    """Return a still, or an animation's chosen frames."""
    with _open(data) as image:
        count = getattr(image, "n_frames", 1) if image.format in ANIMATED_FORMATS else 1
        if count == 1:
            return [_as_seen(image)]
        chosen = choose(_play(image, count))
    # Playing it twice spares holding every frame in memory.
    with _open(data) as image:
        frames = []
        for index in chosen:
            image.seek(index)
            frames.append(_as_seen(image))
        return frames


def _play(image: Image.Image, count: int) -> Iterator[Image.Image]:
    """Yield each frame of an animation that is within the limits."""
    if count > MAX_FRAMES:
        raise UnreadableImage(f"the animation has too many frames: {count}, over {MAX_FRAMES}")
    for index in range(count):
        image.seek(index)
        # A GIF's canvas can grow at any frame.
        _check_size(image)
        if image.width * image.height * count > MAX_ANIMATION_PIXELS:
            raise UnreadableImage(
                f"the animation has too many frames for its size:"
                f" {count} of {image.width}x{image.height} pixels"
            )
        yield _true_colour(image)


def _check_size(image: Image.Image) -> None:
    if image.width * image.height > MAX_PIXELS or max(image.size) > MAX_SIDE:
        raise UnreadableImage(f"{_BOMB} ({image.width}x{image.height})")


def _why_unidentified(data: bytes) -> str:
    """Tell an image with a damaged header from a file of another kind."""
    recognisers = [Image.OPEN[name][1] for name in FORMATS]
    if any(recognises and recognises(data[:16]) for recognises in recognisers):
        return _CORRUPT
    return (
        "the file is not an image in a known format (JPEG, PNG, GIF, WebP, AVIF, HEIC, BMP, TIFF)"
    )


def _as_seen(image: Image.Image) -> Image.Image:
    """Return the current frame upright, opaque, bounded in size and without metadata."""
    frame = _shrink(_true_colour(image), FRAME_SIDE, FRAME_PIXELS)
    if frame.mode == "RGBA":
        frame = _flatten(frame)
    frame.info.clear()
    frame.getexif()[ExifTags.Base.Orientation] = _orientation(image)
    ImageOps.exif_transpose(frame, in_place=True)
    return frame


def _orientation(image: Image.Image) -> int:
    """Return the EXIF orientation; like a browser, ignore XMP's and any that is broken."""
    exif = Image.Exif()
    try:
        exif.load(image.info.get("exif", b""))
        return int(exif.get(ExifTags.Base.Orientation, 1))
    except Exception:  # Broken EXIF fails in as many ways as a broken image.
        return 1


def _true_colour(image: Image.Image) -> Image.Image:
    """Return the current frame in RGB, or in RGBA if it may be transparent."""
    image.load()
    if image.mode.startswith(("I", "F")):
        image = _eight_bit(image)
    mode = "RGBA" if image.has_transparency_data else "RGB"
    return image if image.mode == mode else image.convert(mode)


def _eight_bit(image: Image.Image) -> Image.Image:
    """Scale deep greys down, where Pillow's conversion would clip them to white."""
    levels = np.nan_to_num(np.array(image, dtype=np.float32), copy=False)
    peak = float(levels.max())
    white = next((full for full in (1, 255, 65_535) if peak <= full), peak)
    grey = Image.fromarray((levels * (255 / white)).round().clip(0, 255).astype(np.uint8))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(levels != image.info["transparency"]))
    return grey


def _flatten(frame: Image.Image) -> Image.Image:
    """Lay an RGBA frame on the grey, from white to black, that hides the least of it."""
    alpha, brightness = frame.getchannel("A"), frame.convert("L")
    if alpha.getextrema() == (255, 255):
        return frame.convert("RGB")
    # Outlines count as much as areas, so that a large picture cannot outvote the text beside it.
    outlines = ImageOps.expand(alpha, 1, fill=255).filter(ImageFilter.FIND_EDGES)
    counts = np.array([brightness.histogram(mask) for mask in (alpha, ImageOps.crop(outlines, 1))])
    shares = (counts / counts.sum(axis=1, keepdims=True).clip(1)).sum(axis=0)
    greys = np.array([255, 0, 128, 192, 64])
    contrast = np.abs(greys[:, None] - np.arange(256))
    hidden = (1 - contrast / _READABLE_CONTRAST).clip(0) ** 2 @ shares
    flat = Image.new("RGB", frame.size, (int(greys[hidden.argmin()]),) * 3)
    flat.paste(frame, mask=alpha)
    return flat


def _shrink(frame: Image.Image, side: int, pixels: int) -> Image.Image:
    """Return a copy whose shorter side and area are within the bounds."""
    return frame.resize(_fit(frame.size, side, pixels), Image.Resampling.LANCZOS)


def _fit(size: tuple[int, int], side: int, pixels: int) -> tuple[int, int]:
    """Return the largest size of this shape that is within the bounds, and never an enlargement."""
    width, height = size
    # JPEG cannot hold a side over 65,500.
    scale = min(1, side / min(size), math.sqrt(pixels / (width * height)), 65_500 / max(size))
    return max(1, round(width * scale)), max(1, round(height * scale))
