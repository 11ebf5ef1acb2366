"""Download posted files: from a platform's own hosts, under a cap, and never decoded here."""

import asyncio
import mimetypes
import re
from collections.abc import AsyncGenerator, Collection
from contextlib import aclosing
from dataclasses import dataclass

import aiohttp
from yarl import URL

from memewarden.config.settings import MAX_IMAGE_BYTES
from memewarden.errors import DownloadFailed, DownloadInterrupted
from memewarden.models.files import HEAD_BYTES, IMAGE_HEAD
from memewarden.moderation.assessment import NotScanned
from memewarden.moderation.post import Attachment

TIMEOUT = aiohttp.ClientTimeout(total=120, sock_connect=15, sock_read=30)
RETRY_PAUSES = (1, 5)
# How long listeners keep coming back for a file whose host is in trouble.
OUTAGE_SECONDS = 3600
REDIRECTS = (301, 302, 303, 307, 308)
MAX_REDIRECTS = 3

# PDF, zip, MP4 and QuickTime, WebM, Ogg, AVI and WAV.
OTHER_HEAD = re.compile(rb"%PDF|PK\x03\x04|....ftyp|\x1aE\xdf\xa3|OggS|RIFF", re.DOTALL)


def is_image(attachment: Attachment, head: bytes | bytearray) -> bool:
    """Go by a file's first bytes, and by its name and type only where those bytes say nothing."""
    if IMAGE_HEAD.match(head):
        return True
    if OTHER_HEAD.match(head):
        return False
    claims = (attachment.media_type, mimetypes.guess_type(attachment.name)[0])
    return any(claim and claim.startswith("image/") for claim in claims)


@dataclass(frozen=True)
class Downloader:
    """Fetches from these origins alone, wherever a redirect points."""

    session: aiohttp.ClientSession
    origins: Collection[str]

    async def read(self, url: str, limit: int) -> bytes:
        """Return a file of at most `limit` bytes, or raise DownloadFailed."""
        return b"".join([chunk async for chunk in self._stream(url, limit)])

    async def image(
        self, attachment: Attachment, *, patient: bool = False
    ) -> bytes | NotScanned | None:
        """Return an image's bytes or why they are missing, or None for another kind of file.

        A patient caller will come back, so a fault that may pass raises DownloadInterrupted.
        """
        if attachment.problem:
            return NotScanned(reason=attachment.problem)
        pauses = list(RETRY_PAUSES)
        while True:
            data = bytearray()
            try:
                return await self._fill(data, attachment)
            except DownloadFailed as error:
                may_pass = isinstance(error, DownloadInterrupted)
                if patient and may_pass:
                    raise
                if not (pauses and may_pass):
                    wanted = is_image(attachment, data[:HEAD_BYTES])
                    return NotScanned(reason=str(error)) if wanted else None
            await asyncio.sleep(pauses.pop(0))

    async def _fill(self, data: bytearray, attachment: Attachment) -> bytes | None:
        async with aclosing(self._stream(attachment.url, MAX_IMAGE_BYTES)) as chunks:
            async for chunk in chunks:
                data += chunk
                if len(data) >= HEAD_BYTES and not is_image(attachment, data[:HEAD_BYTES]):
                    break
        return bytes(data) if is_image(attachment, data[:HEAD_BYTES]) else None

    async def _get(self, url: str) -> aiohttp.ClientResponse:
        address = URL()
        for _ in range(MAX_REDIRECTS + 1):
            try:
                address = address.join(URL(url))
                is_own = str(address.origin()) in self.origins
            except ValueError:
                is_own = False
            if not is_own:
                raise DownloadFailed("the file is not on one of the platform's own media hosts")
            reply = await self.session.get(address, allow_redirects=False, timeout=TIMEOUT)
            if reply.status not in REDIRECTS or "Location" not in reply.headers:
                return reply
            url = reply.headers["Location"]
            reply.close()
        raise DownloadFailed("the download was redirected too often")

    async def _stream(self, url: str, limit: int) -> AsyncGenerator[bytes, None]:
        try:
            async with await self._get(url) as reply:
                if reply.status != 200:
                    passing = reply.status == 429 or reply.status >= 500
                    failure = DownloadInterrupted if passing else DownloadFailed
                    raise failure(f"the download failed with HTTP status {reply.status}")
                size = 0
                async for chunk in reply.content.iter_chunked(2**16):
                    size += len(chunk)
                    # The announced length counts only after the first bytes have told the kind.
                    if size > limit or (size > 2**16 and (reply.content_length or 0) > limit):
                        raise DownloadFailed(f"the file is over the limit of {_in_units(limit)}")
                    yield chunk
        except (aiohttp.ClientError, TimeoutError) as error:
            raise DownloadInterrupted("the download broke off or timed out") from error


def _in_units(size: int) -> str:
    return f"{size // 2**20} MiB" if size >= 2**20 else f"{size // 2**10} KiB"
