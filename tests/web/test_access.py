import itertools
import logging
import pkgutil
import re
from dataclasses import replace
from importlib import import_module

import httpx
import pytest
from pydantic import HttpUrl

from memewarden import web
from memewarden.store.docket import View
from memewarden.store.passes import Kind
from memewarden.web.app import create_app
from tests.fakes.judge import picture
from tests.fakes.posts import FLAGS, decided, set_up, sql
from tests.web.conftest import HIDDEN, flagged

MODULES = [import_module(f"{web.__name__}.{m.name}") for m in pkgutil.iter_modules(web.__path__)]
ROUTES = [
    (method, route.path)
    for module in MODULES
    for route in getattr(getattr(module, "router", None), "routes", ())
    for method in route.methods
]
FORM = {"policy": FLAGS.decode(), "target": "individual", "name": "x", "scope": "test:away"}


def every_request(case_id="abc", member="7"):
    """Each route there is, so that a new one is tested from the day that it is added."""
    verbs = ("confirm", "clear", "undo", "purge")
    return sorted(
        {
            (method, path.format(case_id=case_id, verb=verb, number=1, member=member))
            for (method, path), verb in itertools.product(ROUTES, verbs)
        }
    )


def state_of(store, case):
    return store.cases.get(case.id), store.communities.history(case.community)


async def test_nothing_but_the_health_checks_answers_a_stranger(console, home):
    link = console.store.passes.link().partition("#")[2]
    session = (await console.sign_in()).cookies["memewarden"]
    strangers = [
        await console.client(),
        await console.client(Cookie=f"memewarden={link}", Authorization=f"Bearer {session}"),
        await console.client(Cookie=f"memewarden={console.key(home)}", Authorization="Bearer"),
    ]
    others = [("GET", path) for path in ("/openapi.json", "/docs", "/sign-in", "/nowhere")]
    assert len(every_request()) > 25
    for client, (method, path) in itertools.product(strangers, every_request() + others):
        response = await client.request(method, path)
        if path.startswith("/health/"):
            assert all(isinstance(value, bool) for value in response.json().values())
        else:
            assert response.status_code == (303 if path == "/sign-out" else 401), path


async def test_a_link_outlasts_a_preview_works_once_and_is_kept_nowhere(console, settings, caplog):
    for logger in ("memewarden", "uvicorn"):
        caplog.set_level(logging.INFO, logger)
    link, late = console.store.passes.link(), console.store.passes.link()
    secret, scanner = link.partition("#")[2], await console.client()
    assert "set-cookie" not in (await scanner.get(link)).headers

    operator = await console.follow(link)
    page = await operator.get("/try")
    assert page.status_code == 200 and page.headers["cache-control"] == "no-store"
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert "unsafe" not in page.headers["content-security-policy"]
    assert (await scanner.post("/sign-in", data={"secret": secret})).status_code == 401

    cookie = operator.cookies["memewarden"]
    files = b"".join(file.read_bytes() for file in settings.data_dir.iterdir() if file.is_file())
    assert not any(each.encode() in files + caplog.text.encode() for each in (secret, cookie))

    other = await console.sign_in()
    await operator.post("/sign-out")
    assert (await scanner.get("/try", headers={"Cookie": f"memewarden={cookie}"})).is_error
    sql(settings.data_dir, "UPDATE passes SET expires_at = created_at")
    assert (await other.get("/try")).status_code == 401
    assert (await scanner.post("/sign-in", data={"secret": late.partition("#")[2]})).is_error


async def test_a_new_link_ends_the_session_that_it_replaces(console, store, home):
    browser = await console.sign_in()
    former = browser.cookies["memewarden"]
    await browser.post("/sign-in", data={"secret": "lapsed"})
    assert store.passes.find(Kind.SESSION, former)
    secret = store.passes.link(home, "reviewer").partition("#")[2]
    await browser.post("/sign-in", data={"secret": secret})
    assert store.passes.find(Kind.SESSION, former) is None
    assert (await browser.get("/review")).status_code == 200


async def test_one_community_reaches_nothing_of_another_by_any_route(console, store, home):
    away = set_up(store, "away", FLAGS + b"# their-policy\n")
    theirs = flagged(store, "their-words", "away", picture=b"their-picture")
    store.reviews.correct(theirs.id, "their-moderator", theirs.review.labels)
    before = state_of(store, theirs)
    aims = [
        {},
        {"community": away.name},
        {"case": theirs.id, "last": theirs.id, "then": theirs.id, "done": "clear"},
        {"number": theirs.number, "version": 1, "hate": True, "moderator": "m"},
    ]
    program = await console.program(home)
    requests = [each for each in every_request(theirs.id) if each[1] != "/sign-out"]
    person = await console.sign_in(home, "reviewer-admin")
    for (method, path), aim in itertools.product(requests, aims):
        client = program if path.startswith("/v1/") else person
        form = FORM | {"based_on": away.policy_id} if method == "POST" else None
        response = await client.request(method, path, params=aim, data=form)
        assert response.status_code < 500 or path == "/health/ready"
        assert b"their-" not in response.content, (path, aim)
        assert response.is_error or theirs.id not in path
    assert state_of(store, theirs) == before

    owner = await console.sign_in(away, "reviewer-admin")
    assert (await owner.get(f"/review/{theirs.id}/image")).content == b"their-picture"
    for path, words in (("/review", "words"), ("/tune", "policy"), ("/audit", "moderator")):
        assert f"their-{words}" in (await owner.get(path)).text


