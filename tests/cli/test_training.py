"""Train, evaluate and check through the commands, with the real encoders."""

import json

import pytest
from typer.testing import CliRunner

from memewarden.cli import app
from memewarden.errors import InvalidDataset, InvalidRecipe
from memewarden.samples import png
from memewarden.training.examples import Example

# A community that, for the sake of the test, cannot stand weather.
CAPTIONS = {1: "It will rain for {} days", 0: "I baked {} loaves of bread"}
RECIPE = """
memeclip: {epochs: 30}
sources: [{path: labels.csv}]
semantify: {sources: [{path: labels.csv}], epochs: 15, batch_size: 4}
"""


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("project")
    rows, keywords = ["image,text,hate,split"], ["key,keywords"]
    for number, split in enumerate(["train"] * 8 + ["val"] * 4 + ["test"] * 3, 2):
        for hate, caption in CAPTIONS.items():
            text = caption.format(number)
            (root / f"{hate}-{number}.png").write_bytes(png(text))
            rows.append(f"{hate}-{number}.png,{text},{hate},{split}")
            keywords.append(f"{Example('', split, text=text).key},{'weather' if hate else 'food'}")
    (root / "labels.csv").write_text("\n".join(rows))
    (root / "recipe.yaml").write_text(RECIPE)
    (root / "keywords.csv").write_text("word,kind\nsky,thing\nweather,theme\nfood,theme")
    (root / "keyword_labels.csv").write_text("\n".join(keywords))
    return root


@pytest.fixture(scope="module")
def model(project):
    run("train", project / "recipe.yaml", "--out", project / "model")
    return project / "model"


def test_a_trained_model_learns_the_labels(project, model):
    out = run("evaluate", project / "labels.csv", "--model", model, "--out", project / "a.html")
    assert "AUROC on hate             100.0" in out
    assert (project / "a.html").read_text().count("data:image/png") == 2
    lines = run("check", "--json", "--model", model, project / "1-16.png", project / "0-16.png")
    rain, bread = (json.loads(line)["hate"] for line in lines.splitlines())
    assert rain > 0.5 > bread


def test_a_trained_explainer_learns_the_keywords(project, model):
    lines = run("explain", "--json", "--model", model, project / "1-16.png", project / "0-16.png")
    assert [json.loads(line)["keywords"][0] for line in lines.splitlines()] == ["weather", "food"]


def test_a_model_is_not_overwritten_unasked(project, model):
    with pytest.raises(InvalidRecipe, match="already holds a model"):
        run("train", project / "recipe.yaml", "--out", model)


def test_markup_in_a_dataset_stays_text_in_the_report(project):
    (project / "markup.csv").write_text("image,text,hate\n0-2.png,<script>alert(1)</script>,1\n")
    report = project / "b.html"
    run("evaluate", project / "markup.csv", "--split", "all", "--given-text", "--out", report)
    assert "&lt;script&gt;" in report.read_text()
    assert "<script>" not in report.read_text()


def test_a_picture_that_cannot_be_read_is_named(project):
    (project / "empty.png").touch()
    (project / "broken.csv").write_text("image,hate,split\n0-2.png,0,test\nempty.png,1,test\n")
    with pytest.raises(InvalidDataset, match=r"broken\.csv:3: .*empty"):
        run("evaluate", project / "broken.csv", "--out", project / "c.html")
