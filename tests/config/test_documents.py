import contextlib
import json
import re
from typing import Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from memewarden.config import documents
from memewarden.config.documents import MAX_DOCUMENT_BYTES, parse_yaml
from memewarden.errors import InvalidRecipe


class Source(BaseModel, extra="forbid"):
    path: str
    split: Literal["train", "test"] = "train"


class Recipe(BaseModel, extra="forbid"):
    rate: float = Field(0.1, gt=0)
    limit: int | None = 1
    sources: list[Source] = []
    named: dict[str, Source | None] = {}


def parse(data):
    return parse_yaml(data, Recipe, InvalidRecipe)


def test_values_are_read_as_typed():
    recipe = parse(b"rate: 1e-4\nlimit: null\nsources: [{path: No}, {path: 2024-01-02}]")
    assert (recipe.rate, recipe.limit) == (0.0001, None)
    assert [source.path for source in recipe.sources] == ["No", "2024-01-02"]


def test_an_emoji_is_read_as_json_writes_it():
    assert parse(json.dumps({"sources": [{"path": "🐀"}]}).encode()).sources[0].path == "🐀"


def test_reading_stops_at_the_value_that_is_one_too_many(monkeypatch):
    monkeypatch.setattr(documents, "MAX_VALUES", 5)
    with pytest.raises(InvalidRecipe, match="up to 5 values"):
        parse(b"sources: [a, a, a, a, a, a, 'never closed")


def test_an_alias_repeats_a_value():
    recipe = parse(b"sources: [&a {path: x}]\nnamed: {b: *a}")
    assert recipe.named["b"] == recipe.sources[0]


@pytest.mark.parametrize(
    ("data", "line", "fix"),
    [
        (b"limit: 2\nRate: 1", 2, 'Did you mean "rate"?'),
        (b"sources:\n- path: a\n- pth: b", 3, 'Did you mean "path"?'),
        (b"named:\n  a:\n    path: a\n    spilt: test", 4, 'Did you mean "split"?'),
        (b"sources:\n- path: a\n  split: Test", 3, 'Did you mean "test"?'),
        (b"zzz: 1", 1, "rate, limit, sources, named"),
        (b"sources:\n- split: test", 2, '"path" is missing'),
        (b"sources:\n  path: a", 1, "needs a list"),
        (b"\r\n\r\nrate: 0\r\n", 3, "greater than 0"),
        (b"rate: #1", 1, "no value"),
        (b"rate:1", 1, "space after each colon"),
        (b"rate: 1\nlimit: 1\nrate: 2", 3, "given twice"),
        (b"sources:\n\t- path: a", 2, "Use spaces"),
        (b"sources:\n- path: a\n   split: test", 3, "indentation"),
        (b"rate: '1\nlimit: 2\n", 1, "quote is not closed"),
        (b"sources: [{path: a}\nlimit: 2\n", 1, "bracket is not closed"),
        (b"rate: 1\n---\nlimit: 2", 2, "second document"),
        (b"```yaml\nrate: 1\n```", 1, "Delete this line"),
        (b"rate: 1\n# caf\xe9 \n", 2, "UTF-8"),
        ("rate:\xa01\nlimit: 2".encode(), 1, "no-break spaces"),
        (b"rate: != 1", 1, "needs quotes"),
        (b"rate: !!python/name:math.pi", 1, "needs quotes"),
        (b"sources: &a [*a]", 1, "aliases"),
    ],
)
def test_a_wrong_file_is_refused_with_its_line_and_the_fix(data, line, fix):
    with pytest.raises(InvalidRecipe, match=f"^Line {line}: .*{re.escape(fix)}.*$"):
        parse(data)


def test_several_mistakes_are_reported_in_order():
    with pytest.raises(InvalidRecipe, match=r"^Line 1: .*\nLine 2: .*$"):
        parse(b"limt: 1\nrate: fast")


def alias_bomb():
    levels = [f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]" for n in range(12)]
    return "\n".join(["a0: &a0 x", *levels]).encode()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"# only a comment", "empty"),
        (b"#" * (MAX_DOCUMENT_BYTES + 1), "larger than"),
        (b"- " * 5000, "nested too deeply"),
        (alias_bomb(), "aliases"),
        (b"sources: [" + b"a," * 2000 + b"]", "2,000 mistakes"),
        (b'"\\ud83d": 1', "wrong . escape"),
    ],
    ids=["empty", "comment", "large", "deep", "bomb", "all wrong", "half an emoji"],
)
def test_a_file_of_the_wrong_size_is_refused(data, cause):
    with pytest.raises(InvalidRecipe, match=cause):
        parse(data)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.binary(max_size=30) | st.text("rate:-[]{}&*!?|>'\"\\%,# \n1U", max_size=30).map(str.encode)
)
def test_any_bytes_give_a_model_or_a_refusal(data):
    with contextlib.suppress(InvalidRecipe):
        parse(data)
