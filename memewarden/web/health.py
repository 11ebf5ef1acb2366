"""Health checks, which need no key and name no community, and the metrics, which need one."""

from asyncio import to_thread

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import JSONResponse

from memewarden.bot import metrics

router = APIRouter()


@router.get("/health/live")
async def live(request: Request) -> Response:
    """Say whether the bot is still turning."""
    is_live = request.app.state.services.vitals.is_live()
    return JSONResponse({"live": is_live}, 200 if is_live else 503)


@router.get("/health/ready")
async def ready(request: Request) -> Response:
    """Say of each part whether it works."""
    parts = request.app.state.services.vitals.readiness()
    return JSONResponse(parts, 200 if parts and all(parts.values()) else 503)


@router.get("/metrics")
async def scrape(request: Request) -> Response:
    """Give Prometheus the figures of the whole installation."""
    if request.state.key.community_id is not None:
        raise HTTPException(403, "That takes a key from `memewarden keys create --operator`.")
    return Response(await to_thread(metrics.render), media_type=metrics.CONTENT_TYPE)
