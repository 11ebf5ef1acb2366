"""Word what moderators are told when scanning stops or lags, and when it recovers."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


class Cause(StrEnum):
    """Why images are not being scanned as they come."""

    NO_WORKER = "no-worker"
    NO_REDIS = "no-redis"
    NO_DATABASE = "no-database"
    BACKLOG = "backlog"
    OFFLINE = "offline"


@dataclass(frozen=True)
class Bulletin:
    """A message to moderators. `mark` and `title` each tell it from every other.

    No try at sending it can have been made before `since`.
    """

    mark: str
    title: str
    text: str
    since: datetime


_BECAUSE = {
    Cause.NO_WORKER: "the part of me that judges images (the worker) is not running",
    Cause.NO_REDIS: "I cannot reach my queue (Redis)",
    Cause.NO_DATABASE: "I cannot use my database",
    Cause.BACKLOG: "more images are waiting than I can judge in good time",
}


def alarm(cause: Cause, since: datetime) -> Bulletin:
    """Say that scanning has stopped or lags, and what moderators can do."""
    mark, state, advice = "down", "has stopped", "Please tell whoever runs me."
    if cause == Cause.BACKLOG:
        mark, state = "slow", "is behind"
        advice = "If this happens often, ask whoever runs me for more workers."
    text = (
        f"Scanning {state}, because {_BECAUSE[cause]}. Please watch new posts yourselves for now. "
        f"I will catch up on them, and tell you when I have. {advice}"
    )
    title = f"Scanning {state} (since {_moment(since)})"
    return Bulletin(f"{mark}-{since.timestamp():.0f}", title, text, since)


def all_clear(cause: Cause, since: datetime) -> Bulletin:
    """Say that scanning has caught up. It makes sense to someone who saw no alarm."""
    text = "I have caught up, and I am scanning new posts as they come."
    if cause == Cause.OFFLINE:
        text = (
            f"I was offline from {_moment(since)}. {text} "
            "Posts that I found late may be flagged where your policy would have removed them."
        )
    title = f"Scanning is back to normal (after the trouble of {_moment(since)})"
    return Bulletin(f"up-{since.timestamp():.0f}", title, text, since)


def _moment(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"
