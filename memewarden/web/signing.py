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
    return await _with_session(request, go_to("/"), session)


@router.post(SIGN_OUT)
async def sign_out(request: Request) -> Response:
    """End a session, even while its platform cannot be reached."""
    return await _with_session(request, go_to(SIGN_IN), "")


async def _with_session(request: Request, response: Response, secret: str) -> Response:
    """End the browser's session, and give it another or none."""
    settings, store = request.app.state.services.settings, request.app.state.services.store
    if former := request.cookies.get(cookie_name(settings)):
        await to_thread(store.passes.sign_out, former)
    response.set_cookie(
        cookie_name(settings),
        secret,
        max_age=int(SESSION_LASTS.total_seconds()) if secret else 0,
        secure=is_secure(settings),
        httponly=True,
        samesite="lax",
    )
    return response
