import json
import random
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memewarden.config.recipe import RECIPES_DIR, PictureSource, Source, load_recipe
from memewarden.errors import InvalidDataset, InvalidRecipe
from memewarden.training.augment import CONDEMNED_HATE, Augmenter
from memewarden.training.datasets import Datasets, draw_onto
from memewarden.training.drawing import FONTS, LAYOUTS
from memewarden.training.examples import Example


def load(tmp_path, content, name="t.csv", **source):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(content)
    return Datasets(tmp_path).load(Source(path=Path(name).parts[0], **source))


def test_assumed_labels_fill_gaps_but_never_call_pride_neutral(tmp_path):
    table = "text,hate,humor\nnice cat,0,no\nhappy pride,0,\nrude,1,\n"
    assume = {"stance": "neutral", "target": "community", "humor": True}
    assert [one.labels for one in load(tmp_path, table, assume=assume)] == [
        {"hate": 0, "stance": 0, "humor": 0},
        {"hate": 0, "humor": 1},
        {"hate": 1, "stance": 0, "target": 2, "humor": 1},
    ]


def test_loose_hate_labels_can_be_given_less_weight_or_none(tmp_path):
    table = "text,hate\na,0\nb,1\n"
    assert [one.weight for one in load(tmp_path, table, weight=2, hateful_weight=0.25)] == [2, 0.5]
    assert [one.text for one in load(tmp_path, table, hateful_weight=0)] == ["a"]


def test_offence_counts_as_hate_only_when_a_group_is_named(tmp_path):
    table = "post,offensiveYN\nabout women,1\nabout women,0.5\nabout you,1\nabout lunch,0\n"
    examples = load(tmp_path, table, "sbic/dev.csv", layout="sbic")
    assert {one.text: one.labels["hate"] for one in examples} == {
        "about women": 1,
        "about lunch": 0,
    }


def test_pridemm_mocking_a_company_or_a_bigot_is_not_taken_as_hate(tmp_path):
    rows = ["a,1,2,2,0,train,x", "b,1,3,2,0,train,x", "c,1,1,1,0,train,x", "d,0,NA,1,0,train,x"]
    table = "\n".join(["name,hate,target,stance,humour,split,text", *rows])
    examples = load(tmp_path, table, layout="pridemm-text")
    assert [one.labels.get("hate") for one in examples] == [1, None, None, 0]


def test_only_imgflip_captions_that_name_no_group_are_presumed_harmless(tmp_path):
    memes = [{"post": f"/i/{n}", "boxes": ["when", box]} for n, box in enumerate(["cats", "jews"])]
    examples = load(tmp_path, json.dumps(memes), "memes/a.json", layout="imgflip")
    assert [(one.text, one.labels["hate"]) for one in examples] == [("when\ncats", 0)]


def test_the_included_templates_are_all_filled():
    examples = Datasets().read(Path("harmless_captions.txt"), "templates")
    assert len(examples) > 2000
    assert not [one.text for one in examples if "{" in one.text]


def test_a_missing_dataset_or_picture_is_named(tmp_path):
    with pytest.raises(InvalidDataset, match=r"There is no t\.csv in"):
        Datasets(tmp_path).read(Path("t.csv"))
    load(tmp_path, "text,hate\na,0\n")
    with pytest.raises(InvalidDataset, match=r"t\.csv:2 has no image"):
        Datasets(tmp_path).load_pictures(PictureSource(path="t.csv"))


@given(st.text(), st.sampled_from(list(FONTS)))
def test_a_caption_is_drawn_only_onto_a_picture_of_its_split(text, split):
    pictures = [Example("", name, image=Path(name, str(n))) for name in FONTS for n in range(5)]
    [placed] = draw_onto([Example("", split, text=text)], pictures)
    assert placed.image.parent.name == split


@pytest.mark.parametrize("styles", [FONTS, LAYOUTS])
def test_no_two_splits_share_a_font_or_a_layout(styles):
    every = [style for split in styles.values() for style in split]
    assert len(set(every)) == len(every)


@given(st.text(), st.sampled_from([0, 1]), st.randoms(note_method_calls=False))
def test_a_variation_never_turns_harmless_text_into_hate(text, hate, rng: random.Random):
    example = Example("", "train", {"hate": hate, "humor": 1}, text)
    assert Augmenter([example], rng).vary(example).hate in {hate, hate * CONDEMNED_HATE}


@pytest.mark.parametrize("path", sorted(RECIPES_DIR.glob("*.yaml")), ids=lambda path: path.stem)
def test_each_included_recipe_loads_by_name(path):
    assert load_recipe(path.stem) == load_recipe(str(path))


@pytest.mark.parametrize(
    ("recipe", "cause"),
    [
        ("sources:\n  - {path: a, wieght: 2}", 'Line 2: "wieght".*"weight"'),
        ("text_encoder: tuned\nsources: [{path: a}]", "Line 1: .* go together"),
        ("aspects: [humor]\nsources: [{path: a}]", "must include hate"),
    ],
)
def test_a_wrong_recipe_is_refused_with_its_line(tmp_path, recipe, cause):
    (tmp_path / "r.yaml").write_text(recipe)
    with pytest.raises(InvalidRecipe, match=cause):
        load_recipe(str(tmp_path / "r.yaml"))


def test_relabelling_changes_hate_alone(tmp_path):
    key = {text: Example("", "train", text=text).key for text in "abc"}
    (tmp_path / "new.csv").write_text(f"key,hate\n{key['a']},no\n{key['b']},\n")
    table = "text,hate,target\na,1,2\nb,1,2\nc,1,2\n"
    assert [one.labels for one in load(tmp_path, table, relabel="new.csv")] == [
        {"hate": 0, "target": 2},
        {"target": 2},
        {"hate": 1, "target": 2},
    ]


def test_a_key_that_a_spreadsheet_took_for_a_number_is_named(tmp_path):
    (tmp_path / "new.csv").write_text("key,hate\n1.2E+07,no\n")
    with pytest.raises(InvalidDataset, match=r"line 2: key is '1\.2E\+07'"):
        load(tmp_path, "text,hate\na,1\n", relabel="new.csv")
