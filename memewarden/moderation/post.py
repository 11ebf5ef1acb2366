"""What a platform saw, in terms that every platform shares."""

from dataclasses import dataclass
from datetime import timedelta

from pydantic import BaseModel, ConfigDict


class Post(BaseModel):
    """Who posted where. Every id is the platform's own.

    Posts are stored as JSON, so a new field needs a default.
    """

    model_config = ConfigDict(frozen=True)

    platform: str
    community: str
    id: str
    url: str
    channel: str
    parent_channels: tuple[str, ...] = ()
    author: str
    author_name: str
    author_roles: tuple[str, ...] = ()
    # Both ages are as they were when the post was made.
    account_age: timedelta | None = None
    member_age: timedelta | None = None
    # Made by a webhook, so there is nobody to notify or time out.
    authorless: bool = False
    # Found by catching up after downtime, so it is only ever flagged.
    late: bool = False

    @property
    def channels(self) -> tuple[str, ...]:
        """The channel, and those above it."""
        return (self.channel, *self.parent_channels)


@dataclass(frozen=True)
class Attachment:
    """A file that came with a post. Its name and media type are only the poster's word.

    `id` tells it from the post's other files, and stays the same when the post is edited.
    `problem` says why it is not scanned, if the platform has no file to download.
    """

    id: str
    name: str
    url: str
    media_type: str | None
    problem: str | None = None
