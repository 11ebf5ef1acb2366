"""One labelled example, whichever dataset it came from."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from memewarden.moderation.assessment import CLASSES

Split = Literal["train", "val", "test"]

SPLITS: dict[str, Split] = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}
UNLABELLED = {"", "na", "n/a", "nan", "none", "null"}
SYNONYMS = {"false": "no", "true": "yes", "organisation": "organization"}


@dataclass(frozen=True)
class Example:
    """A text, a picture or both, with the class number of each aspect that is labelled."""

    origin: str
    split: Split
    labels: Mapping[str, int] = field(default_factory=dict)
    text: str | None = None
    image: Path | None = None
    group: str = ""
    weight: float = 1
    # Whether the text is to be drawn onto the picture, which then says nothing of the labels.
    drawn: bool = False
    # Whether the model is to get what OCR reads, even though the text is known.
    ocr: bool = False

    @property
    def key(self) -> str:
        """Names the text in a table of labels that does not hold the text itself."""
        return hashlib.sha256((self.text or "").encode()).hexdigest()[:10]


def parse_labels(values: Mapping[str, object]) -> dict[str, int]:
    """Read each aspect's class from its name or number, or raise ValueError."""
    labels = {}
    for aspect, classes in CLASSES.items():
        word = str(values.get(aspect, "")).strip().lower().removesuffix(".0")
        word = SYNONYMS.get(word, word)
        if word in classes:
            labels[aspect] = classes.index(word)
        elif word.isdecimal() and int(word) < len(classes):
            labels[aspect] = int(word)
        elif word not in UNLABELLED:
            raise ValueError(
                f"{aspect} is {values[aspect]!r}; "
                f"write one of {', '.join(classes)}, or 0 to {len(classes) - 1}"
            )
    return labels


def parse_key(word: str) -> str:
    """Read an example's key, or raise ValueError. Spreadsheets take some keys for numbers."""
    if not re.fullmatch("[0-9a-f]{10}", word.lower()):
        raise ValueError(f"key is {word!r}; write ten hexadecimal digits, in a column of text")
    return word.lower()


def parse_split(word: str, content: bytes) -> Split:
    """Read a split's name, or with none choose it from the content: 80% train, 10% each other."""
    if not word.strip():
        bucket = stable_hash(content) % 10
        return "test" if bucket == 0 else "val" if bucket == 1 else "train"
    if (split := SPLITS.get(word.strip().lower())) is None:
        raise ValueError(f"split is {word!r}; write train, val or test")
    return split


def some_of(examples: Iterable[Example], limit: int | None) -> list[Example]:
    """Up to `limit` examples, in an order that is as good as random and the same in every run."""
    return sorted(examples, key=lambda example: stable_hash(example.origin.encode()))[:limit]


def stable_hash(content: bytes) -> int:
    """A number that depends on the content alone, on every machine and in every run."""
    return int.from_bytes(hashlib.sha256(content).digest()[:8])