async def test_a_forged_request_changes_nothing(console, store, home):
    case, operator = flagged(store, "words"), await console.sign_in()
    before, link = state_of(store, case), store.passes.link().partition("#")[2]
    form = FORM | {"based_on": home.policy_id, "secret": link}
    changes = [path for method, path in every_request(case.id) if method == "POST"]
    del operator.headers["Origin"]
    for origin in ("https://elsewhere.test", "http://127.0.0.1:1", "null", None):
        for path in (each for each in changes if not each.startswith("/v1/")):
            headers = {"Origin": origin} if origin else {}
            aim = {"community": home.name}
            response = await operator.post(path, params=aim, data=form, headers=headers)
            assert response.status_code == 403, path
    assert state_of(store, case) == before and store.passes.all_keys() == []

    cookie = {"Cookie": f"memewarden={operator.cookies['memewarden']}"}
    for host, status in (("localhost:1", 200), ("rebound.test", 400), ("[", 400), ("", 400)):
        response = await operator.get("/review", headers=cookie | {"Host": host})
        assert response.status_code == status, host
    assert (await operator.get("/health/live", headers={"Host": "bot:8750"})).status_code == 200


async def test_behind_a_proxy_only_its_address_is_trusted(services, store):
    public = "https://mod.example.org"
    settings = services.settings.model_copy(update={"console_url": HttpUrl(public)})
    transport = httpx.ASGITransport(create_app(replace(services, settings=settings)))
    store.passes.set_address(public)
    form = {"secret": store.passes.link().partition("#")[2]}
    async with httpx.AsyncClient(transport=transport, base_url=public) as client:
        plain = await client.post("/sign-in", data=form, headers={"Origin": f"http{public[5:]}"})
        response = await client.post("/sign-in", data=form, headers={"Origin": public})
        assert plain.status_code == 403 and (await client.get("/try")).status_code == 200
    assert re.fullmatch("__Host-.*HttpOnly.*SameSite=lax; Secure", response.headers["set-cookie"])


@pytest.mark.parametrize(
    ("person", "barred"),
    [("reviewer", ("/tune", "/keys")), ("admin", ("/review", "/keys"))],
)
async def test_reviewing_and_administering_are_apart(console, store, home, person, barred):
    case, client = flagged(store, "the-words"), await console.sign_in(home, person)
    before = state_of(store, case)
    for method, path in every_request(case.id):
        if path.startswith(barred):
            form = FORM | {"based_on": home.policy_id} if method == "POST" else None
            assert (await client.request(method, path, data=form)).status_code == 403, path
    assert state_of(store, case) == before
    assert (await client.get("/", follow_redirects=True)).status_code == 200
    assert ("the-words" in (await client.post("/audit/export")).text) == (person == "reviewer")


async def test_a_hidden_channel_and_ones_own_post_are_out_of_reach(console, store, home):
    own = decided(store, 0.7, author="reviewer")
    hidden = [decided(store, 0.7, channel=HIDDEN, author_name="their-name") for _ in range(27)][-1]
    store.reviews.correct(hidden.id, "colleague", hidden.review.labels)
    client = await console.sign_in(home, "reviewer")

    queue = (await client.get("/review")).text
    assert own.id in queue and "your own post" in queue and "their-name" not in queue
    assert "their-name" not in (await client.post("/audit/export")).text
    assert (await client.get("/review/number", params={"number": hidden.number})).status_code == 404
    for method, path in every_request(hidden.id):
        assert hidden.id not in path or (await client.request(method, path)).status_code == 404
    assert "own post" in (await client.post(f"/review/{own.id}/clear")).text
    assert store.docket.count(View.WAITING, home.id, limit=100) == 28


async def test_a_key_is_for_one_job_and_ends_when_it_is_revoked(console, store, home):
    operator, scraper = await console.sign_in(), await console.program(None)
    made = await operator.post("/keys", data={"name": "<i>plugin", "scope": "api:Forum"})
    [secret] = re.findall(r'id="secret">(\w+)', made.text)
    program = await console.client(Authorization=f"Bearer {secret}")
    page = (await operator.get("/keys")).text
    assert "&lt;i&gt;plugin" in page and "api:forum" in page and secret not in page

    assert "memewarden_" in (await scraper.get("/metrics")).text
    assert (await scraper.post("/v1/check", content=picture())).status_code == 403
    assert (await program.get("/metrics")).status_code == 403
    assert (await program.post("/v1/check", content=picture())).status_code == 200
    await operator.post(f"/keys/{store.passes.all_keys()[-1].id}/revoke")
    assert (await program.post("/v1/check", content=picture())).status_code == 401
