"""Edit a policy, and see what the draft would have changed over past posts."""

import textwrap
from asyncio import to_thread
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, TypeVar

from fastapi import APIRouter, Form, HTTPException, Query, Request, Response

from memewarden.config.editing import as_text, with_value_at
from memewarden.config.presets import PRESETS, preset_text
from memewarden.errors import InvalidPolicy, MemewardenError
from memewarden.moderation.community import Community
from memewarden.moderation.policy import MAX_POLICY_BYTES, Policy, parse_policy
from memewarden.moderation.trial import POSTS_TRIED, changes
from memewarden.moderation.vocabulary import Score
from memewarden.store.communities import CHANGED_MEANWHILE
from memewarden.web.pages import fragment, go_to, render
from memewarden.web.plots import histogram
from memewarden.web.visitors import Administrator, Visitor

router = APIRouter(prefix="/tune")

T = TypeVar("T")

VERSIONS_SHOWN = 8
Draft = Annotated[str, Form()]


@dataclass(frozen=True)
class Slider:
    """One threshold of one rule."""

    rule: int
    aspect: str
    score: Score


@router.get("")
async def show(
    request: Request,
    visitor: Administrator,
    preset: str = "",
    version: Annotated[int, Query(ge=0)] = 0,
    saved: bool = False,
) -> Response:
    """Open the policy in force, or begin a draft from a preset or an earlier version."""
    if visitor.community is None:
        first = next(iter(visitor.names.values()), None)
        return go_to(visitor.url("/tune", community=first)) if first else render(request, "nobody")
    history = await to_thread(visitor.store.communities.history, visitor.community)
    chosen = history[version - 1 if version <= len(history) else -1]
    # A wiki page is indented, so that Reddit shows it as code.
    text = textwrap.dedent(as_text(preset_text(preset) if preset in PRESETS else chosen.text))
    return await _page(request, visitor, text, saved=saved)


@router.post("/trial")
async def trial(
    request: Request,
    visitor: Administrator,
    policy: Draft = "",
    slider: Annotated[str, Form()] = "",
    threshold: Annotated[float, Form(ge=0, le=1)] = 0,
) -> dict[str, str]:
    """Return the parts of the page that a draft changes, after moving any slider that is named."""
    return await _in_turn(request, _trial, visitor, _typed(policy), slider, threshold)


@router.post("")
async def save(
    request: Request, visitor: Administrator, based_on: Annotated[int, Form()], policy: Draft = ""
) -> Response:
    """Put a draft in force, or hand it back so that the typing is not lost."""
    community, text = _chosen(visitor), _typed(policy)
    # A preset is saved by name, so that its thresholds follow the model of each release.
    source = next((name for name in PRESETS if as_text(preset_text(name)) == text), text.encode())
    try:
        if based_on != community.policy_id:
            raise InvalidPolicy(CHANGED_MEANWHILE)
        await _in_turn(request, _read, text, community)
        await visitor.desk(community).publish(community, source, visitor.person)
    except MemewardenError as error:
        return await _page(request, visitor, text, problem=str(error))
    return go_to(visitor.url("/tune", saved=1))


async def _page(
    request: Request, visitor: Visitor, text: str, *, problem: str = "", saved: bool = False
) -> Response:
    communities = visitor.store.communities
    community = await to_thread(communities.by_id, _chosen(visitor).id)
    history = (await to_thread(communities.history, community))[: -VERSIONS_SHOWN - 1 : -1]
    return render(
        request,
        "tune",
        409 if problem else 200,
        community=community,
        draft=await _in_turn(request, _trial, visitor, text),
        presets=PRESETS,
        history=[
            (each, await visitor.name_of(each.set_by, community.platform)) for each in history
        ],
        problem=problem,
        saved=saved,
    )


async def _in_turn(request: Request, work: Callable[..., T], *arguments: object) -> T:
    """Work on one draft at a time, so that the bot keeps its threads and its memory."""
    async with request.app.state.drafting:
        return await to_thread(work, *arguments)


def _trial(visitor: Visitor, text: str, moved: str = "", threshold: float = 0) -> dict[str, str]:
    community = _chosen(visitor)
    try:
        draft = _read(text, community)
        if slider := _sliders(draft).get(moved):
            path = ("rules", slider.rule, "when", slider.aspect)
            edited = with_value_at(text.encode(), path, f"{slider.score.sign} {threshold:g}")
            # A slider that is dragged too far leaves the text as it was, so it can be dragged back.
            draft, text = parse_policy(edited, community.platform), as_text(edited)
    except InvalidPolicy as error:
        return {"policy": text, "sliders": "", "trial": fragment("trial", problem=str(error))}
    posts = visitor.store.cases.recent(community, POSTS_TRIED)
    groups = changes(community.policy, draft, posts)
    return {
        "policy": text,
        "sliders": fragment("sliders", sliders=_sliders(draft), draft=draft),
        "trial": fragment(
            "trial",
            problem="",
            draft=draft,
            tried=len(posts),
            changed=sum(map(len, groups.values())),
            groups=groups,
            plot=histogram(posts, draft),
        ),
    }


def _read(text: str, community: Community) -> Policy:
    if len(data := text.encode()) > MAX_POLICY_BYTES:
        raise InvalidPolicy(f"The editor takes a policy of up to {MAX_POLICY_BYTES // 2**10} KiB.")
    return parse_policy(data, community.platform)


def _sliders(policy: Policy) -> dict[str, Slider]:
    return {
        f"{index}-{aspect}": Slider(index, aspect, score)
        for index, rule in enumerate(policy.rules)
        for aspect in ("hate", "humor")
        if (score := getattr(rule.when, aspect))
    }


def _typed(policy: str) -> str:
    return policy.replace("\r\n", "\n")


def _chosen(visitor: Visitor) -> Community:
    if visitor.community is None:
        raise HTTPException(404, "Choose a community first.")
    return visitor.community
