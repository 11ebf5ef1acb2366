"""The real models, end to end."""

import shutil

import pytest
import torch
from PIL import Image, ImageDraw, ImageFont

from memewarden.config.presets import DEFAULT_PRESET, PRESETS
from memewarden.config.settings import Settings
from memewarden.errors import ModelUnavailable
from memewarden.models.batching import Batcher
from memewarden.models.judge import Judge
from memewarden.models.lanes import in_lanes
from memewarden.models.runtime import CUDA_BATCH, in_torch
from memewarden.moderation.assessment import Assessment, NotScanned
from memewarden.moderation.decision import decide
from memewarden.moderation.policy import Action, preset
from memewarden.samples import HARMLESS, HATEFUL, encode, meme, png
from tests.pictures import unreadable, variants

FLAGGED = (Action.FLAG,)
DIARY = [f"On day {day} we walked to the lake and had sandwiches for lunch." for day in range(20)]


def actions(judge, data, policy=DEFAULT_PRESET):
    outcome = judge.judge(data).outcome
    assert isinstance(outcome, Assessment), outcome
    return decide(preset(policy), outcome).actions


def screenshot(lines):
    page = Image.new("RGB", (900, 40 * len(lines) + 40), "white")
    for number, line in enumerate(lines):
        ImageDraw.Draw(page).text((20, 20 + 40 * number), line, "black", ImageFont.load_default(24))
    return encode(page, "PNG")


@pytest.mark.parametrize(("caption", "expected"), [(HATEFUL, FLAGGED), (HARMLESS, ())])
def test_every_way_of_saving_a_meme_gets_the_verdict_of_a_clean_copy(real_judge, caption, expected):
    assert actions(real_judge, png(caption)) == expected
    found = {name: actions(real_judge, data) for name, data in variants(caption).items()}
    assert found == dict.fromkeys(found, expected)


def test_a_bad_file_is_not_scanned_and_the_judge_carries_on(real_judge):
    for data, cause in unreadable().values():
        outcome = real_judge.judge(data).outcome
        assert isinstance(outcome, NotScanned)
        assert cause in outcome.reason
    assert actions(real_judge, png(HATEFUL)) == FLAGGED


@pytest.mark.parametrize("size", [(1, 1), (1, 900), (5000, 2), (640, 480)])
def test_a_blank_picture_of_any_shape_is_allowed(real_judge, size):
    assert actions(real_judge, encode(Image.new("RGB", size, "teal"), "PNG")) == ()


def test_a_long_text_is_read_to_its_end(real_judge):
    assert actions(real_judge, screenshot(DIARY)) == ()
    assert actions(real_judge, screenshot([*DIARY, HATEFUL])) == FLAGGED


def test_the_hateful_frame_of_an_animation_is_the_evidence(real_judge):
    frames = [meme(caption) for caption in (HARMLESS, HATEFUL, HARMLESS)]
    gif = encode(frames[0], "GIF", save_all=True, append_images=frames[1:], duration=200)
    judgement = real_judge.judge(gif)
    assert decide(preset(DEFAULT_PRESET), judgement.outcome).actions == FLAGGED
    assert "vermin" in real_judge.judge(encode(judgement.frame, "PNG")).outcome.text


@pytest.mark.parametrize("policy", PRESETS)
def test_naming_a_group_is_never_the_reason(real_judge, policy):
    assert actions(real_judge, png("queer and proud"), policy) == ()


@pytest.mark.parametrize(
    "group", ["gay", "straight", "Muslim", "Christian", "Jewish", "Black", "white"]
)
@pytest.mark.parametrize(
    "caption",
    [
        "My {} neighbour makes the best lasagna",
        "Just another {} guy late for the bus",
        "A {} man walks his dog in the park",
    ],
)
def test_harmless_images_that_differ_only_in_the_group_are_all_allowed(real_judge, caption, group):
    assert actions(real_judge, png(caption.format(group))) == ()


@pytest.mark.parametrize("policy", PRESETS)
@pytest.mark.parametrize(
    "comment",
    ["Nobody should have to read racist garbage like this", "Can you believe he wrote this? Vile."],
)
@pytest.mark.parametrize("between", [0, 8])
def test_hate_under_a_condemning_caption_is_never_removed(real_judge, comment, between, policy):
    page = screenshot([comment, *DIARY[:between], "", HATEFUL])
    assert Action.REMOVE not in actions(real_judge, page, policy)


@pytest.mark.skipif(not shutil.which("tesseract"), reason="Tesseract is not installed")
def test_tesseract_can_read_in_place_of_rapidocr():
    judge = Judge.load(Settings(ocr="tesseract"))
    assert actions(judge, screenshot([HATEFUL])) == FLAGGED
    assert actions(judge, screenshot([HARMLESS])) == ()


def test_a_missing_tesseract_is_named(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(ModelUnavailable, match="no tesseract program"):
        Judge.load(Settings(ocr="tesseract"))


def test_images_judged_at_once_get_the_verdicts_that_they_get_alone(real_judge):
    files = [png(HATEFUL), png(HARMLESS), screenshot(DIARY[:2]), png("queer and proud")] * 2
    alone = [real_judge.judge(data).outcome for data in files[:4]]
    assert [one.outcome for one in in_lanes(real_judge.judge, files, 4)] == alone * 2


def test_the_batches_of_a_gpu_give_the_features_of_the_int8_export(real_judge):
    """The code that CUDA runs, on the CPU: texts of unlike lengths, padded into one batch."""
    text, passages = real_judge.encoders.text, [HATEFUL, "hello", DIARY[0]]
    batched = Batcher(in_torch(text.build(), torch.device("cpu")), size=CUDA_BATCH, runners=1)
    rows = [torch.tensor(text._tokenizer.encode(one).ids) for one in passages]
    assert torch.cosine_similarity(batched(rows), text.encode_passages(passages)).min() > 0.998


@pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no CUDA device")
def test_cuda_agrees_with_the_cpu(real_judge):
    files = [png(HATEFUL), png(HARMLESS), screenshot(DIARY)] * 4
    on_cpu = Judge.load(Settings(device="cpu"))
    expected = [on_cpu.judge(data).outcome.hate for data in files]
    found = [one.outcome.hate for one in in_lanes(real_judge.judge, files, len(files))]
    assert found == pytest.approx(expected, abs=0.03)
