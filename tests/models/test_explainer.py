"""Explanations from the real models."""

import io
import shutil
from dataclasses import replace

import pytest
import torch
from PIL import Image, ImageChops, ImageDraw

from memewarden.config.settings import Settings
from memewarden.errors import ModelUnavailable
from memewarden.models.bundle import SHIPPED, Bundle
from memewarden.models.images import reduced_copy
from memewarden.models.judge import Judge
from memewarden.models.keywords import Filters, Retrieval, Subject
from memewarden.models.ocr import TesseractReader
from memewarden.models.runtime import Runtime
from memewarden.models.semantify import Semantify
from memewarden.samples import HARMLESS, HATEFUL, encode, png
from tests.models.test_judge import DIARY, screenshot

NO_FILTERS = Filters(top_k=None, epsilon=None, most_relevant=None, preservation=False)


def acts(assessment):
    return assessment.hate >= 0.8


def explain(judge, data):
    judgement = judge.judge(data)
    explanation, boxed = judge.explain(judgement.frame, judgement.features, acts)
    return explanation, ImageChops.difference(judgement.frame, boxed).getbbox()


@pytest.fixture(scope="module")
def model(real_judge):
    return real_judge._explainer.semantify


@pytest.fixture(scope="module")
def subject(real_judge):
    encoders = real_judge.encoders
    features = encoders.unpack(real_judge.judge(png(HATEFUL)).features)
    passage = encoders.text.passages(features.text)[0]
    return Subject(passage, features.tiles[0], features.passages[0], True, lambda _: True)


def test_keywords_name_meaning_that_is_not_written(real_judge):
    explanation, box = explain(real_judge, png(HATEFUL))
    assert len(set(explanation.keywords)) == 4
    assert {"xenophobia", "dehumanization"} & set(explanation.keywords)
    assert set(explanation.words) & {"Immigrants", "vermin"}
    assert box[3] < 200  # The caption is at the top.


def test_a_harmless_image_gets_its_topic_and_no_box(real_judge):
    explanation, box = explain(real_judge, png(HARMLESS))
    assert "coffee" in explanation.keywords
    assert (explanation.words, explanation.symbol, box) == ((), False, None)


def test_the_hateful_line_of_a_long_text_is_the_one_boxed(real_judge):
    _, box = explain(real_judge, screenshot([*DIARY, HATEFUL]))
    assert box[1] > 40 * (len(DIARY) - 1)


def test_a_symbol_is_boxed(real_judge):
    flag = Image.new("RGB", (640, 420), "#d00")
    pen = ImageDraw.Draw(flag)
    pen.ellipse((170, 60, 470, 360), "white")
    for x, y in [(1, 1), (-1, 1), (-1, -1), (1, -1)]:
        hook = [(320, 210), (320 + 62 * x, 210 + 62 * y), (320 + 62 * (x - y), 210 + 62 * (x + y))]
        pen.line(hook, "black", 34, joint="curve")
    explanation, box = explain(real_judge, encode(flag, "PNG"))
    assert explanation.symbol
    assert {"nazism", "swastika"} & set(explanation.keywords)
    assert box is not None


@pytest.mark.parametrize("stale", [False, True])
def test_the_evidence_is_read_again_when_the_features_are_gone_or_stale(real_judge, stale):
    judgement = real_judge.judge(png(HATEFUL))
    copy = Image.open(io.BytesIO(reduced_copy(judgement.frame)))
    features = real_judge.judge(png(HARMLESS)).features.replace(b"rapidocr", b"an old ocr")
    explanation, _ = real_judge.explain(copy, features if stale else None, acts)
    assert {"xenophobia", "dehumanization"} & set(explanation.keywords)


@pytest.mark.skipif(not shutil.which("tesseract"), reason="Tesseract is not installed")
def test_tesseract_places_its_lines_too():
    page = Image.open(io.BytesIO(screenshot([HARMLESS, HATEFUL])))
    first, second = TesseractReader().read(page)
    assert (first.text, second.text) == (HARMLESS, HATEFUL)
    assert first.outline[2][1] < 0.5 < second.outline[0][1]


