"""Try an image: through the real queue, under every preset, keeping nothing."""

from asyncio import to_thread
from functools import cache

from fastapi import APIRouter, Request, Response

from memewarden import samples
from memewarden.bot.explainer import Finding
from memewarden.config.presets import PRESETS
from memewarden.moderation.community import nowhere
from memewarden.moderation.decision import decide
from memewarden.moderation.policy import Policy, preset
from memewarden.web.limits import MAX_UPLOAD_BYTES
from memewarden.web.pages import fragment, render
from memewarden.web.visitors import Staff

router = APIRouter()

SAMPLES = {"harmless": samples.HARMLESS, "hateful": samples.HATEFUL}


@cache
def _presets() -> dict[str, Policy]:
    return {name: preset(name) for name in PRESETS}


@router.get("/try")
async def show(request: Request, visitor: Staff) -> Response:
    """Offer a place to drop an image."""
    return render(request, "try", samples=SAMPLES, limit=MAX_UPLOAD_BYTES)


@router.post("/try")
async def judge(request: Request, visitor: Staff, sample: str = "") -> dict[str, str]:
    """Return what was found in the body, or in a sample, as a part of the page."""
    community = visitor.community or nowhere()

    async def explained(data: bytes) -> Finding:
        image = await to_thread(samples.png, SAMPLES[sample]) if sample in SAMPLES else data
        return await visitor.services.explainer.image(image, community)

    finding = await request.app.state.turns.upload(visitor.person, request, explained)
    own = {visitor.title(community.name): finding.decision} if visitor.community else {}
    presets = {name: decide(policy, finding.outcome) for name, policy in _presets().items()}
    return {"finding": fragment("finding", finding=finding, own=own, presets=presets)}
