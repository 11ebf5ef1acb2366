"""A community's policy: which images get which actions. docs/policy.md is the reference."""

from collections.abc import Iterable
from datetime import timedelta
from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from memewarden.config.documents import Mistake, parse_yaml
from memewarden.config.presets import preset_text
from memewarden.errors import InvalidPolicy
from memewarden.moderation.conditions import Conditions
from memewarden.moderation.vocabulary import (
    Duration,
    Id,
    Name,
    Section,
    Word,
    Words,
    fold,
    require_platform,
)

MAX_RULES = 100
# Of a policy that is uploaded or pasted.
MAX_POLICY_BYTES = 64 * 2**10
DEFAULT_TIMEOUT = timedelta(minutes=10)
LONGEST_TIMEOUT = timedelta(days=28)


class Action(StrEnum):
    """What a rule can ask for, in the order in which actions are listed."""

    FLAG = "flag"
    REMOVE = "remove"
    NOTIFY = "notify"
    TIMEOUT = "timeout"
    LOCK = "lock"
    FLAIR = "flair"


class Rule(Section):
    """The actions for images that meet some conditions."""

    name: Word[Name]
    when: Conditions
    do: Words[Action]
    timeout: Duration | None = None
    flair: Annotated[str, Field(min_length=1, max_length=64)] | None = None

    @model_validator(mode="after")
    def _can_be_done(self, info: ValidationInfo) -> Self:
        for index, action in enumerate(self.do):
            require_platform(action, info, "do", index)
        for action in (Action.TIMEOUT, Action.FLAIR):
            if getattr(self, action) is not None and action not in self.do:
                raise Mistake(f'"{action}" does nothing here. Add it to "do" as well.', action)
        if Action.FLAIR in self.do and not self.flair:
            raise Mistake('"flair" needs its text. Add a line such as flair: "In review".', "do")
        if self.timeout is not None and not timedelta() < self.timeout <= LONGEST_TIMEOUT:
            raise Mistake("a timeout lasts from 1m to 28d.", "timeout")
        return self


class Exemptions(Section):
    """The channels, roles and users whose posts are not scanned."""

    channels: Words[Id] = ()
    roles: Words[Id] = ()
    users: Words[Id] = ()

    @field_validator("*", mode="before")
    @classmethod
    def _blank_is_nobody(cls, ids: object) -> object:
        return () if ids is None else ids

    def covers(self, channels: Iterable[str], roles: Iterable[str], user: str) -> bool:
        """Whether a post is exempt, given its channel and that channel's parents."""
        return (
            any(channel.lower() in self.channels for channel in channels)
            or any(role.lower() in self.roles for role in roles)
            or user.lower() in self.users
        )


class Learning(Section):
    """What a community lends to learning, beside its rulings."""

    second_opinions_per_day: Annotated[int, Field(ge=0, le=100)] = 0
    share: bool = False


class Policy(Section):
    """A community's rules, of which the first that matches decides."""

    mode: Word[Literal["enforce", "shadow"]] = "enforce"
    exempt: Exemptions = Exemptions()
    max_removals_per_hour: Annotated[int, Field(ge=1, le=100_000)] = 20
    hate_reasons: tuple[Word[Name], ...] = ()
    learning: Learning = Learning()
    rules: tuple[Rule, ...]

    @field_validator("exempt", "learning", mode="before")
    @classmethod
    def _blank_is_the_default(cls, section: object) -> object:
        return section or {}

    @field_validator("hate_reasons", mode="before")
    @classmethod
    def _one_title_is_a_list(cls, titles: object) -> object:
        # A title can hold commas, so it is never split.
        return [titles] if isinstance(titles, str) else titles or ()

    @field_validator("rules", mode="before")
    @classmethod
    def _are_few(cls, rules: object) -> object:
        if isinstance(rules, list) and len(rules) > MAX_RULES:
            raise Mistake(f"a policy has at most {MAX_RULES} rules.", MAX_RULES)
        return rules

    @field_validator("rules")
    @classmethod
    def _each_can_match(cls, rules: tuple[Rule, ...]) -> tuple[Rule, ...]:
        for index, rule in enumerate(rules):
            for earlier in rules[:index]:
                if earlier.name == rule.name:
                    raise Mistake(f'two rules are named "{rule.name}". Rename one.', index)
                if earlier.when.covers(rule.when):
                    raise Mistake(
                        f'rule "{rule.name}" can never match, because "{earlier.name}" takes all'
                        f' its images first. Move it above "{earlier.name}", or delete it.',
                        index,
                    )
        return rules

    @property
    def actions(self) -> set[Action]:
        """Every action that some rule asks for."""
        return {action for rule in self.rules for action in rule.do}

    def means_hate(self, removal_reason: str) -> bool:
        """Whether a moderator who removes a post for this reason calls it hate."""
        return fold(removal_reason) in self.hate_reasons


def parse_policy(data: bytes, platform: str | None = None) -> Policy:
    """Read a policy file, or raise InvalidPolicy with the line and the likely fix.

    Given a platform, it also refuses what only another platform has.
    """
    return parse_yaml(data, Policy, InvalidPolicy, context=platform)


def preset(name: str) -> Policy:
    """Return a policy that ships with memewarden, or raise InvalidPolicy."""
    return parse_policy(preset_text(name))
