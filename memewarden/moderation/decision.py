"""Apply a policy to what the model found."""

from collections.abc import Sequence
from datetime import timedelta

from pydantic import BaseModel, ConfigDict, field_validator

from memewarden.moderation.assessment import Assessment, NotScanned, Outcome
from memewarden.moderation.policy import DEFAULT_TIMEOUT, Action, Policy
from memewarden.moderation.post import Post

NOT_SCANNED_RULE = "not-scanned"
REPORTED_RULE = "reported"
REPOST_RULE = "repost"
SECOND_OPINION_RULE = "second-opinion"
# A likeness can differ in a "not" that is too small to see, so no preset removes it as a repost.
LIKELY_REPOST = 0.95

_GRAVEST_FIRST = (
    Action.REMOVE,
    Action.TIMEOUT,
    Action.LOCK,
    Action.FLAIR,
    Action.FLAG,
    Action.NOTIFY,
)


class Decision(BaseModel):
    """The actions for one image, and the name of the rule that chose them."""

    model_config = ConfigDict(frozen=True)

    actions: tuple[Action, ...] = ()
    rule: str | None = None
    timeout: timedelta | None = None
    flair: str | None = None

    @property
    def acts(self) -> bool:
        """Whether anything is to be done."""
        return bool(self.actions)

    @field_validator("actions")
    @classmethod
    def _a_sanction_leaves_a_card(cls, actions: tuple[Action, ...]) -> tuple[Action, ...]:
        wanted = (*actions, Action.FLAG) if set(actions) - {Action.NOTIFY} else actions
        return tuple(action for action in Action if action in wanted)


def decide(policy: Policy, outcome: Outcome, post: Post | None = None) -> Decision:
    """Return what the first matching rule asks for, whatever the policy's mode.

    A certain repost of what was ruled hate has a score of 1. One of what was cleared is allowed.
    """
    precedent = outcome.precedent if isinstance(outcome, Assessment) else None
    if precedent and isinstance(outcome, Assessment):
        if not precedent.hate:
            return Decision(rule=REPOST_RULE)
        hate = 1.0 if precedent.certain else max(outcome.hate, LIKELY_REPOST)
        outcome = outcome.model_copy(update={"hate": hate})
    for rule in policy.rules:
        if rule.when.match(outcome, post):
            timeout = (rule.timeout or DEFAULT_TIMEOUT) if Action.TIMEOUT in rule.do else None
            return Decision(actions=rule.do, rule=rule.name, timeout=timeout, flair=rule.flair)
    if isinstance(outcome, NotScanned):
        return Decision(actions=(Action.FLAG,), rule=NOT_SCANNED_RULE)
    return Decision(actions=(Action.FLAG,), rule=REPOST_RULE) if precedent else Decision()


def gravest(policy: Policy, outcomes: Sequence[Outcome], post: Post | None = None) -> int:
    """Return the index of the image that decides a post: gravest actions, then highest hate."""

    def gravity(index: int) -> tuple[list[bool], float]:
        outcome = outcomes[index]
        actions = decide(policy, outcome, post).actions
        hate = outcome.hate if isinstance(outcome, Assessment) else -1.0
        return [action in actions for action in _GRAVEST_FIRST], hate

    return max(range(len(outcomes)), key=gravity)
