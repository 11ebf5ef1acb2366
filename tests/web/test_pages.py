import asyncio
import csv
import html
import io
import re
import threading
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memewarden.config.presets import preset_text
from memewarden.errors import StoreUnavailable
from memewarden.moderation.review import Appeal, Labels, Resolution
from memewarden.store.docket import Docket
from memewarden.web import audit, review, tune
from tests.fakes.judge import picture
from tests.fakes.posts import FLAGS, REMOVES, carry_out, decided, set_up
from tests.web.conftest import flagged

MARKUP = "\"'><img src=x onerror=alert(1)>{{ 7 * 7 }}"
FORMULA = '=HYPERLINK("https://example.org")'


def link(page, words):
    found = re.search(rf'href="([^"]*)"[^>]*>{words}', page)
    return found and html.unescape(found[1])


async def test_markup_and_formulas_stay_text(console, store):
    rules = REMOVES.replace(b"name: certain", b"name: <img src=x>")
    home, client = set_up(store, policy=rules), await console.sign_in()
    case = flagged(store, MARKUP, hate=0.95)
    store.reviews.appeal(case.id, case.post.author, MARKUP)
    named = decided(store, 0.7, author_name=MARKUP, url="javascript:alert(1)")
    flagged(store, FORMULA)

    draft, aim = {"policy": f"# </textarea>{MARKUP}"}, {"community": home.name}
    pages = [
        (await client.get("/review", params=aim | {"case": case.id})).text,
        (await client.get("/review", params={"case": named.id})).text,
        (await client.get("/audit")).text,
        (await client.get("/tune", params=aim)).text,
        (await client.post("/tune", params=aim, data=draft | {"based_on": 0})).text,
        (await client.post("/try", content=picture(0.9, text=MARKUP))).json()["finding"],
    ]
    for page in pages:
        assert "&lt;img src=x" in page and "<img src=x" not in page and "javascript:" not in page
    assert pages[0].count("{{ 7 * 7 }}") == 3

    export = (await client.post("/audit/export")).content.decode("utf-8-sig")
    assert {row["text"] for row in csv.DictReader(io.StringIO(export))} >= {f"'{FORMULA}", MARKUP}


@given(st.text(st.sampled_from('=+-@\uff1d;,"\t\r\n a1'), max_size=12), st.sampled_from(",;"))
def test_no_cell_begins_as_a_formula_whatever_the_separator(text, separator):
    [cells] = csv.reader(io.StringIO(audit.as_csv([["first", text]])), delimiter=separator)
    assert not any(cell.lstrip().startswith(tuple("=+-@\uff1d")) for cell in cells)


async def test_the_queue_and_the_log_page_through_every_community(console, store, monkeypatch):
    monkeypatch.setattr(review, "PAGE", 2)
    monkeypatch.setattr(audit, "EXPORT_PAGE", 2)
    home, _ = set_up(store, policy=REMOVES), set_up(store, "away")
    ids = [decided(store, 0.7, community=name).id for name in ("home", "away") * 2]
    certain, client = decided(store, 0.95), await console.sign_in()
    decided(store, 0.1)

    async def listed(url):
        found = []
        while url:
            page = (await client.get(url)).text
            found += re.findall(r'<li>\s*<a href="[^"]*case=(\w+)', page)
            url = link(page, "Older cases")
        return found

    assert await listed("/review") == [certain.id, *ids[::-1]]
    assert await listed(f"/review?community={home.name}") == [certain.id, ids[2], ids[0]]
    assert await listed(f"/review?community={home.name}&rule=certain") == [certain.id]
    assert (await client.post("/audit/export")).text.count('"flag"') == 5

    carry_out(store, certain)
    await client.post(f"/review/{certain.id}/confirm")
    store.reviews.appeal(certain.id, certain.post.author, "It was a quotation")
    assert await listed("/review?view=appealed") == await listed("/review?view=confirmed")
    assert "Accept the appeal" in (await client.get("/review?view=appealed")).text
    await client.post(f"/review/{certain.id}/clear")
    assert store.cases.get(certain.id).review.appeal == Appeal.WON
    assert await listed("/review?view=cleared") == [certain.id]
    assert await listed("/review?view=appealed") == []


async def test_an_export_that_is_cut_short_says_so(console, home, monkeypatch):
    monkeypatch.setattr(Docket, "events", Mock(side_effect=StoreUnavailable("It is down.")))
    export = await (await console.sign_in()).post("/audit/export")
    [last] = csv.DictReader(io.StringIO(export.content.decode("utf-8-sig")))
    assert (last["event"], last["detail"]) == ("incomplete", "It is down.")


