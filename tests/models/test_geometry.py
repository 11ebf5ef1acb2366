from itertools import pairwise

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from memewarden.models.clip import MAX_TILES, tiles
from memewarden.models.ocr import STRIDE, STRIP, line_width, search_size, strips

sides = st.integers(1, 20_000)


@given(sides, sides)
def test_tiles_are_few_and_cover_the_picture(width, height):
    boxes = tiles(width, height)
    assert 1 <= len(boxes) <= MAX_TILES
    assert boxes[0][:2] == (0, 0)
    assert [round(edge) for edge in boxes[-1][2:]] == [width, height]
    assert all(b[0] < a[2] and b[1] < a[3] for a, b in pairwise(boxes))


@given(sides, sides)
def test_the_detector_gets_a_size_that_it_accepts(width, height):
    for side, original in zip(search_size(width, height), (width, height), strict=True):
        assert side % STRIDE == 0
        assert STRIDE <= side <= 1.25 * original + STRIDE


def test_a_long_screenshot_is_not_shrunk_to_fit():
    assert search_size(1080, 8000) == pytest.approx((540, 4000), rel=0.1)


@given(st.integers(8, 4000), st.integers(8, 200))
def test_a_line_is_hardly_stretched(width, height):
    assume(1 <= width / height <= 100)
    assert line_width(width, height) / 48 == pytest.approx(width / height, rel=0.13)


@given(sides)
def test_strips_cover_a_length_and_none_is_trusted_at_its_edge(length):
    found = strips(length)
    assert found[0] == (0, 0) and found[-1][0] + STRIP >= length
    for (before, _), (start, skipped) in pairwise(found):
        assert start + STRIP <= length
        assert start + 2 * STRIDE <= start + skipped <= before + STRIP - 2 * STRIDE
