"""Turn a post into a saved case, on any platform."""

import asyncio
from collections.abc import Sequence

from memewarden.bot import metrics
from memewarden.bot.carpool import Carpool
from memewarden.bot.draining import see_through
from memewarden.bot.media import Downloader
from memewarden.errors import DownloadInterrupted
from memewarden.moderation.community import Community
from memewarden.moderation.post import Attachment, Post
from memewarden.store import Store
from memewarden.store.opening import NewImage, NewPost

POSTS_AT_ONCE = 8


class Intake:
    """Saves each post's images at once, since their links expire or are deleted."""

    def __init__(self, store: Store, downloader: Downloader) -> None:
        self._downloader = downloader
        self._room = asyncio.Semaphore(POSTS_AT_ONCE)
        self._look_up, self._open = Carpool(store.cases.look_up), Carpool(store.cases.open_all)

    async def take(
        self, post: Post, attachments: Sequence[Attachment], *, patient: bool = False
    ) -> None:
        """Put a post's new images in its one case, unless it is exempt or nobody has set up.

        If `patient`, an outage raises DownloadInterrupted once the images that came are saved.
        """
        community, known = await self._look_up(post)
        if not community or community.policy.exempt.covers(
            post.channels, post.author_roles, post.author
        ):
            return
        new = [each for each in attachments if each.id not in known]
        await see_through(self._save(community, post, new, patient=patient))

    async def save(
        self,
        community: Community,
        post: Post,
        attachments: Sequence[Attachment],
        *,
        reported_by: str | None = None,
    ) -> str | None:
        """Save a post whether or not it is exempt, and return its case's id if it has images."""
        return await see_through(self._save(community, post, attachments, reported_by=reported_by))

    async def _save(
        self,
        community: Community,
        post: Post,
        attachments: Sequence[Attachment],
        *,
        reported_by: str | None = None,
        patient: bool = False,
    ) -> str | None:
        interruptions = []

        async def fetch(attachment: Attachment) -> NewImage | None:
            try:
                content = await self._downloader.image(attachment, patient=patient)
            except DownloadInterrupted as error:
                interruptions.append(error)
                return None
            return None if content is None else NewImage(attachment.id, attachment.name, content)

        case_id = None
        async with self._room:
            if images := list(filter(None, await asyncio.gather(*map(fetch, attachments)))):
                opened = await self._open(NewPost(community, post, images, reported_by))
                metrics.IMAGES.labels("repost").inc(opened.reposts)
                metrics.IMAGES.labels("not_scanned").inc(opened.unscanned)
                case_id = opened.case_id
        if interruptions:
            raise interruptions[0]
        return case_id
