import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from memewarden.bot import media
from memewarden.moderation.post import Attachment
from memewarden.samples import encode, meme
from tests.fakes.judge import picture

PNG = picture()
PDF = b"%PDF-1.7\n" + bytes(100)
ZIP = b"PK\x03\x04" + bytes(100)
MP4 = b"\0\0\0\x20ftypisom" + bytes(100)
HEIC = b"\0\0\0\x18ftypheic" + bytes(100)
WEBM = b"\x1aE\xdf\xa3" + bytes(100)
MEBIBYTE = 2**20


@pytest.fixture
async def fetch(discord, monkeypatch):
    monkeypatch.setattr(media, "MAX_IMAGE_BYTES", MEBIBYTE)
    monkeypatch.setattr(media, "RETRY_PAUSES", (0, 0))
    async with aiohttp.ClientSession() as session:

        async def fetch(content, name="a.png", media_type="image/png", url=None):
            url = url or discord.upload(content)["url"]
            downloader = media.Downloader(session, [discord.url])
            return await downloader.image(Attachment("1", name, url, media_type))

        yield fetch


def answer(status, **headers):
    async def handler(request):
        return web.Response(status=status, headers=headers)

    return handler


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "WEBP", "AVIF", "BMP", "TIFF", "HEIC"])
async def test_an_image_is_known_by_its_bytes_whatever_it_is_called(fetch, kind):
    data = HEIC if kind == "HEIC" else encode(meme("hello").resize((32, 32)), kind)
    assert await fetch(data, "notes.pdf", "application/pdf") == data


@pytest.mark.parametrize("data", [PDF, ZIP, MP4, WEBM, MP4 + bytes(2 * MEBIBYTE)], ids=len)
async def test_documents_and_videos_are_passed_over_even_when_called_images(fetch, data):
    assert await fetch(data, "funny.gif", "image/gif") is None


@pytest.mark.parametrize("data", [b"", b"BMW parts for sale, hardly used"])
async def test_unknown_bytes_go_by_the_name_or_the_type(fetch, data):
    assert await fetch(data, "a.JPG", None) == data
    assert await fetch(data, "a", "image/png") == data
    assert await fetch(data, "a.txt", "text/plain") is None


async def test_the_cap_is_exact_and_holds_for_an_image_in_disguise(fetch):
    assert len(await fetch(PNG.ljust(MEBIBYTE))) == MEBIBYTE
    outcome = await fetch(PNG.ljust(MEBIBYTE + 1), "a.bin", None)
    assert outcome.reason == "the file is over the limit of 1 MiB"


async def test_the_cap_holds_when_no_length_is_announced(fetch):
    async def chunked(request):
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(PNG.ljust(2 * MEBIBYTE))
        return response

    assert "over the limit" in (await fetch(chunked)).reason


async def test_a_failed_download_is_reported_only_for_an_image(fetch):
    assert "404" in (await fetch(answer(404))).reason
    assert await fetch(answer(404), "a.zip", "application/zip") is None


async def test_a_passing_fault_is_tried_again_but_not_for_ever(fetch):
    replies = [web.Response(status=503), web.Response(status=429), web.Response(body=PNG)]

    async def recovering(request):
        return replies.pop(0)

    assert await fetch(recovering) == PNG
    assert "503" in (await fetch(answer(503))).reason


async def test_a_download_that_breaks_off_is_reported(fetch):
    async def cut(request):
        response = web.StreamResponse(headers={"Content-Length": "99999"})
        await response.prepare(request)
        await response.write(PNG)
        request.transport.close()
        return response

    assert "broke off" in (await fetch(cut)).reason


async def test_no_other_host_is_contacted_directly_or_by_redirect(fetch):
    visits = []

    async def note(request):
        visits.append(request)
        return web.Response(body=PNG)

    async with RawTestServer(note) as other:
        url = str(other.make_url("/a.png"))
        assert "media hosts" in (await fetch(None, url=url)).reason
        assert "media hosts" in (await fetch(answer(302, Location=url))).reason
    assert visits == []


async def test_a_redirect_within_the_media_hosts_is_followed_but_not_for_ever(fetch, discord):
    assert await fetch(answer(302, Location=discord.upload(PNG)["url"])) == PNG
    assert "too often" in (await fetch(answer(307, Location=""))).reason