async def test_a_case_is_corrected_ruled_on_once_plotted_and_purged(console, store, home):
    case, client = flagged(store, "the-words"), await console.sign_in(home, "reviewer")
    path = f"/review/{case.id}"
    await client.post(f"{path}/correct", data={"target": "individual", "stance": "", "humor": "no"})
    assert (await client.post(f"{path}/confirm")).status_code == 303
    gone = await client.get("/review", params={"case": "gone", "done": "confirm", "last": case.id})
    assert "Confirmed as hate." in gone.text and "Nothing is waiting" in gone.text
    assert "settled already" in (await client.post(f"{path}/clear")).text
    ruled = store.cases.get(case.id).review
    assert ruled.labels == Labels(hate=True, target="individual", humor=False)
    assert (ruled.resolution, ruled.moderator) == (Resolution.CONFIRMED, "reviewer")

    watch = " ".join(re.sub("<[^>]*>", " ", (await client.get("/watch?days=7")).text).split())
    for words in ("1 posts scanned", "1 drew an action", "fake-1 100% of 1"):
        assert words in watch

    assert (await client.get(f"{path}/image")).headers["cache-control"] == "no-store"
    store.communities.configure(home, pictures=False)
    assert (await client.get(f"{path}/image")).status_code == 404
    await client.post(f"{path}/purge")
    export = (await client.post("/audit/export")).text
    assert '"purge"' in export and "the-words" not in export


async def test_a_case_has_the_controls_of_its_card(console, store, home):
    removed, client = flagged(store, "words", hate=0.95), await console.sign_in(home, "reviewer")
    page = (await client.get("/review")).text
    assert ">Confirm <kbd>" in page and "Correct an aspect" in page
    store.privacy.purge(removed.id, "colleague")
    page = (await client.get("/review")).text
    assert "Correct an aspect" not in page and "Purge it" not in page


@pytest.mark.parametrize(
    ("policy", "cause"),
    [('rules: [{name: "\\ud83d"}]', "escape"), (FLAGS.decode() + "#" * 2**16, "up to 64 KiB")],
    ids=["half an emoji", "large"],
)
async def test_a_draft_that_cannot_be_read_is_handed_back(console, home, policy, cause):
    client, form = await console.sign_in(home, "admin"), {"based_on": home.policy_id}
    assert cause in (await client.post("/tune/trial", data={"policy": policy})).json()["trial"]
    saved = await client.post("/tune", data=form | {"policy": policy})
    assert saved.status_code == 409 and cause in saved.text


async def test_drafts_are_tried_one_at_a_time(console, home, monkeypatch):
    client, in_hand, met = await console.sign_in(home, "admin"), threading.Lock(), []

    def trial(*arguments, real=tune._trial):
        met.append(in_hand.locked())
        with in_hand:
            return real(*arguments)

    monkeypatch.setattr(tune, "_trial", trial)
    draft = {"policy": preset_text("strict").decode()}
    await asyncio.gather(*(client.post("/tune/trial", data=draft) for _ in range(6)))
    assert met == [False] * 6


async def test_a_draft_is_tried_and_never_lost(console, store, home):
    decided(store, 0.55), decided(store, 0.7)
    client = await console.sign_in(home, "admin")
    text = "# Ours\r\nrules:\r\n  - name: hate\r\n    When: {Hate: 50%}  # why\r\n    do: flag\r\n"

    async def drag(to):
        moved = {"policy": text, "slider": "0-hate", "threshold": to}
        return (await client.post("/tune/trial", data=moved)).json()

    parts = await drag(0.6)
    assert parts["policy"] == text.replace("\r", "").replace("50%", '">= 0.6"')
    assert "<b>1</b> of the last 2 posts" in parts["trial"]

    async def save(policy, based_on):
        return await client.post("/tune", data={"policy": policy, "based_on": based_on})

    wrong = await save("rules: [mine", home.policy_id)
    assert wrong.status_code == 409 and "rules: [mine" in wrong.text and "Line 1" in wrong.text
    newer = store.communities.set_policy(home, FLAGS, set_by="colleague")
    stale = await save(text, home.policy_id)
    assert "Someone changed the policy" in stale.text and "# Ours" in stale.text
    assert len(store.communities.history(home)) == 2

    assert (await save(preset_text("strict").decode(), newer.policy_id)).status_code == 303
    saved = store.communities.history(home)[-1]
    assert (saved.preset, saved.set_by) == ("strict", "admin")
    assert "name: certain," in (await client.get("/tune?version=1")).text


async def test_every_page_opens_before_there_is_a_community(console):
    client = await console.sign_in()
    for path in ("/", "/review", "/tune", "/watch", "/audit", "/keys", "/openapi.json"):
        assert (await client.get(path, follow_redirects=True)).status_code == 200
    for query in ("before=0001-01-01T00:00:00%2B09:00", "before=2026-01-01", "rule=%00", "view=x"):
        assert (await client.get(f"/review?{query}")).status_code == 422
    assert (await client.post("/keys", data={"name": "x" * 2**21})).status_code == 413
    assert (await client.post("/sign-in", data={"secret": "x" * 2**11})).status_code == 413
    assert "could not be scanned" in (await client.post("/try", content=b"text")).text
    assert "humor-friendly" in (await client.post("/try?sample=harmless")).text
