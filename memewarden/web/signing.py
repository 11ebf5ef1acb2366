"""Sign in with a link, and sign out."""

from asyncio import to_thread
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from memewarden.store.passes import SESSION_LASTS
from memewarden.web.gate import SIGN_IN, SIGN_OUT, cookie_name, is_secure, unauthorised
from memewarden.web.pages import go_to
from memewarden.web.visitors import Staff

router = APIRouter()


@router.get("/")
async def home(visitor: Staff) -> Response:
    """Open the page that is of most use."""
    if not visitor.names:
        return go_to("/try")
    return go_to(visitor.url("/review" if visitor.standing.reviews else "/tune"))


@router.post(SIGN_IN)
async def sign_in(request: Request, secret: Annotated[str, Form()] = "") -> Response:
    """Trade a link's secret for a session."""
    session = await to_thread(request.app.state.services.store.passes.sign_in, secret)
    if session is None:
        raise unauthorised("That link has lapsed, or has been used.")
    return _with_cookie(request, go_to("/"), session)


@router.post(SIGN_OUT)
async def sign_out(request: Request) -> Response:
    """End a session, even while its platform cannot be reached."""
    services = request.app.state.services
    secret = request.cookies.get(cookie_name(services.settings), "")
    await to_thread(services.store.passes.sign_out, secret)
    return _with_cookie(request, go_to(SIGN_IN), "")


def _with_cookie(request: Request, response: Response, secret: str) -> Response:
    settings = request.app.state.services.settings
    response.set_cookie(
        cookie_name(settings),
        secret,
        max_age=int(SESSION_LASTS.total_seconds()) if secret else 0,
        secure=is_secure(settings),
        httponly=True,
        samesite="lax",
    )
    return response
