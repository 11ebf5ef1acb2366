"""Turn a post or a comment into a Post, and find every image that it shows."""

import mimetypes
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from memewarden.bot.reddit import PLATFORM
from memewarden.bot.reddit.payloads import Content, Media, Thing
from memewarden.moderation.post import Attachment, Post

MEDIA_ORIGINS: tuple[str, ...] = (
    "https://i.redd.it",
    "https://preview.redd.it",
    "https://external-preview.redd.it",
    "https://i.redditmedia.com",
    "https://g.redditmedia.com",
)
LATE_AFTER_SECONDS = 3600

UNPROCESSED = "Reddit did not finish processing it"
BROKEN = "Reddit could not process it"
ELSEWHERE = "it is hosted elsewhere, and Reddit made no preview"


@dataclass(frozen=True)
class Images:
    """What can be scanned now, and what to record as not scanned if it never arrives.

    `complete` is also false for a link that may yet get a preview.
    """

    ready: list[Attachment]
    awaited: list[Attachment]
    complete: bool


def to_post(thing: Thing, now: float) -> Post:
    """Say who posted where. A subreddit is its own one channel."""
    return Post(
        platform=PLATFORM,
        community=thing.subreddit,
        id=thing.name,
        url=f"https://www.reddit.com{thing.permalink}",
        channel=thing.subreddit,
        author=thing.author.lower(),
        author_name=thing.author,
        late=now - thing.time > LATE_AFTER_SECONDS,
    )


def images(thing: Content) -> Images:
    """Find the images of a post or a comment, in the order in which they are shown."""
    content = thing.crosspost_parent_list[0] if thing.crosspost_parent_list else thing
    found, complete = _uploads(content), True
    if content.is_gallery:
        found = found or [_missing("gallery", UNPROCESSED)]
    elif not (content.is_self and found):
        linked = _linked(content)
        found, complete = linked + found, content.is_self or bool(linked)
    if len(found) > 1:
        found = [replace(e, name=f"image {n} of {len(found)}") for n, e in enumerate(found, 1)]
    awaited = [each for each in found if each.problem in (UNPROCESSED, ELSEWHERE)]
    ready = [each for each in found if each not in awaited]
    return Images(ready, awaited, complete and not awaited)


def is_withdrawn(thing: Thing) -> bool:
    """Whether its author has deleted it, or has edited every image out of it."""
    found = images(thing)
    return thing.is_deleted or bool(thing.edited and not (found.ready or found.awaited))


def _uploads(content: Content) -> list[Attachment]:
    order = [item.media_id for item in content.gallery] + list(content.media_metadata)
    found = (_upload(id, content.media_metadata.get(id, Media())) for id in dict.fromkeys(order))
    return [each for each in found if each]


def _upload(id: str, media: Media) -> Attachment | None:
    # Emotes are the subreddit's own choice, and a video in a text has no still.
    if id.startswith("emote|") or media.kind == "RedditVideo":
        return None
    if url := media.animation or media.still or media.largest_preview:
        return _file(id, url)
    if media.status == "unprocessed":
        return _missing(id, UNPROCESSED)
    # A GIF that its library has withdrawn is shown to nobody.
    return None if id.startswith("giphy|") else _missing(id, BROKEN)


def _linked(content: Content) -> list[Attachment]:
    """The upload that a link names, or else Reddit's copies: never a file from another host."""
    if content.url.startswith(tuple(f"{origin}/" for origin in MEDIA_ORIGINS)):
        return [_file(urlsplit(content.url).path, content.url)]
    if content.previews:
        return [_file(each.id, each.animation or each.still) for each in content.previews]
    media_type, _ = mimetypes.guess_type("link." + content.url.split("?")[0].rpartition(".")[2])
    is_image = not content.is_self and media_type and media_type.startswith("image/")
    return [_missing("link", ELSEWHERE)] if is_image else []


def _file(id: str, url: str) -> Attachment:
    return Attachment(id, "", url, "image/*")


def _missing(id: str, problem: str) -> Attachment:
    # Its own id, so that the image is still scanned if an edit brings it back.
    return Attachment(f"{id}:missing", "", "", None, problem)
