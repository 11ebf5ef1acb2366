"""A case: one post, what was found in it, and what is being done about it."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from memewarden.moderation.assessment import Outcome
from memewarden.moderation.community import Community
from memewarden.moderation.decision import Decision
from memewarden.moderation.explanation import Explanation
from memewarden.moderation.policy import Action
from memewarden.moderation.post import Post
from memewarden.moderation.review import Review


class FollowUp(StrEnum):
    """What only a ruling or an appeal can ask for."""

    RELEASE = "release"  # Lift the timeout.
    ACQUIT = "acquit"  # Tell the author that the action was withdrawn.
    UPHOLD = "uphold"  # Tell the author that the appeal was lost.
    APPEAL = "appeal"  # Tell the moderators of an appeal.


Task = Action | FollowUp

# A notice needs the removal to have worked, and the card reports on all that comes before it.
ORDER_OF_TASKS: tuple[Task, ...] = (
    Action.REMOVE,
    Action.TIMEOUT,
    Action.LOCK,
    Action.FLAIR,
    Action.NOTIFY,
    FollowUp.RELEASE,
    FollowUp.ACQUIT,
    FollowUp.UPHOLD,
    Action.FLAG,
    FollowUp.APPEAL,
)


class StepState(StrEnum):
    """How far a task has got."""

    PENDING = "pending"
    DONE = "done"
    FAILED = "failed"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Step:
    """One task on one case.

    `reference` is the platform's id for what it made. `serial` differs when a task is due anew.
    """

    state: StepState
    first_tried_at: datetime | None = None
    reference: str | None = None
    problem: str | None = None
    serial: int = 0


@dataclass(frozen=True)
class Verdict:
    """The decision on a whole post, and the position of the image that it rests on."""

    position: int
    decision: Decision
    shadow: bool


@dataclass(frozen=True)
class JudgedImage:
    """One image of a post.

    `evidence` is a reduced JPEG copy, kept only if the image drew an action. `boxed` is that copy
    with what drove the score marked on it. `features` mean something only to a worker.
    """

    name: str
    outcome: Outcome
    evidence: bytes | None
    features: bytes | None = None
    explanation: Explanation | None = None
    boxed: bytes | None = None
    purged: bool = False


@dataclass(frozen=True)
class Case:
    """A post that has been decided. One that drew an action has a number in its community."""

    id: str
    number: int | None
    revision: int
    decided_at: datetime
    post: Post
    community: Community
    images: tuple[JudgedImage, ...]
    verdict: Verdict
    steps: dict[Task, Step]
    review: Review
    awaits_keywords: bool
    earlier_confirmed: tuple[int, ...]

    @property
    def deciding_image(self) -> JudgedImage:
        """The image that the verdict rests on."""
        return self.images[self.verdict.position]

    @property
    def next_task(self) -> Task | None:
        """The first task that is still to be carried out."""
        return next((task for task in ORDER_OF_TASKS if self.has(task, StepState.PENDING)), None)

    @property
    def card(self) -> str | None:
        """The platform's reference to the case's card, if it has one."""
        return self.steps[Action.FLAG].reference if Action.FLAG in self.steps else None

    def has(self, task: Task, state: StepState) -> bool:
        """Whether the case has this task, in this state."""
        return task in self.steps and self.steps[task].state == state
