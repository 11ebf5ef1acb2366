"""Read a YAML file that a person wrote, or say which line is wrong and how to fix it."""

import difflib
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from memewarden.errors import MemewardenError

M = TypeVar("M", bound=BaseModel)
Location = tuple[str | int, ...]

MAX_DOCUMENT_BYTES = 256 * 2**10
MAX_VALUES = 50_000
MAX_DEPTH = 20
MAX_REPORTED = 5
MAX_EXAMINED = 1000

# YAML's own rules would read the name "no" as false and the id 0123 as 83.
_CONSTANTS = {"": None, "~": None, "null": None, "true": True, "false": False}
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,30})(\.[0-9]+)?")
_NO_BREAK = re.compile(r"[ -]*(\w+:)?\xa0")
_NEEDS_QUOTES = re.compile(r"(?P<key>\w+): +(?P<value>(>=? *[\d.]|[@%`])[^,}#]*)")


class Mistake(ValueError):
    """Raised by a validator to blame a value below the one that it checks."""

    def __init__(self, message: str, *below: str | int) -> None:
        super().__init__(message)
        self.below = below


def parse_yaml(
    data: bytes, model: type[M], error: type[MemewardenError], *, context: object = None
) -> M:
    """Return the file as a `model`, or raise `error` with each wrong line and its likely fix."""
    if len(data) > MAX_DOCUMENT_BYTES:
        raise error(f"The file is larger than {MAX_DOCUMENT_BYTES // 2**10} KB. Is it YAML?")
    try:
        root = yaml.compose(data, Loader=_Loader)
        if root is None:
            raise error(f"The file is empty. Its keys can be {', '.join(model.model_fields)}.")
        values = _values(root, iter(range(MAX_VALUES)))
    except yaml.reader.ReaderError as problem:
        line = data.count(b"\n", 0, problem.position) + 1
        raise error(f"Line {line}: this is not plain text. Save the file as UTF-8.") from None
    except yaml.MarkedYAMLError as problem:
        raise error(_explain_syntax(problem)) from None
    except (RecursionError, ValueError, OverflowError):  # PyYAML lets these through.
        raise error("The file is nested too deeply, or has a wrong \\ escape.") from None
    try:
        return model.model_validate(values, context=context)
    except ValidationError as problem:
        if (mistakes := problem.error_count()) > MAX_EXAMINED:
            raise error(f"The file has {mistakes:,} mistakes. Is it the right one?") from None
        raise error(_explain_values(problem.errors(), root, model)) from None


def suggest(word: object, choices: Sequence[str]) -> str:
    """Return a sentence that offers the nearest choice, or all of them."""
    folded = {choice.casefold(): choice for choice in choices}
    if nearest := difflib.get_close_matches(str(word).casefold(), folded, n=1):
        return f'Did you mean "{folded[nearest[0]]}"?'
    return f"Use one of: {', '.join(choices)}."


class _Refused(yaml.MarkedYAMLError):
    """Valid YAML that a settings file has no use for."""

    def __init__(self, node: yaml.Node, problem: str) -> None:
        super().__init__(problem=problem, problem_mark=node.start_mark)


class _Loader(yaml.BaseLoader):
    """Stops at too many values, each of which takes nearly a kilobyte to hold."""

    composed = 0

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        node = super().compose_node(parent, index)
        self.composed += 1
        if self.composed > MAX_VALUES:
            raise _Refused(node, f"this is too large. A file holds up to {MAX_VALUES:,} values.")
        if isinstance(node, yaml.ScalarNode):
            # JSON writes an emoji as two escapes, which PyYAML leaves apart.
            node.value = node.value.encode("utf-16", "surrogatepass").decode("utf-16")
        return node


def _values(node: yaml.Node, budget: Iterator[int], depth: int = 0) -> Any:
    """Return a node as plain values, spending `budget` so that aliases cannot blow it up."""
    if next(budget, None) is None or depth > MAX_DEPTH:
        raise _Refused(node, "this is too large or too deeply nested. Write it without aliases.")
    if not node.tag.startswith("tag:yaml.org,2002:") or "python" in node.tag:
        raise _Refused(node, 'a value that starts with "!" needs quotes.')
    if isinstance(node, yaml.SequenceNode):
        return [_values(item, budget, depth + 1) for item in node.value]
    if isinstance(node, yaml.MappingNode):
        mapping = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _Refused(key, "a key must be a word. Check the brackets.")
            if key.value in mapping:
                raise _Refused(
                    key, f'"{key.value}" is given twice. Keep one, or start a new item with "- ".'
                )
            mapping[key.value] = _values(value, budget, depth + 1)
        return mapping
    if isinstance(node, yaml.ScalarNode) and node.style:
        return node.value
    if _NUMBER.fullmatch(node.value):
        return json.loads(node.value)
    return _CONSTANTS.get(node.value.lower(), node.value)


