from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageChops

from memewarden.models import boxes
from memewarden.models.ocr import Span, rectangle, text_of
from memewarden.models.wording import normalise


def lines(*texts):
    return [Span(text, rectangle(0.1, n / 10, 0.9, n / 10 + 0.1)) for n, text in enumerate(texts)]


def located(spans, *places, start=0):
    passage = normalise(text_of(spans)).split()[start:]
    return boxes.locate(spans, passage, places)


def test_a_word_is_found_as_it_was_written():
    spans = lines("imgflip.com THEY are", "half-witted RATS!")
    assert [word.text for word in located(spans, 3, 4)] == ["half-witted", "RATS!"]


def test_a_passage_that_kept_its_punctuation_is_found_too():
    (word,) = boxes.locate(lines("Such half-witted RATS!"), ["Such", "half-witted", "RATS!"], {1})
    assert word.text == "half-witted"


def test_only_the_chosen_copy_of_a_word_is_boxed():
    (word,) = located(lines("cats like", "other cats"), 3)
    (left, top), _, (right, _), _ = word.outline
    assert (top, right) == (0.1, 0.9)
    assert 0.45 < left < 0.6


def test_a_passage_from_the_end_of_a_long_text_is_found_there():
    (word,) = located(lines("rain on monday", "sun on tuesday", "rain on friday"), 0, start=6)
    assert (word.text, word.outline[0]) == ("rain", (0.1, 0.2))


@given(st.lists(st.text(max_size=20), max_size=5), st.sets(st.integers(0, 12)))
def test_a_box_never_leaves_its_line(texts, places):
    for word in located(lines(*texts), *places):
        assert any(word.text in text for text in texts)
        assert all(0.099 < x < 0.901 for x, _ in word.outline)


def test_boxes_are_drawn_on_a_copy():
    picture = Image.new("RGB", (200, 100), "red")
    boxed = boxes.draw(picture, [rectangle(0.5, 0.5, 0.75, 0.75)])
    left, top, right, bottom = ImageChops.difference(picture, boxed).getbbox()
    assert 95 < left < 100 < 149 < right < 155
    assert 45 < top < 50 < 74 < bottom < 80
