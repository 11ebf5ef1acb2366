"""Find every image in a message, at an address on Discord's own hosts."""

import hashlib
import re
from collections.abc import Iterable, Iterator

import discord
from yarl import URL

from memewarden.moderation.post import Attachment

MEDIA_ORIGINS = (
    "https://cdn.discordapp.com",
    "https://media.discordapp.net",
    "https://images-ext-1.discordapp.net",
    "https://images-ext-2.discordapp.net",
)
ANY_IMAGE = "image/*"
# Nothing inside code is drawn as an emoji.
_EMOJI = re.compile(r"```.*?```|`[^`]+`|(<a?:\w+:[0-9]{13,20}>)", re.DOTALL | re.ASCII)


def images_in(message: discord.Message) -> list[Attachment]:
    """List the files that may be images, in a message and in any that it forwards."""
    parts: list[discord.Message | discord.MessageSnapshot] = [message, *message.message_snapshots]
    found = (image for part in parts for image in _in_part(part))
    return list({image.id: image for image in found}.values())


def from_upload(file: discord.Attachment) -> Attachment:
    """Describe an uploaded file."""
    is_video = _is_video(file.content_type)
    url = _still(file.proxy_url) if is_video else file.url
    return Attachment(str(file.id), file.filename, url, file.content_type)


def _in_part(part: discord.Message | discord.MessageSnapshot) -> Iterator[Attachment]:
    yield from map(from_upload, part.attachments)
    for embed in part.embeds:
        yield from _in_embed(embed)
    yield from _in_components(part.components)
    for sticker in part.stickers:
        # Lottie is vector animation, which only Discord's own packs and partners can use.
        if sticker.format != discord.StickerFormatType.lottie:
            name = f"sticker {sticker.name}"
            yield Attachment(f"sticker-{sticker.id}", name, sticker.url, ANY_IMAGE)
    yield from _emoji_in(part.content)


def _in_embed(embed: discord.Embed) -> Iterator[Attachment]:
    if url := embed.image.proxy_url:
        yield _proxied(url, "embedded image", ANY_IMAGE)
    if url := embed.thumbnail.proxy_url:
        # Nobody sees a preview that Discord cannot fetch, so that is not worth a card.
        is_preview = embed.type not in ("image", "gifv")
        yield _proxied(url, *(("link preview", None) if is_preview else ("link", ANY_IMAGE)))
    elif url := embed.video.proxy_url:
        yield _proxied(url, "linked video", "video/*")


def _in_components(components: Iterable[object]) -> Iterator[Attachment]:
    for component in components:
        match component:
            case discord.Container():
                yield from _in_components(component.children)
            case discord.SectionComponent():
                yield from _in_components([*component.children, component.accessory])
            case discord.MediaGalleryComponent():
                yield from _in_components(component.items)
            case discord.TextDisplay():
                yield from _emoji_in(component.content)
            case (
                discord.ThumbnailComponent() | discord.MediaGalleryItem() | discord.FileComponent()
            ):
                media = component.media
                # The proxy serves only pictures and video, and an edit brings its address if late.
                url = media.url if isinstance(component, discord.FileComponent) else media.proxy_url
                if url:
                    yield _proxied(url, "image in a component", media.content_type)


def _emoji_in(text: str) -> Iterator[Attachment]:
    for emoji in map(discord.PartialEmoji.from_str, filter(None, _EMOJI.findall(text))):
        yield Attachment(f"emoji-{emoji.id}", f"emoji :{emoji.name}:", emoji.url, None)


def _proxied(url: str, name: str, media_type: str | None) -> Attachment:
    # A signature changes from one update to the next, and an id is stored in the clear.
    path = URL(url).raw_path
    key = hashlib.sha256(path.encode()).hexdigest()[:32]
    if _is_video(media_type):
        url = _still(url)
    elif path.lower().endswith((".webp", ".avif")):
        url = str(URL(url).update_query(animated="true"))
    return Attachment(key, name, url, media_type)


def _is_video(media_type: str | None) -> bool:
    return bool(media_type and media_type.startswith("video/"))


def _still(proxy_url: str) -> str:
    return str(URL(proxy_url).update_query(format="jpeg"))