def _explain_syntax(problem: yaml.MarkedYAMLError) -> str:
    """Put the YAML parser's complaint in words that say what to change."""
    mark, context = problem.problem_mark, problem.context or ""
    assert mark is not None
    if isinstance(problem, _Refused):
        return f"Line {mark.line + 1}: {problem.problem}"
    lines = (mark.buffer or "").splitlines()
    # An unclosed quote or bracket is only noticed further down.
    opened = problem.context_mark if re.search("quoted|flow|simple key", context) else None
    number = (opened or mark).line
    text = lines[number].rstrip("\0") if number < len(lines) else ""
    if "\\t" in (problem.problem or ""):
        number, fix = mark.line, "YAML does not allow tabs. Use spaces."
    elif pasted := [n for n, line in enumerate(lines[: number + 1]) if _NO_BREAK.match(line)]:
        number = pasted[0]
        fix = "this line has no-break spaces, as pasted text often does. Type its spaces again."
    elif bare := _NEEDS_QUOTES.search(text):
        fix = f'this value needs quotes. Write {bare["key"]}: "{bare["value"].strip()}"'
    elif text.startswith("```"):
        fix = "``` is not part of YAML. Delete this line."
    elif "quoted" in context:
        fix = "a quote is not closed, or holds a backslash. Close it, or use 'single quotes'."
    elif "flow" in context:
        fix = "a bracket is not closed, or a comma or quote is missing."
    elif "single document" in context:
        fix = '"---" starts a second document. Delete this line.'
    else:
        fix = (
            f"{problem.problem}. Check the indentation and the quotes here and on the line above,"
            ' and that each key ends with ": ".'
        )
    return f"Line {number + 1}: {fix}"


def _explain_values(errors: list[ErrorDetails], root: yaml.Node, model: type[BaseModel]) -> str:
    """Return a line for each of the first few wrong values."""
    # A misspelt key is also a missing one, and a list of wrong items is also too short.
    causes = [each for each in errors if each["type"] not in ("missing", "too_short")]
    found = []
    for each in causes or errors:
        below = getattr(each.get("ctx", {}).get("error"), "below", ())
        found.append((_line(root, (*each["loc"], *below)), _describe(each, model)))
    first = sorted(set(found))[:MAX_REPORTED]
    return "\n".join(f"Line {line}: {message}" for line, message in first)


def _describe(error: ErrorDetails, model: type[BaseModel]) -> str:
    """Say what is wrong with one value and what to write in its place."""
    location, given, context = error["loc"], error["input"], error.get("ctx", {})
    key = next((f'"{part}"' for part in reversed(location) if isinstance(part, str)), "the file")
    match error["type"]:
        case "extra_forbidden":
            return f"{key} is not a key here. {suggest(location[-1], _keys(model, location[:-1]))}"
        case "missing":
            return f"{key} is missing. Add it."
        case "value_error":
            return str(context["error"])
        case _ if given is None:
            return f"{key} has no value. Give it one: [] for an empty list, quotes around a #."
        case "literal_error" | "enum":
            choices = re.split(", | or ", context["expected"].replace("'", ""))
            return f'{key} cannot be "{given!s:.60}". {suggest(given, choices)}'
        case "model_type" | "dict_type":
            return f'{key} needs "key: value" pairs, with a space after each colon.'
        case "list_type" | "tuple_type":
            return f'{key} needs a list. Start each item with "- ".'
        case _:
            return f'{key} cannot be "{given!s:.60}". {error["msg"]}.'


def _line(node: yaml.Node, location: Location) -> int:
    """Return the line of the value at `location`, or of the nearest one above it."""
    line = node.start_mark.line
    for part in location:
        if isinstance(node, yaml.MappingNode):
            exact = [pair for pair in node.value if pair[0].value == part]
            # A model may have folded the case of its keys.
            folded = [pair for pair in node.value if pair[0].value.lower() == part]
            if pairs := exact or folded:
                key, node = pairs[0]
                line = key.start_mark.line
        elif isinstance(node, yaml.SequenceNode) and part in range(len(node.value)):
            node = node.value[part]
            line = node.start_mark.line
    return line + 1


def _keys(model: type[BaseModel], location: Location) -> list[str]:
    """Return the keys that the mapping at `location` may have."""
    models = [model]
    for part in location:
        fields = [each.model_fields[str(part)] for each in models if part in each.model_fields]
        if fields:
            models = [inner for field in fields for inner in _models_in(field.annotation)]
    return list(dict.fromkeys(key for each in models for key in each.model_fields))


def _models_in(annotation: object) -> list[type[BaseModel]]:
    """Return the models that an annotation such as `list[Rule] | None` names."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for argument in get_args(annotation) for model in _models_in(argument)]
