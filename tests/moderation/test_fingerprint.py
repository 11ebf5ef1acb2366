from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageOps

from memewarden.models.images import decode
from memewarden.models.sketches import fingerprint
from memewarden.moderation.fingerprint import Fingerprint, families
from memewarden.samples import HARMLESS, backdrop, encode, meme

ORIGINAL, OTHER = meme(HARMLESS), meme("When the tea finally kicks in on Monday morning")


def mark(*frames, text=HARMLESS, outlines=()):
    return fingerprint(frames, [text] * len(frames), [outlines] * len(frames))


@settings(max_examples=25)
@given(
    scale=st.sampled_from([0.6, 1, 1.5]),
    quality=st.integers(50, 95),
    mirrored=st.booleans(),
    border=st.sampled_from([0, 8, 50]),
    colour=st.sampled_from(["white", "black"]),
)
def test_alterations_keep_a_repost_and_never_make_one(scale, quality, mirrored, border, colour):
    def altered(image):
        image = ImageOps.scale(ImageOps.mirror(image) if mirrored else image, scale)
        return mark(
            *decode(encode(ImageOps.expand(image, border, colour), "JPEG", quality=quality))
        )

    ruled = mark(ORIGINAL)
    assert altered(ORIGINAL).repeats(ruled) and altered(ORIGINAL).keys & ruled.keys
    assert not altered(OTHER).repeats(ruled)


GREY = (110, 110, 110)
FAINT, AS_BRIGHT = (132, 132, 132), (190, 69, 110)
ADDED = "unless you are foreign"
PANELLED = ORIGINAL.copy()
PANELLED.paste(GREY, (30, 50, 260, 90))


@pytest.mark.parametrize("read", [HARMLESS, f"{HARMLESS} {ADDED}"], ids=["unread", "read"])
@pytest.mark.parametrize("ink", [FAINT, AS_BRIGHT])
@pytest.mark.parametrize(
    "alter",
    [Image.Image.copy, ImageOps.mirror, lambda image: as_jpeg(image, 90)],
    ids=["untouched", "mirrored", "recompressed"],
)
def test_faint_or_coloured_words_end_an_approval(alter, ink, read):
    ruled = mark(PANELLED)
    assert mark(alter(PANELLED), text=read).repeats(ruled, cleared=True)
    added = mark(alter(captioned(ADDED, PANELLED, ink)), text=read)
    assert not added.repeats(ruled, cleared=True)


def test_faint_words_in_a_pictures_own_margin_end_an_approval():
    framed = ImageOps.expand(ORIGINAL, 100, GREY)
    assert not mark(captioned(ADDED, framed, FAINT)).repeats(mark(framed), cleared=True)


def test_a_border_in_which_words_are_read_is_not_cut_off():
    framed = captioned(ADDED, ImageOps.expand(ORIGINAL, 100, GREY), FAINT)
    in_border, inside = [(0.05, 0.08), (0.3, 0.11)], [(0.3, 0.5), (0.7, 0.55)]
    assert mark(framed, outlines=[inside]).repeats(mark(ORIGINAL), cleared=True)
    assert not mark(framed, outlines=[inside, in_border]).repeats(mark(ORIGINAL), cleared=True)


def test_a_misread_letter_or_a_watermark_is_no_new_word():
    read = HARMLESS.replace("Monday", "M0nday") + " imgflip.com"
    ruled = mark(ORIGINAL).marks[0].model_copy(update={"textures": ()})
    assert mark(ORIGINAL, text=read).marks[0].repeats(ruled, cleared=True)


def test_hate_in_other_colours_is_still_a_repost():
    assert mark(ORIGINAL.convert("L").convert("RGB")).repeats(mark(ORIGINAL))


def captioned(text, background, colour="white"):
    image = background.copy()
    ImageDraw.Draw(image).text((40, 60), text, colour, font_size=16)
    return image


def as_jpeg(image, quality):
    return decode(encode(image, "JPEG", quality=quality))[0]


def test_a_recompressed_copy_matches_though_it_is_misread():
    misread = mark(as_jpeg(ORIGINAL, 50), text=HARMLESS.replace("coffee", "cotfee"))
    assert misread.repeats(mark(ORIGINAL), cleared=True)


@pytest.mark.parametrize("is_read", [True, False])
@pytest.mark.parametrize(
    "alter",
    [Image.Image.copy, ImageOps.mirror, lambda image: as_jpeg(image, 75)],
    ids=["untouched", "mirrored", "recompressed"],
)
def test_one_changed_letter_is_another_caption(alter, is_read):
    old, new = "You get what you give", "You got what you give"
    ruled = mark(captioned(old, backdrop()), text=old)
    changed = mark(alter(captioned(new, backdrop())), text=new if is_read else old)
    assert not changed.repeats(ruled)


def test_a_faint_caption_that_changes_throughout_does_not_pass_for_noise():
    blank = Image.new("RGB", (1080, 1080), "#222")
    old, new = "We are glad that you all came today", "We are not glad that you came today"
    ruled, changed = (mark(captioned(text, blank, "#555"), text=text) for text in (old, new))
    assert not changed.repeats(ruled)


def test_a_border_may_bleed_into_a_small_picture():
    small = ImageOps.contain(ORIGINAL, (200, 200))
    assert mark(as_jpeg(ImageOps.expand(small, 13, "red"), 90)).repeats(mark(small))


def test_a_fingerprint_from_before_there_was_grain_still_matches():
    stored = Path(__file__).with_name("grainless_fingerprint.json").read_text()
    ruled, repost = Fingerprint.model_validate_json(stored), mark(as_jpeg(backdrop(), 60))
    assert repost.keys & ruled.keys and repost.reads_as(ruled)
    assert repost.repeats(ruled, cleared=True) and ruled.repeats(repost)
    assert not mark(captioned("Other words", backdrop())).repeats(ruled)
    assert not mark(backdrop(), text=f"{HARMLESS} {ADDED}").repeats(ruled, cleared=True)


def test_an_animation_is_a_repost_only_in_every_frame():
    assert mark(ORIGINAL, OTHER).repeats(mark(ORIGINAL, OTHER))
    assert not mark(ORIGINAL, OTHER).repeats(mark(ORIGINAL))
    assert not mark(ORIGINAL, OTHER).repeats(mark(ORIGINAL, ORIGINAL))


def test_a_fingerprint_outlives_being_stored():
    ruled = mark(ORIGINAL)
    assert Fingerprint.model_validate_json(ruled.model_dump_json()).marks == ruled.marks


KIN = [
    ("a", mark(ORIGINAL)),
    ("b", mark(ImageOps.mirror(ORIGINAL))),
    ("b", None),
    ("c", mark(OTHER)),
    (None, None),
    (None, None),
]


@settings(max_examples=20)
@given(st.permutations(range(len(KIN))))
def test_families_are_the_same_in_any_order(order):
    numbers = dict(zip(order, families([KIN[place] for place in order]), strict=True))
    assert numbers[0] == numbers[1] == numbers[2] and len(set(numbers.values())) == 4
