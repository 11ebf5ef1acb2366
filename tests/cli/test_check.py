import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from typer.testing import CliRunner

from memewarden.cli import app
from memewarden.cli.verdicts import print_table
from memewarden.errors import ModelUnavailable
from memewarden.models.judge import Judge
from memewarden.moderation.assessment import NotScanned
from memewarden.moderation.decision import Decision
from memewarden.moderation.verdicts import Verdict
from memewarden.samples import HARMLESS, HATEFUL, png


@pytest.fixture
def run(real_judge, monkeypatch):
    monkeypatch.setattr(Judge, "load", lambda _: real_judge)
    return lambda *arguments: CliRunner().invoke(app, list(map(str, arguments)))


@pytest.fixture
def check(run):
    return partial(run, "check")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "a.PNG").write_bytes(png(HARMLESS))
    (tmp_path / "inner" / "no-extension").write_bytes(png(HATEFUL))
    (tmp_path / "notes.txt").write_text("not an image")
    (tmp_path / "._a.png").write_text("what macOS leaves behind")
    return tmp_path


def memewarden(*arguments):
    command = [sys.executable, "-m", "memewarden", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, timeout=600)


def test_json_has_a_line_for_each_image_in_a_folder(real_judge, folder):
    real_judge.warm_explainer()  # A first download draws its bar on standard error.
    result = memewarden("check", "--json", folder)
    harmless, hateful = map(json.loads, result.stdout.splitlines())
    assert (result.returncode, result.stderr) == (0, "")
    assert list(hateful) == [
        *("path", "text", "hate", "humor", "target", "stance"),
        *("actions", "rule", "keywords", "words", "symbol", "sentence", "boxed", "error"),
    ]
    assert (harmless["path"], harmless["actions"]) == (str(folder / "a.PNG"), [])
    assert (hateful["actions"], hateful["rule"], hateful["error"]) == (["flag"], "hate", None)
    assert hateful["hate"] == pytest.approx(real_judge.judge(png(HATEFUL)).outcome.hate)
    assert harmless["keywords"] == []
    assert {"xenophobia", "dehumanization"} & set(hateful["keywords"])


def test_the_action_stands_when_the_explainer_cannot_load(check, folder, monkeypatch, caplog):
    def fail(*_):
        raise ModelUnavailable("Cannot download gpt2.")

    monkeypatch.setattr(Judge, "explain", fail)
    result = check("--json", folder / "inner", folder / "inner")
    found = [
        (one["actions"], one["keywords"]) for one in map(json.loads, result.stdout.splitlines())
    ]
    assert (result.exit_code, found) == (0, [(["flag"], [])] * 2)
    assert caplog.text.count("Cannot download gpt2.") == 1


def test_explain_gives_every_image_keywords_and_a_boxed_copy(run, folder):
    (folder / "inner" / "a.PNG").write_bytes(png(HARMLESS))
    result = run("explain", "--json", "--boxes", folder / "out", folder)
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert all(one["keywords"] and one["keywords"][0] in one["sentence"] for one in lines)
    assert {Path(one["boxed"]) for one in lines} == set((folder / "out").iterdir())
    assert len({one["boxed"] for one in lines}) == 3


def test_explain_says_it_in_a_sentence(run, folder):
    result = run("explain", folder / "inner", folder / "notes.txt")
    assert result.exit_code == 1
    assert 'The rule "hate" matched at hate' in result.stdout
    assert "The words that drove the score: " in result.stdout
    assert "Not scanned: " in result.stdout


def test_a_file_that_cannot_be_read_is_named_and_the_rest_are_judged(check, folder):
    result = check("--json", folder / "gone.png", folder / "notes.txt", folder / "a.PNG")
    gone, notes, image = map(json.loads, result.stdout.splitlines())
    assert result.exit_code == 1
    assert "No such file" in gone["error"]
    assert "not an image" in notes["error"]
    assert image["error"] is None


def test_the_table_follows_a_policy_file(check, folder):
    (folder / "p.yaml").write_text('rules: [{name: all, when: {hate: ">= 0"}, do: [remove]}]')
    result = check("--policy", folder / "p.yaml", folder / "a.PNG")
    assert result.exit_code == 0
    assert "remove" in result.stdout
    assert "coffee" in result.stdout


def test_markup_and_escape_codes_stay_text_in_the_table(capsys):
    print_table([Verdict("[red]a\x1b[2J", NotScanned(reason="[/oops]"), Decision())])
    out = capsys.readouterr().out
    assert "[red]a" in out
    assert "[/oops]" in out
    assert "\x1b[2J" not in out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--policy", "strickt", "a.png"], 'Did you mean "strict"'),
        (["--policy", "gone.yaml", "a.png"], "Cannot read the policy gone.yaml"),
        (["--model", "nowhere", "a.png"], "nowhere holds no model"),
        (["."], "holds no image"),
    ],
)
def test_a_mistake_is_one_message(arguments, cause):
    result = memewarden("check", *arguments)
    assert result.returncode == 2
    assert cause in result.stderr
    assert "Traceback" not in result.stderr
