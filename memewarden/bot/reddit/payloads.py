"""The parts of Reddit's replies that the bot reads."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Generic, Self, TypeVar

from pydantic import (
    AliasPath,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)

log = logging.getLogger(__name__)

# The names of subreddits and users are the same in any letter case.
Name = Annotated[str, StringConstraints(to_lower=True)]
# A moderator's report is its reason, then their name.
Reporters = list[Annotated[Name, BeforeValidator(lambda report: str(report[1]))]]

# The most items that Reddit puts in one reply.
PAGE = 100
# For this long after posting, Reddit neither marks an edit nor lists it.
UNMARKED_SECONDS = 180
DELETED = "[deleted]"
# The names under which Reddit's own software and staff act, who are not the subreddit's moderators.
NOT_MODERATORS = ("automoderator", "reddit", "anti-evil operations", "reddit legal")


class Payload(BaseModel):
    """Reddit leaves a field out or sends null, and means the same by both."""

    model_config = ConfigDict(frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value is not None}


class Media(Payload):
    """An upload in a gallery, a text post or a comment."""

    status: str = "unprocessed"
    kind: str | None = Field(None, alias="e")
    still: str | None = Field(None, validation_alias=AliasPath("s", "u"))
    animation: str | None = Field(None, validation_alias=AliasPath("s", "gif"))
    largest_preview: str | None = Field(None, validation_alias=AliasPath("p", -1, "u"))


class Preview(Payload):
    """Reddit's own copy of the picture behind a link, or a still of a video."""

    id: str
    still: str = Field(validation_alias=AliasPath("source", "url"))
    animation: str | None = Field(
        None, validation_alias=AliasPath("variants", "gif", "source", "url")
    )


class GalleryItem(Payload):
    """A place in a gallery."""

    media_id: str


class Content(Payload):
    """Every field in which a post or a comment can hold an image."""

    url: str = ""
    # Whether it is a text that its author can edit, as a comment is.
    is_self: bool = True
    is_gallery: bool = False
    gallery: list[GalleryItem] = Field([], validation_alias=AliasPath("gallery_data", "items"))
    media_metadata: dict[str, Media] = {}
    previews: list[Preview] = Field([], validation_alias=AliasPath("preview", "images"))
    crosspost_parent_list: list["Content"] = []


class Thing(Content):
    """A post or a comment."""

    name: str
    subreddit: Name
    author: str = DELETED
    permalink: str = ""
    created_utc: float
    edited: float = 0
    removed_by_category: str | None = None
    # Only a moderator who may manage posts sees these. `banned_by` is true for the spam filter.
    approved_by: Name | None = None
    approved_at_utc: float | None = None
    banned_by: Name | bool = False
    mod_note: str = ""
    mod_reason_title: str = ""
    reporters: Reporters = Field([], alias="mod_reports")
    past_reporters: Reporters = Field([], alias="mod_reports_dismissed")

    @property
    def is_comment(self) -> bool:
        """Whether it is a comment, and not a post."""
        return self.name.startswith("t1_")

    @property
    def is_deleted(self) -> bool:
        """Whether its author has deleted it, or their whole account."""
        return self.author == DELETED or self.removed_by_category in ("deleted", "author")

    @property
    def key(self) -> str:
        """What tells this version from any other. Reddit does not mark an early edit as one."""
        return " ".join((self.name, str(self.edited), *sorted(self.media_metadata)))

    @property
    def time(self) -> float:
        """When this version appeared."""
        return max(self.created_utc, self.edited)

    def changed_by(self, now: float) -> float:
        """Return the last whole second at which its author can have edited it, or else 0."""
        unmarked = min(int(now), self.created_utc + UNMARKED_SECONDS) if self.is_self else 0
        return max(self.edited, unmarked)


class LogEntry(Payload):
    """A line of the mod log."""

    key: str = Field(alias="id")
    time: float = Field(alias="created_utc")
    subreddit: Name
    action: str
    mod: Name
    details: str = ""
    description: str = ""
    target_fullname: str = ""


class Message(Payload):
    """A message in modmail."""

    id: str
    author: Name = Field("", validation_alias=AliasPath("author", "name"))
    by_moderator: bool = Field(False, validation_alias=AliasPath("author", "isMod"))
    body: str = Field("", alias="bodyMarkdown")
    date: datetime


class Conversation(Payload):
    """A modmail conversation. In a listing, it has only its latest message."""

    id: str
    subreddit: Name = Field(validation_alias=AliasPath("owner", "displayName"))
    subject: str = ""
    length: int = Field(alias="numMessages")
    updated: datetime = Field(alias="lastUpdated")
    messages: list[Message]

    @classmethod
    def whole(cls, reply: Any) -> Self:
        """Read the reply for one conversation."""
        return cls.model_validate(_with_messages(reply["conversation"], reply["messages"]))

    @property
    def key(self) -> str:
        """What tells this version from any other."""
        return f"{self.id}@{self.length}"

    @property
    def time(self) -> float:
        """When its latest message was sent."""
        return self.updated.timestamp()


class Seat(Payload):
    """A subreddit that the bot moderates."""

    subreddit: Name = Field(alias="display_name")
    permissions: frozenset[str] = Field(frozenset({"all"}), alias="mod_permissions")


class WikiPage(Payload):
    """The current revision of a wiki page."""

    text: str = Field("", alias="content_md")
    revision_id: str = ""
    revision_date: float = 0
    editor: Name = Field(DELETED, validation_alias=AliasPath("revision_by", "data", "name"))

    @property
    def revision(self) -> str:
        """What tells this revision from any other. Not every reply has an id."""
        return self.revision_id or f"{int(self.revision_date):x}"


P = TypeVar("P", bound=Payload)
Item = TypeVar("Item", covariant=True)


@dataclass(frozen=True)
class Page(Generic[Item]):
    """Part of a listing, newest first, and the name that leads to the next part."""

    items: list[Item]
    after: str | None


def listing(model: type[P], reply: Any) -> Page[P]:
    """Read an ordinary listing."""
    children = (child["data"] for child in reply["data"]["children"])
    return Page(_each(model, children), reply["data"]["after"])


def things(reply: Any) -> Page[Thing]:
    """Read a listing of posts and comments."""
    return listing(Thing, reply)


def log_entries(reply: Any) -> Page[LogEntry]:
    """Read the mod log."""
    return listing(LogEntry, reply)


def conversations(reply: Any) -> Page[Conversation]:
    """Read a listing of modmail, which does not say whether there is more."""
    ids = reply["conversationIds"]
    found = (_with_messages(reply["conversations"][each], reply["messages"]) for each in ids)
    return Page(_each(Conversation, found), ids[-1] if len(ids) >= PAGE else None)


def _with_messages(conversation: dict[str, Any], messages: dict[str, Any]) -> dict[str, Any]:
    ids = [each["id"] for each in conversation.get("objIds", ()) if each["key"] == "messages"]
    return conversation | {"messages": [messages[each] for each in ids if each in messages]}


def _each(model: type[P], items: Iterable[Any]) -> list[P]:
    """Read what can be read, so that one odd item never holds up the rest."""
    read = []
    for item in items:
        try:
            read.append(model.model_validate(item))
        except ValidationError as error:
            field = ".".join(map(str, error.errors()[0]["loc"]))
            log.warning("Skipped %s: Reddit sent an unknown kind of %s.", item.get("id"), field)
    return read
