"""Change one key of a YAML file, and leave the rest as its author wrote it."""

import json
from collections.abc import Sequence

import yaml


def as_text(data: bytes) -> str:
    """Return a file that parse_yaml has accepted as text."""
    return data.decode(json.detect_encoding(data))


def with_value(data: bytes, key: str, value: object) -> bytes:
    """Return a valid file with a top-level key set, whether or not it had that key."""
    text = as_text(data)
    root = yaml.compose(text, Loader=yaml.BaseLoader)
    assert isinstance(root, yaml.MappingNode)
    entry = f"{key}: {json.dumps(value, ensure_ascii=False)}"
    for name, node in root.value:
        if name.value.lower() == key:
            return (text[: name.start_mark.index] + entry + text[_end(node) :]).encode()
    first = root.value[0][0].start_mark
    gap = ", " if root.flow_style else "\n" + " " * first.column
    return (text[: first.index] + entry + gap + text[first.index :]).encode()


def with_value_at(data: bytes, path: Sequence[str | int], value: object) -> bytes:
    """Return a valid file with one value replaced, which a path of keys and positions leads to."""
    text = as_text(data)
    node = yaml.compose(text, Loader=yaml.BaseLoader)
    assert node
    for step in path:
        if isinstance(step, int):
            node = node.value[step]
        else:
            node = next(below for key, below in node.value if key.value.lower() == step)
    # A folded scalar takes in the line break after it.
    start, end = node.start_mark.index, len(text[: _end(node)].rstrip())
    return (text[:start] + json.dumps(value, ensure_ascii=False) + text[end:]).encode()


def _end(node: yaml.Node) -> int:
    # The parser's own end of a block takes in the comments that follow it.
    if isinstance(node, yaml.CollectionNode) and not node.flow_style:
        last = node.value[-1]
        return _end(last[1] if isinstance(node, yaml.MappingNode) else last)
    return int(node.end_mark.index)
