"""The `when` of a rule: tests of an image, and of the post that it came in."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from memewarden.config.documents import Mistake
from memewarden.moderation.assessment import STANCES, TARGETS, NotScanned, Outcome, Stance, Target
from memewarden.moderation.post import Post
from memewarden.moderation.vocabulary import Age, Id, Name, Score, Section, Words, fold

_OF_THE_IMAGE = ("hate", "humor", "target", "stance", "words")


def _spaced(text: str) -> str:
    """Return a text's words, each between spaces. A Chinese or Japanese character is a word."""
    letters = str(fold(text)).replace("'", "")
    apart = "".join(f" {c} " if unicodedata.east_asian_width(c) == "W" else c for c in letters)
    return " ".join(["", *re.findall(r"[^\W_]+", apart), ""])


def _says(text: str, phrases: Iterable[str]) -> bool:
    spaced = _spaced(text)
    return any(_spaced(phrase) in spaced for phrase in phrases)


def _readable(phrase: str) -> str:
    if "*" in phrase:
        raise ValueError(f'"{phrase}" has a *, but only whole words match. List each form.')
    if not _spaced(phrase).strip():
        raise ValueError(f'"{phrase}" can never match: only letters and digits are compared.')
    return phrase


class Conditions(Section):
    """What must all be true for a rule to match."""

    hate: Score | None = None
    humor: Score | None = None
    target: Words[Target] | None = None
    stance: Words[Stance] | None = None
    words: Words[Annotated[Name, AfterValidator(_readable)]] | None = None
    scanned: bool = True
    channel: Words[Id] | None = None
    account_age: Age | None = None
    member_age: Age | None = None

    @model_validator(mode="after")
    def _can_match(self) -> Self:
        given = sorted(self.model_fields_set)
        if not given:
            raise ValueError('"when" has no conditions. Add one, such as hate: ">= 0.6".')
        for key in given:
            if getattr(self, key) in (None, ()):
                raise Mistake(f'"{key}" is empty. Give it a value, or delete it.', key)
            if not self.scanned and key in _OF_THE_IMAGE:
                raise Mistake(
                    f'this can never match: an image that was not scanned has no "{key}".'
                    ' Put "scanned: false" in a rule of its own.',
                    key,
                )
        return self

    @model_serializer(mode="wrap")
    def _as_written(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: value for key, value in dump(self).items() if key in self.model_fields_set}

    def match(self, outcome: Outcome, post: Post | None = None) -> bool:
        """Whether every condition is met. With no post, a condition on the post is not."""
        return self._match_post(post) and self._match_image(outcome)

    def covers(self, other: Self) -> bool:
        """Whether every image that meets `other` meets these conditions too."""
        return (
            self.scanned == other.scanned
            and (not self.hate or self.hate.covers(other.hate))
            and (not self.humor or self.humor.covers(other.humor))
            and set(self.target or TARGETS) >= set(other.target or TARGETS)
            and set(self.stance or STANCES) >= set(other.stance or STANCES)
            and (not self.words or all(_says(each, self.words) for each in other.words or [""]))
            and (not self.channel or set(self.channel) >= set(other.channel or [""]))
            and _age_covers(self.account_age, other.account_age)
            and _age_covers(self.member_age, other.member_age)
        )

    def _match_image(self, outcome: Outcome) -> bool:
        if isinstance(outcome, NotScanned):
            return not self.scanned
        return (
            self.scanned
            and (not self.hate or self.hate.holds(outcome.hate))
            and (not self.humor or self.humor.holds(outcome.humor))
            and outcome.likeliest_target in (self.target or TARGETS)
            and outcome.likeliest_stance in (self.stance or STANCES)
            and (not self.words or _says(outcome.text, self.words))
        )

    def _match_post(self, post: Post | None) -> bool:
        if post is None:
            return not (self.channel or self.account_age or self.member_age)
        return (
            (not self.channel or any(each.lower() in self.channel for each in post.channels))
            and (not self.account_age or self.account_age.fits(post.account_age))
            and (not self.member_age or self.member_age.fits(post.member_age))
        )


def _age_covers(test: Age | None, other: Age | None) -> bool:
    # An unknown age passes no test, so only another test can be covered.
    return not test or bool(other and test.covers(other))
