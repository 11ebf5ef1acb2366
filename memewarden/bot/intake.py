"""Turn a post into a saved case, on any platform."""

import asyncio
from collections.abc import Sequence

from memewarden.bot.media import Downloader
from memewarden.moderation.community import Community
from memewarden.moderation.post import Attachment, Post
from memewarden.store import Store
from memewarden.store.cases import NewImage

POSTS_AT_ONCE = 8


class Intake:
    """Saves each post's images at once, since their links expire or are deleted."""

    def __init__(self, store: Store, downloader: Downloader) -> None:
        self._store = store
        self._downloader = downloader
        self._room = asyncio.Semaphore(POSTS_AT_ONCE)

    async def take(self, post: Post, attachments: Sequence[Attachment]) -> None:
        """Put a post's new images in its one case, unless it is exempt or nobody has set up."""
        community = await asyncio.to_thread(
            self._store.communities.get, post.platform, post.community
        )
        if not community or community.policy.exempt.covers(
            post.channels, post.author_roles, post.author
        ):
            return
        known = await asyncio.to_thread(self._store.cases.known_images, community, post.id)
        await self.save(community, post, [each for each in attachments if each.id not in known])

    async def save(
        self,
        community: Community,
        post: Post,
        attachments: Sequence[Attachment],
        *,
        reported_by: str | None = None,
    ) -> str | None:
        """Save a post whether or not it is exempt, and return its case's id if it has images."""
        async with self._room:
            contents = await asyncio.gather(*map(self._downloader.image, attachments))
            images = [
                NewImage(attachment.id, attachment.name, content)
                for attachment, content in zip(attachments, contents, strict=True)
                if content is not None
            ]
            if not images:
                return None
            return await asyncio.to_thread(
                self._store.cases.open, community, post, images, reported_by=reported_by
            )
