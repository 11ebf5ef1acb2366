"""The `when` of a rule: tests of an image, and of the post that it came in."""

import re
import unicodedata
from functools import cached_property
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

Phrase = tuple[str, ...]


def _words_of(text: str) -> Phrase:
    """Return a text's words. A Chinese or Japanese character is a word."""
    letters = str(fold(text)).replace("'", "")
    apart = "".join(f" {c} " if unicodedata.east_asian_width(c) == "W" else c for c in letters)
    return tuple(re.findall(r"[^\W_]+", apart))


def _readable(phrase: str) -> str:
    if "*" in phrase:
        raise ValueError(f'"{phrase}" has a *, but only whole words match. List each form.')
    if not _words_of(phrase):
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
            and (not self.words or all(map(self._is_said, other._phrases or [()])))
            and (not self.channel or set(self.channel) >= set(other.channel or [""]))
            and _age_covers(self.account_age, other.account_age)
            and _age_covers(self.member_age, other.member_age)
        )

    @cached_property
    def _phrases(self) -> set[Phrase]:
        return set(map(_words_of, self.words or ()))

    @cached_property
    def _lengths(self) -> set[int]:
        return set(map(len, self._phrases))

    def _is_said(self, words: Phrase) -> bool:
        """Look each run of words up, so that a long list costs no more than a short one."""
        runs = (words[at : at + n] for n in self._lengths for at in range(len(words) - n + 1))
        return not self._phrases.isdisjoint(runs)

    def _match_image(self, outcome: Outcome) -> bool:
        if isinstance(outcome, NotScanned):
            return not self.scanned
        return (
            self.scanned
            and (not self.hate or self.hate.holds(outcome.hate))
            and (not self.humor or self.humor.holds(outcome.humor))
            and outcome.likeliest_target in (self.target or TARGETS)
            and outcome.likeliest_stance in (self.stance or STANCES)
            and (not self.words or self._is_said(_words_of(outcome.text)))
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
