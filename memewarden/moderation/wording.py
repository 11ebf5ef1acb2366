"""What moderators are told of a case, alike on a card and in the console."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum

from memewarden.moderation.assessment import Assessment, NotScanned
from memewarden.moderation.case import Case, FollowUp, StepState, Task
from memewarden.moderation.decision import SECOND_OPINION_RULE
from memewarden.moderation.policy import Action
from memewarden.moderation.review import ERASED, OPERATOR, Appeal, Resolution
from memewarden.moderation.vocabulary import spell

# Each task's subject, and what is done to it.
DEEDS: dict[Task, tuple[str, str]] = {
    Action.REMOVE: ("The post", "removed"),
    Action.TIMEOUT: ("The author", "timed out for {length}"),
    Action.NOTIFY: ("The author", "notified"),
    FollowUp.RELEASE: ("The timeout", "lifted"),
    FollowUp.ACQUIT: ("The author", "told that the action was withdrawn"),
    FollowUp.UPHOLD: ("The author", "told that the appeal was denied"),
}
ON_REDDIT: dict[Task, tuple[str, str]] = {
    Action.LOCK: ("The post", "locked"),
    Action.FLAIR: ("The post", "flaired"),
    FollowUp.ACQUIT: ("The post", "restored"),
}
REPORTS = {
    StepState.PENDING: "{subject} is being {done}.",
    StepState.DONE: "{subject} was {done}.",
    StepState.SKIPPED: "{subject} was not {done}{because}.",
    StepState.FAILED: "**{subject} could not be {done}**{because}.",
}
RULINGS = {
    Resolution.CONFIRMED: "Confirmed as hate",
    Resolution.CLEARED: "Marked as not hate",
    Resolution.DISMISSED: "Closed",
}
APPEALS = {Appeal.OPEN: "Appeal", Appeal.WON: "Appeal, accepted", Appeal.LOST: "Appeal, denied"}
STAND_INS = {ERASED: "someone whose data was erased", OPERATOR: "the operator"}


class Heading(StrEnum):
    """Where a case stands, the most pressing first."""

    APPEALED = "Appealed"
    CLEARED = "Not hate"
    FAILED = "Removal failed"
    REMOVED = "Post removed"
    ASKED = "Second opinion, please"
    SHADOW = "Shadow mode: nothing was touched"
    NOT_SCANNED = "Image not scanned"
    FLAGGED = "Image flagged"


@dataclass(frozen=True)
class Controls:
    """What a moderator can do about a case. The first two are labels, or "" if not on offer."""

    confirm: str
    clear: str
    undo: bool
    purge: bool
    correct: bool


def controls(case: Case) -> Controls:
    """Return the controls of a case as it now stands."""
    review, image = case.review, case.deciding_image
    confirm = clear = ""
    if review.appeal == Appeal.OPEN:
        confirm, clear = "Deny the appeal", "Accept the appeal"
    elif review.is_open:
        removed = case.has(Action.REMOVE, StepState.DONE)
        confirm, clear = "Confirm" if removed else "Confirm and remove", "Not hate"
    elif review.resolution == Resolution.CONFIRMED and case.has(Action.REMOVE, StepState.FAILED):
        confirm = "Try removing again"
    return Controls(
        confirm,
        clear,
        undo=bool(review.resolution or review.in_force),
        purge=not all(each.purged for each in case.images),
        correct=isinstance(image.outcome, Assessment) and not image.purged,
    )


def heading(case: Case) -> Heading:
    """Say where a case stands."""
    holds = {
        Heading.APPEALED: case.review.appeal == Appeal.OPEN,
        Heading.CLEARED: case.review.resolution == Resolution.CLEARED,
        Heading.FAILED: case.has(Action.REMOVE, StepState.FAILED),
        Heading.REMOVED: case.has(Action.REMOVE, StepState.DONE),
        Heading.ASKED: case.verdict.decision.rule == SECOND_OPINION_RULE,
        Heading.SHADOW: case.verdict.shadow,
        Heading.NOT_SCANNED: isinstance(case.deciding_image.outcome, NotScanned),
    }
    return next(filter(holds.get, holds), Heading.FLAGGED)


def unsaid(case: Case) -> str:
    """Say why a case has no explanation."""
    if case.deciding_image.purged:
        return "The image was purged."
    return "Keywords are on their way." if case.awaits_keywords else "There are no keywords."


def which_image(case: Case, quote: Callable[[str], str]) -> str:
    """Name the image that decided, and count the others that a moderator should know of."""
    name = "Purged" if case.deciding_image.purged else quote(case.deciding_image.name)
    if len(case.images) == 1:
        return name
    others = (image for image in case.images if image is not case.deciding_image)
    counts = {
        "more flagged": sum(bool(image.evidence) for image in others),
        "not scanned": sum(isinstance(image.outcome, NotScanned) for image in case.images),
    }
    unseen = ", ".join(f"{count} {kind}" for kind, count in counts.items() if count)
    place = f"{name}, image {case.verdict.position + 1} of {len(case.images)}"
    return f"{place} ({unseen})" if unseen else place


def report(case: Case) -> Iterator[str]:
    """Say what was done, and why anything was not. A failure is between pairs of asterisks."""
    timeout = case.verdict.decision.timeout
    deeds = DEEDS | (ON_REDDIT if case.post.platform == "reddit" else {})
    for task, step in case.steps.items():
        if task in deeds:
            subject, done = deeds[task]
            in_shadow = case.verdict.shadow and step.state == StepState.SKIPPED
            yield (
                "{subject} would have been {done}." if in_shadow else REPORTS[step.state]
            ).format(
                subject=subject,
                done=done.format(length=spell(timeout) if timeout else "a while"),
                because=f": {step.problem}" if step.problem else "",
            )


def rulings(case: Case, person: Callable[[str], str]) -> Iterator[str]:
    """Say what people made of a case."""
    review = case.review
    if review.reported_by:
        yield f"Reported by {person(review.reported_by)}."
    if review.resolution and review.moderator:
        yield f"{RULINGS[review.resolution]} by {person(review.moderator)}."
    for aspect, label in review.labels.model_dump(exclude={"hate"}, exclude_none=True).items():
        word = ("no", "yes")[label] if isinstance(label, bool) else label
        yield f"{aspect.title()} corrected to: {word}."
