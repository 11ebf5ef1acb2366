"""The values that a policy is written in, read as people type them."""

import operator
import re
import unicodedata
from datetime import timedelta
from decimal import Decimal
from typing import Annotated, ClassVar, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationInfo,
    model_serializer,
    model_validator,
)

from memewarden.config.documents import Mistake

_OPERATORS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}
_SCORE = re.compile(r"(>=|>|<=|<|)\s*(-?[0-9]*[.,]?[0-9]+(?:e-[0-9]{1,3})?)\s*(%?)")
_AGE = re.compile(r"(>=|>|<=|<)\s*(.*)")
_DURATION = re.compile(r"([0-9]{1,7}) *(m|min|minute|h|hr|hour|d|day|w|week)(?:(?<=[a-z]{2})s)?")
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
# What phones and word processors type in place of quotes and signs.
_TYPOGRAPHY = str.maketrans({"≥": ">=", "≤": "<="} | dict.fromkeys("\u2018\u2019“”„", ""))
# What Discord puts around an id that is picked from its menus, and Reddit before a user's name.
_AROUND_AN_ID = re.compile(r"^(<(#|@[&!]?)|/?u/)|(?<=[0-9])>$")
# The keys and actions that only one platform has.
_ONLY_ON = {"timeout": "discord", "member_age": "discord", "account_age": "discord"}
_ONLY_ON |= {"lock": "reddit", "flair": "reddit", "hate_reasons": "reddit"}


def fold(value: object) -> object:
    """Fold away the differences between two ways of typing one word."""
    if not isinstance(value, str):
        return value
    return unicodedata.normalize("NFKC", value).translate(_TYPOGRAPHY).strip().lower()


def _items(value: object) -> object:
    """Read `a` and `a, b` as lists."""
    if isinstance(value, str):
        return value.split(",")
    return [value] if isinstance(value, int | float) else value


def _duration(written: object) -> timedelta:
    parts = _DURATION.fullmatch(str(fold(written)))
    if not parts:
        raise ValueError(
            f'"{written!s:.60}" is not a length of time. Write one such as 10m, 12h, 7d or 2w.'
        )
    return timedelta(**{_UNITS[parts[2][0]]: int(parts[1])})


def spell(duration: timedelta) -> str:
    """Return a length of time in the largest unit that divides it, such as "36 hours"."""
    unit = next(u for u in ("days", "hours", "minutes") if not duration % timedelta(**{u: 1}))
    count = duration // timedelta(**{unit: 1})
    return f"{count} {unit.removesuffix('s') if count == 1 else unit}"


T = TypeVar("T")
Word = Annotated[T, BeforeValidator(fold)]
Words = Annotated[
    tuple[Word[T], ...],
    BeforeValidator(_items),
    AfterValidator(lambda words: tuple(dict.fromkeys(words))),
]
Name = Annotated[str, Field(min_length=1, max_length=80)]
Id = Annotated[Name, AfterValidator(lambda name: _AROUND_AN_ID.sub("", name))]
Duration = Annotated[timedelta, BeforeValidator(_duration), PlainSerializer(spell)]


def require_platform(name: str, info: ValidationInfo, *below: str | int) -> None:
    """Refuse a key or an action that the platform named in the context does not have."""
    home = _ONLY_ON.get(name, info.context)
    if info.context in _ONLY_ON.values() and home != info.context:
        raise Mistake(f'"{name}" works only on {str(home).title()}. Delete it.', *below)


class Section(BaseModel):
    """A part of a policy, whose keys may be in any letter case."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _fold_keys(cls, data: object, info: ValidationInfo) -> object:
        if not isinstance(data, dict):
            return data
        folded = {}
        for key, value in data.items():
            if key.lower() in folded:
                raise Mistake(f'"{key}" is given twice. Keep one.', key)
            if value:
                require_platform(key.lower(), info, key)
            folded[key.lower()] = value
        return folded


class Comparison(BaseModel):
    """A test of a quantity that runs from 0 to TOP."""

    model_config = ConfigDict(frozen=True)

    TOP: ClassVar[float]

    sign: str
    threshold: float

    def holds(self, quantity: float) -> bool:
        """Whether the quantity passes this test."""
        return _OPERATORS[self.sign](quantity, self.threshold)

    def covers(self, other: "Comparison | None") -> bool:
        """Whether every quantity that passes `other` passes this test too."""
        edge = other.threshold if other else 0.0
        # Neither result changes between two neighbouring thresholds.
        samples = (0.0, self.TOP, self.threshold, edge, (self.threshold + edge) / 2)
        return all(self.holds(each) for each in samples if not other or other.holds(each))


class Score(Comparison):
    """A test of one probability, written as ">= 0.6" or "< 85%"."""

    TOP = 1.0

    @model_validator(mode="before")
    @classmethod
    def _parse(cls, written: object) -> dict[str, object]:
        parts = _SCORE.fullmatch(str(fold(written)))
        if not parts:
            raise ValueError(
                f'"{written!s:.60}" is not a comparison. Write one such as ">= 0.6" or "< 85%".'
            )
        sign, number = parts[1] or ">=", Decimal(parts[2].replace(",", "."))
        threshold = float(number / 100 if parts[3] else number)
        if not 0 <= threshold <= 1:
            fix = f' Did you mean "{sign} {number}%"?' if 1 < number <= 100 else ""
            raise ValueError(f'"{written}" is out of range: scores run from 0 to 1.{fix}')
        if (sign, threshold) in ((">", 1), ("<", 0)):
            raise ValueError(f'"{written}" can never match: scores run from 0 to 1.')
        return {"sign": sign, "threshold": threshold}

    @model_serializer
    def __str__(self) -> str:
        return f"{self.sign} {self.threshold}"


class Age(Comparison):
    """A test of an age in seconds, written as "< 7d"."""

    TOP = float("inf")

    @model_validator(mode="before")
    @classmethod
    def _parse(cls, written: object) -> dict[str, object]:
        parts = _AGE.fullmatch(str(fold(written)))
        if not parts:
            raise ValueError(
                f'"{written!s:.60}" is not a comparison. Write one such as "< 7d" or ">= 12h".'
            )
        threshold = _duration(parts[2]).total_seconds()
        if not threshold and parts[1].startswith("<"):
            raise ValueError(f'"{written}" can never match: every age is above 0.')
        return {"sign": parts[1], "threshold": threshold}

    @model_serializer
    def __str__(self) -> str:
        return f"{self.sign} {spell(timedelta(seconds=self.threshold))}"

    def fits(self, age: timedelta | None) -> bool:
        """Whether an age is known, and passes this test."""
        return age is not None and self.holds(max(age.total_seconds(), 0))
