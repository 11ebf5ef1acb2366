"""What people made of a case."""

from dataclasses import dataclass
from enum import StrEnum

from pydantic import BaseModel, ConfigDict

from memewarden.moderation.assessment import Stance, Target

# Stands in for the id of a person whose data was erased. No platform allows it as a name.
ERASED = "[erased]"
# Stands in for the id of the person who runs the bot. It is too long for a platform's name.
OPERATOR = "operator-of-memewarden"


class Resolution(StrEnum):
    """How a moderator ended a case. A dismissal says nothing about the image."""

    CONFIRMED = "confirmed"
    CLEARED = "cleared"
    DISMISSED = "dismissed"


class Source(StrEnum):
    """Where a ruling was made, which tells how closely its image was looked at."""

    REVIEW = "review"
    RAID = "raid"
    PLATFORM = "platform"
    IMPORT = "import"
    API = "api"


class Appeal(StrEnum):
    """How far an author's appeal has got."""

    OPEN = "open"
    WON = "won"
    LOST = "lost"


class Labels(BaseModel):
    """A moderator's word on an image's aspects. None is an aspect that nobody ruled on."""

    model_config = ConfigDict(frozen=True, extra="forbid", from_attributes=True)

    hate: bool | None = None
    target: Target | None = None
    stance: Stance | None = None
    humor: bool | None = None


@dataclass(frozen=True)
class Review:
    """The human side of a case. `labels` are those of its deciding image."""

    resolution: Resolution | None
    moderator: str | None
    labels: Labels
    # Whether the author has felt an action that has not been withdrawn.
    in_force: bool
    reported_by: str | None
    appeal: Appeal | None
    appeal_text: str

    @property
    def is_open(self) -> bool:
        """Whether the case waits for a moderator."""
        return self.resolution is None or self.appeal == Appeal.OPEN
