import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ImageOps

from memewarden.models.images import decode
from memewarden.models.sketches import fingerprint
from memewarden.moderation.fingerprint import Fingerprint, families
from memewarden.samples import HARMLESS, encode, meme

ORIGINAL, OTHER = meme(HARMLESS), meme("When the tea finally kicks in on Monday morning")


def mark(*frames, text=HARMLESS):
    return fingerprint(frames, [text] * len(frames))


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


@pytest.mark.parametrize(
    "image", [ORIGINAL, ImageOps.mirror(ORIGINAL)], ids=["upright", "mirrored"]
)
def test_words_too_faint_for_the_sketch_still_end_an_approval(image):
    added = mark(image, text=f"{HARMLESS} unless you are foreign")
    assert not added.repeats(mark(ORIGINAL), cleared=True)


def test_a_misread_letter_or_a_watermark_is_no_new_word():
    read = HARMLESS.replace("Monday", "M0nday") + " imgflip.com"
    assert mark(ORIGINAL, text=read).repeats(mark(ORIGINAL), cleared=True)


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