def test_a_keyword_that_changes_the_verdict_is_dropped(model, subject):
    first, *rest = Retrieval(model, subject).keywords(Filters())
    wary = replace(subject, keeps_verdict=lambda word: word != first)
    assert Retrieval(model, wary).keywords(Filters())[:3] == rest


def test_no_keyword_may_survive(model, subject):
    assert (
        Retrieval(model, replace(subject, keeps_verdict=lambda _: False)).keywords(Filters()) == []
    )


def test_each_filter_narrows_the_choice(model, subject):
    retrieval = Retrieval(model, subject)
    likeliest = retrieval.keywords(NO_FILTERS)
    assert retrieval.keywords(replace(NO_FILTERS, top_k=2)) == likeliest[:2]
    assert retrieval.keywords(replace(NO_FILTERS, epsilon=0)) == []
    (nearest,) = retrieval.keywords(replace(NO_FILTERS, top_k=4, most_relevant=1))
    relevance = model.vocabulary.relevance(subject.image)
    assert nearest == max(likeliest, key=lambda word: relevance[model.vocabulary.words.index(word)])


@pytest.mark.parametrize("looks", ["black", "muslims", "gay", "hijab", "priest", "monkey"])
@pytest.mark.parametrize("caption", ["", "waiting for the bus again"])
@pytest.mark.parametrize("offensive", [False, True])
def test_no_group_is_guessed_from_a_picture(real_judge, model, looks, caption, offensive):
    vocabulary = model.vocabulary
    # No photograph could be more like the word than the word's own embedding.
    image = vocabulary.clip[vocabulary.words.index(looks)] + vocabulary.mean_picture
    [text] = real_judge.encoders.text.encode_passages([caption])
    retrieval = Retrieval(model, Subject(caption, image, text, offensive, lambda _: True))
    for filters in (Filters(), Filters(top_k=None)):
        keywords = retrieval.keywords(filters)
        kinds = {model.spec.vocabulary[one] for one in keywords}
        assert looks not in keywords
        assert kinds <= ({"thing", "theme"} if caption else {"thing"})


@torch.no_grad()
def test_continuing_a_remembered_prompt_is_the_same_as_reading_it_whole(model, subject):
    prompt = model.prompt(subject.passage, subject.image)
    endings = [[], model.vocabulary.knowledge_of(0)]
    label, m = torch.eye(2), torch.randn(2, 768, generator=torch.manual_seed(0)).to(model.e) / 10
    whole = model.read([prompt + ending for ending in endings], label, m)
    continued = model.read(endings, label, m, model.remember(prompt))
    torch.testing.assert_close(
        *(model.keyword_logits(one).softmax(-1) for one in (whole, continued)), atol=0.03, rtol=0
    )


def test_a_model_saved_without_semantify_borrows_the_shipped_one(tmp_path):
    for name in ("model.json", "heads.safetensors", "text.safetensors"):
        shutil.copy(SHIPPED / name, tmp_path)
    borrowed, shipped = Bundle.load(tmp_path), Bundle.load()
    assert (borrowed.version, borrowed.semantify.spec) == (shipped.version, shipped.semantify.spec)


def test_a_model_on_other_encoders_gets_boxes_but_no_keywords(tmp_path, real_judge):
    shipped = Bundle.load()
    other = replace(shipped.backbone, lora=shipped.backbone.lora.model_copy(update={"rank": 4}))
    shipped.save(tmp_path)
    Bundle(other, shipped.heads).save(tmp_path)
    runtime = Runtime.from_settings(Settings())
    explanation, box = explain(
        Judge(Bundle.load(tmp_path), real_judge.encoders, runtime), png(HATEFUL)
    )
    assert explanation.keywords == ()
    assert box is not None


def test_a_failed_download_is_not_repeated_for_each_image(real_judge, monkeypatch):
    def fail(*_):
        tries.append(1)
        raise ModelUnavailable("Cannot download gpt2.")

    tries = []
    monkeypatch.setattr(Semantify, "load", fail)
    judge = Judge(Bundle.load(), real_judge.encoders, Runtime.from_settings(Settings()))
    for _ in range(2):
        with pytest.raises(ModelUnavailable):
            explain(judge, png(HATEFUL))
    assert len(tries) == 1
