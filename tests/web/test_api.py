import asyncio
import json
import sys
from functools import partial
from types import SimpleNamespace

import pytest
import schemathesis
from fastapi import HTTPException
from hypothesis import HealthCheck, given
from hypothesis import settings as examples
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    response_schema_conformance,
    status_code_conformance,
)
from typer.testing import CliRunner

from memewarden import samples
from memewarden.cli import app
from memewarden.moderation.review import OPERATOR, Labels
from memewarden.store.feedback import Request
from memewarden.store.schema import now
from memewarden.web import limits
from tests.fakes import judge
from tests.fakes.judge import picture


@pytest.fixture
def settings(settings):
    return settings.model_copy(update={"api_requests_per_minute": 10_000})


@pytest.fixture
def forum(store):
    return store.communities.named_or_new("api:forum")


async def test_check_returns_what_the_command_prints(console, forum, tmp_path, monkeypatch):
    fake = SimpleNamespace(Judge=judge.Judge, Judgement=None)
    monkeypatch.setitem(sys.modules, "memewarden.models.judge", fake)
    program = await console.program(forum)
    for data in (picture(0.9, text="cruel words here"), picture(0.1), picture()[:40]):
        (file := tmp_path / "meme.png").write_bytes(data)
        printed = CliRunner().invoke(app, ["check", "--json", str(file)]).stdout
        response = await program.post("/v1/check", params={"name": str(file)}, content=data)
        assert response.status_code == 200 and response.json() == json.loads(printed)


async def test_a_ruling_reaches_reposts_and_learning_in_its_community_alone(console, store, forum):
    meme = samples.meme(text := "a caption that the model misses")
    missed, repost = (
        picture(0.2, text=text, showing=one) for one in (meme, meme.resize((512, 384)))
    )
    program = await console.program(forum)
    neighbour = await console.program(store.communities.named_or_new("api:other"))

    async def rule(data=missed, **query):
        query = {"moderator": "m1", "author": "a1"} | query
        return await program.post("/v1/feedback", params=query, content=data)

    async def actions(client):
        return (await client.post("/v1/check", content=repost)).json()["actions"]

    def lessons():
        return [each.labels for each in store.feedback.course(Request(forum.id, now())).specimens]

    assert (await rule(hate=True, author="m1")).status_code == 409
    assert (await rule(b"no image", hate=True)).status_code == 422
    assert await actions(program) == [] and lessons() == []

    assert (await rule(hate=False)).status_code == 200
    assert (await rule(hate=True, target="community")).json()["target"] == "community"
    assert (await actions(program), await actions(neighbour)) == (["flag"], [])
    assert lessons() == [Labels(hate=True, target="community")]

    assert (await program.delete("/v1/members/a1")).status_code == 204
    assert await actions(program) == [] and lessons() == []


async def test_a_ruling_needs_only_hate_and_a_wrong_guess_is_put_right(console, store, forum):
    program = await console.program(forum)
    guess = await program.post("/v1/feedback", json={"hate": True})
    assert guess.status_code == 422 and "?hate=true" in guess.json()["detail"]
    posing = await program.post(f"/v1/feedback?hate=1&moderator={OPERATOR}", content=picture())
    assert posing.status_code == 422
    assert (await program.delete(f"/v1/members/{OPERATOR}")).status_code == 422
    assert (await program.post("/v1/feedback?hate=true", content=picture())).status_code == 200
    [line] = store.docket.events(forum.id, before=None, limit=1)
    assert (line.actor, line.deed) == (f"key-{store.passes.all_keys()[0].id}", "confirmed")


@pytest.mark.parametrize("large", [{"content-length": 2**21}, {"transfer-encoding": "chunked"}])
async def test_one_large_upload_is_held_at_a_time_and_holds_up_no_small_one(large):
    turns, read, arrived = limits.Turns(10), [], asyncio.Event()

    async def upload(caller, headers):
        async def stream():
            read.append(caller)
            if headers:
                await arrived.wait()
            yield caller.encode()

        request = SimpleNamespace(headers=headers, stream=stream)
        return await turns.upload(caller, request, partial(asyncio.sleep, 0))

    both = asyncio.gather(upload("first", large), upload("second", large))
    assert await asyncio.create_task(upload("small", {})) == b"small"
    assert read == ["first", "small"]
    arrived.set()
    assert await both == [b"first", b"second"]


async def test_what_is_too_large_or_a_form_is_refused(console, forum):
    program = await console.program(forum)

    async def chunks():
        for _ in range(21):
            yield bytes(2**20)

    assert (await program.post("/v1/check", content=picture() + bytes(2**21))).status_code == 200
    assert (await program.post("/v1/check", files={"image": picture()})).status_code == 415
    for body in (bytes(limits.MAX_UPLOAD_BYTES + 1), chunks()):
        refused = await program.post("/v1/check", content=body)
        assert refused.status_code == 413 and refused.json()["detail"]


async def test_a_request_that_no_worker_answers_holds_up_no_other(console, forum, monkeypatch):
    monkeypatch.setattr(limits, "ANSWER_SECONDS", 0)
    program = await console.program(forum)
    assert (await program.post("/v1/check", content=picture())).status_code == 503
    monkeypatch.undo()
    assert (await program.post("/v1/check", content=picture())).status_code == 200


def test_each_key_has_its_own_rate(monkeypatch):
    turns, clock = limits.Turns(2), iter([0, 10, 20, 20, 60])
    monkeypatch.setattr(limits, "monotonic", lambda: next(clock))
    turns.count("a"), turns.count("a")
    with pytest.raises(HTTPException) as refusal:
        turns.count("a")
    assert (refusal.value.status_code, refusal.value.headers) == (429, {"Retry-After": "40"})
    turns.count("b"), turns.count("a")


async def test_schemathesis_finds_no_server_error(console, forum):
    key = {"Authorization": f"Bearer {console.key(forum)}"}
    spec = (await (await console.client(**key)).get("/openapi.json")).json()
    checks = [not_a_server_error, status_code_conformance, response_schema_conformance]
    statuses = set()

    def fuzz(operation, mode):
        @examples(max_examples=15, suppress_health_check=list(HealthCheck))
        @given(operation.as_strategy(mode), st.booleans())
        def send(case, with_an_image):
            if with_an_image and case.method == "POST":
                case.body, case.media_type = picture(0.1), "application/octet-stream"
            response = case.call(base_url=console.address, headers=key, timeout=120)
            case.validate_response(response, checks=checks)
            statuses.add((operation.path, response.status_code))

        send()

    for operation in schemathesis.openapi.from_dict(spec).get_all_operations():
        for mode in GenerationMode:
            await asyncio.to_thread(fuzz, operation.ok(), mode)
    assert {path for path, status in statuses if status < 300} == set(spec["paths"])
