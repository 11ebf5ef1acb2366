"""The HTTP API. docs/api.md is its manual."""

import hashlib
from asyncio import to_thread
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.security import HTTPBearer
from pydantic import AfterValidator, BaseModel, Field

from memewarden.bot.adapter import Services
from memewarden.bot.explainer import Finding
from memewarden.moderation.assessment import Assessment, Stance, Target
from memewarden.moderation.community import Community
from memewarden.moderation.decision import decide
from memewarden.moderation.policy import Action
from memewarden.moderation.review import ERASED, OPERATOR, Labels
from memewarden.moderation.verdicts import json_line
from memewarden.store.archive import Arrival, Entry
from memewarden.store.passes import Pass
from memewarden.web.limits import MAX_UPLOAD_BYTES, Turns

HOW_TO_ASK = "The body is the image's own bytes, and the rest goes in the query, as in ?hate=true."
IMAGE: dict[str, Any] = {
    "requestBody": {
        "description": f"The image's bytes, at most {MAX_UPLOAD_BYTES // 2**20} MiB.",
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}
REFUSALS = {
    401: "The key is missing or revoked.",
    403: "The key is not a community's.",
    408: "The upload was too slow.",
    409: "The ruling is on the moderator's own post.",
    413: "The image is too large.",
    415: "The body is a form.",
    422: "A parameter is wrong, or the image of a ruling cannot be read.",
    429: "The key is over its rate. Retry-After says for how long.",
    503: "No worker answered, or the database is down.",
}


def _not_the_operator(person: str) -> str:
    if person == OPERATOR:
        raise ValueError("that id is the operator's")
    return person


Person = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$"), AfterValidator(_not_the_operator)]


class Problem(BaseModel):
    """Why nothing was done."""

    detail: str


class Unscanned(BaseModel):
    """What the policy asks for an image that could not be read, and why it could not."""

    path: str
    actions: list[Action]
    rule: str | None
    error: str


class Scanned(Assessment):
    """The verdict on an image. Only one that draws an action has keywords."""

    path: str
    actions: list[Action]
    rule: str | None
    keywords: list[str]
    words: list[str]
    symbol: bool
    sentence: str | None
    boxed: None
    error: None


class Ruled(Labels):
    """A ruling as it was recorded. `digest` is the SHA-256 of the file."""

    digest: str


@dataclass(frozen=True)
class _Caller:
    services: Services
    turns: Turns
    key: Pass
    community: Community

    @property
    def person(self) -> str:
        """Whom the audit log names when the program names nobody."""
        return f"key-{self.key.id}"


async def _caller(request: Request) -> _Caller:
    services, key = request.app.state.services, request.state.key
    if key.community_id is None:
        raise HTTPException(403, "That key reads only the metrics. Make one for a community.")
    community = await to_thread(services.store.communities.by_id, key.community_id)
    return _Caller(services, request.app.state.turns, key, community)


Caller = Annotated[_Caller, Depends(_caller)]

router = APIRouter(
    prefix="/v1",
    # The gate has checked the key. This puts it in the spec.
    dependencies=[Depends(HTTPBearer(scheme_name="key", auto_error=False))],
    responses={code: {"model": Problem, "description": why} for code, why in REFUSALS.items()},
)


@router.post("/check", response_model=Scanned | Unscanned, openapi_extra=IMAGE)
async def check(
    request: Request,
    caller: Caller,
    name: Annotated[str, Query(max_length=255, description="Comes back as `path`.")] = "image",
) -> Response:
    """Judge an image under the community's policy and rulings. Only a count is kept."""
    services, community, began = caller.services, caller.community, datetime.now(UTC)
    checked = partial(services.explainer.check, name, community=community)
    verdict = await caller.turns.upload(caller.key.id, request, checked)
    delay, flagged = datetime.now(UTC) - began, verdict.decision.acts
    await to_thread(services.store.figures.count_check, community.id, delay, flagged=flagged)
    return Response(json_line(verdict), media_type="application/json")


@router.post("/feedback", openapi_extra=IMAGE)
async def feedback(
    request: Request,
    caller: Caller,
    hate: bool,
    moderator: Annotated[Person | None, Query(description="Your id of who ruled.")] = None,
    author: Annotated[Person | None, Query(description="And of who posted.")] = None,
    target: Target | None = None,
    stance: Stance | None = None,
    humor: bool | None = None,
) -> Ruled:
    """Rule on an image. That applies to its reposts at once, and is learnt from."""
    services, community = caller.services, caller.community

    async def judged(data: bytes) -> tuple[Finding, str]:
        return await services.explainer.judge(data, community), hashlib.sha256(data).hexdigest()

    finding, digest = await caller.turns.upload(caller.key.id, request, judged)
    found, labels = finding.outcome, Labels(hate=hate, target=target, stance=stance, humor=humor)
    if not (isinstance(found, Assessment) and finding.picture):
        raise HTTPException(422, finding.sentence)
    entry = Entry(
        labels,
        author or ERASED,
        moderator or caller.person,
        digest,
        finding.picture,
        found.text,
        finding.fingerprint,
    )
    flagged = decide(community.policy, found.model_copy(update={"precedent": None})).acts
    await to_thread(
        services.store.archive.rule,
        community,
        Arrival(entry, found, finding.features, finding.model_version),
        flagged=flagged,
        key=caller.key.holder,
    )
    return Ruled(digest=digest, **dict(labels))


@router.delete("/members/{member}", status_code=204)
async def erase(caller: Caller, member: Person) -> None:
    """Erase all that is held about one person in the community, and what was learnt from it."""
    caller.turns.count(caller.key.id)
    privacy = caller.services.store.privacy
    await to_thread(privacy.erase_member, caller.community, member, by=caller.person)
