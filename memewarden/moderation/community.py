"""A server or subreddit, and what its administrators have chosen."""

from dataclasses import dataclass
from datetime import datetime

from pydantic import BaseModel, ConfigDict

from memewarden.config.presets import DEFAULT_PRESET
from memewarden.moderation.policy import Policy, preset

# The platform of a community that has only the HTTP API.
API = "api"


class Options(BaseModel):
    """The choices that are no part of a policy. Stored as JSON, so a new field needs a default."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    paused: bool = False
    pictures: bool = True
    members_may_explain: bool = False
    reviewer_role: str | None = None
    raid_role: str | None = None
    all_private_channels: bool = False
    private_channels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Community:
    """A community that has been set up, with the policy now in force."""

    id: int
    review_channel: str
    policy_id: int
    policy: Policy
    options: Options
    platform: str
    external_id: str

    @property
    def name(self) -> str:
        """What the operator calls it."""
        return f"{self.platform}:{self.external_id}"


@dataclass(frozen=True)
class PolicyVersion:
    """One policy that a community has had. Versions are numbered from 1."""

    number: int
    preset: str | None
    text: bytes
    set_by: str
    set_at: datetime


def nowhere() -> Community:
    """Return a community that is not stored: the default policy, with no rulings."""
    return Community(0, API, 0, preset(DEFAULT_PRESET), Options(), API, "")
