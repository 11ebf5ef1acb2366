import shutil

import pytest
from playwright.async_api import async_playwright, expect

from memewarden import samples
from memewarden.moderation.review import Resolution
from tests.fakes.judge import picture
from tests.web.conftest import flagged

CHROMIUM = shutil.which("chromium")
PATIENCE_MS = 120_000
PASTE = """([kind, bytes]) => {
    const files = new DataTransfer();
    files.items.add(new File([new Uint8Array(bytes)], "meme.png"));
    dispatchEvent(kind === "paste"
        ? new ClipboardEvent(kind, {clipboardData: files})
        : new DragEvent(kind, {dataTransfer: files}));
}"""

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="no chromium is on PATH")


@pytest.fixture
async def page(console):
    expect.set_options(timeout=PATIENCE_MS)
    complaints = []

    def note(message):
        if "Content Security Policy" in message.text:
            complaints.append(message.text)

    async with async_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic"]
        browser = await playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
        page = await browser.new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", note)
        page.on("pageerror", lambda error: complaints.append(error))
        yield page
        await browser.close()
    assert complaints == []


async def test_a_moderator_signs_in_rules_by_keyboard_tries_images_and_tunes(page, store, home):
    copy = samples.encode(samples.backdrop(), "JPEG")
    oldest, middle, newest = (flagged(store, f"<b>{n}</b>", picture=copy) for n in range(3))

    async def press(key, and_see):
        await page.keyboard.press(key)
        await expect(page.locator("main")).to_contain_text(and_see)
        await page.wait_for_load_state()

    def resolutions():
        return [store.cases.get(case.id).review.resolution for case in (oldest, middle, newest)]

    await page.goto(store.passes.link(home, "reviewer-admin"))
    assert "#" not in await page.evaluate("location.href")
    await press("Enter", "<b>2</b>")
    image = page.get_by_alt_text("The flagged image")
    await expect(image).to_have_css("filter", "blur(28px)")
    await page.keyboard.press("s")
    await expect(image).to_have_css("filter", "none")
    await expect(image).to_have_js_property("naturalWidth", samples.SIZE[0])

    await press("j", "<b>1</b>")
    await press("n", "<b>0</b>")
    assert resolutions() == [None, Resolution.CLEARED, None]
    await press("u", "Undone")
    await press("k", "<b>2</b>")
    await press("c", "Confirmed as hate.")
    assert resolutions() == [None, None, Resolution.CONFIRMED]

    await page.get_by_role("link", name="Try").click()
    await page.wait_for_url("**/try")
    finding = page.locator("#finding")
    file = {"name": "a.png", "mimeType": "image/png", "buffer": picture(0.99, text="<i>so cruel")}
    await page.set_input_files("input[type=file]", file)
    await expect(finding.locator("blockquote")).to_have_text("<i>so cruel")
    await expect(finding.locator(".keyword")).to_have_text(["contempt", "outsiders"])
    await expect(finding.get_by_role("row", name="strict")).to_contain_text("remove")
    await expect(finding.locator("img")).to_have_js_property("naturalWidth", 64)
    for kind in ("paste", "drop"):
        await page.evaluate(PASTE, [kind, list(picture(0.1, text=f"by {kind}"))])
        await expect(finding.locator("blockquote")).to_have_text(f"by {kind}")

    await page.get_by_role("link", name="Tune").click()
    await page.wait_for_url("**/tune")
    slider = page.get_by_role("slider").last
    await slider.fill("0.95")
    await expect(page.locator("#trial")).to_contain_text("can never match")
    await slider.fill("0.75")
    await expect(page.locator("#trial")).to_contain_text("3 of the last 3 posts")
    await slider.fill("0.8")
    await page.get_by_role("button", name="Save the policy").click()
    await expect(page.locator("main")).to_contain_text("The new policy is in force.")
    assert store.communities.by_id(home.id).policy.rules[1].when.hate.threshold == 0.8

    await page.set_viewport_size({"width": 360, "height": 740})
    for name in ("Review", "Watch", "Audit"):
        await page.get_by_role("link", name=name).click()
        await page.wait_for_url(f"**/{name.lower()}")
        assert await page.evaluate("document.documentElement.scrollWidth") <= 360
