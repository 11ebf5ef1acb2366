"""What a check finds."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    """A fault's words say how to put it right. A note is no fault, but is worth knowing."""

    level: Literal["ok", "note", "FAULT"]
    part: str
    words: str


def ok(part: str, words: str) -> Finding:
    """Say that a part works."""
    return Finding("ok", part, words)


def note(part: str, words: str) -> Finding:
    """Say something that the operator may want to change."""
    return Finding("note", part, words)


def fault(part: str, words: object) -> Finding:
    """Say what is wrong, in a sentence or by an error's message."""
    return Finding("FAULT", part, " ".join(str(words).split()))
