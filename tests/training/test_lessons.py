import pytest
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from memewarden.config.recipe import SemantifyTraining
from memewarden.errors import InvalidDataset, InvalidRecipe
from memewarden.models.bundle import Bundle
from memewarden.training.datasets import Datasets
from memewarden.training.examples import Example
from memewarden.training.lessons import Lessons

RAIN = Example("", "train", text="rain").key


@pytest.fixture
def read(tmp_path):
    (tmp_path / "a.png").touch()
    (tmp_path / "pictures.csv").write_text("image,hate,split\na.png,0,train\n")
    (tmp_path / "texts.csv").write_text("text,hate,split\nrain,0,train\nsun,0,train\n")
    sources = [{"path": "pictures.csv"}, {"path": "texts.csv", "drawn_onto": "pictures.csv"}]

    def read(words="cloud,thing\nweather,theme", keywords="Weather", **how):
        (tmp_path / "keywords.csv").write_text(f"word,kind\n{words}")
        (tmp_path / "keyword_labels.csv").write_text(f"key,keywords\n{RAIN},{keywords}")
        return Lessons.read(SemantifyTraining(sources=sources, **how), Datasets(tmp_path))

    return read


def test_real_pictures_need_no_keywords_but_captions_do(read):
    lessons = read()
    assert [example.text for example in lessons.examples] == [None, "rain"]
    assert lessons.keywords == {RAIN: ["weather"]}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"keywords": "wether"}, "line 2: 'wether' is not in keywords.csv"),
        ({"words": "cloud,thing\nbad weather,theme"}, "line 3: 'bad weather' is not one whole"),
        ({"words": "cloud,object"}, "line 2: kind is 'object'; write one of group, thing"),
        ({"words": "weather,theme"}, "needs a word whose kind is thing"),
        ({"symbol_keywords": ["flag"]}, '"flag" is not in keywords.csv'),
    ],
)
def test_a_mistake_is_named(read, files, cause):
    with pytest.raises((InvalidDataset, InvalidRecipe), match=cause):
        read(**files)


def test_the_shipped_vocabulary_has_one_form_of_each_word_and_no_stop_word():
    words = set(Bundle.load().semantify.spec.vocabulary)
    assert words & ENGLISH_STOP_WORDS <= {"fire", "name"}
    forms = {word + ending for word in words for ending in ("s", "es", "ed", "ing", "ly")}
    assert not words & forms
