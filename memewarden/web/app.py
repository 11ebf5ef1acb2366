"""Put the routes together behind one gate, and turn errors into answers."""

import asyncio
from collections.abc import Awaitable, Callable
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from memewarden.bot.adapter import Services
from memewarden.errors import MemewardenError, Refused
from memewarden.web import api, audit, gate, health, keys, review, signing, trying, tune, watch
from memewarden.web.limits import MAX_FORM_BYTES, MAX_SIGN_IN_BYTES, Turns
from memewarden.web.pages import HEADERS, render


def create_app(services: Services) -> FastAPI:
    """Return the console and the API of a running bot."""
    app = FastAPI(
        title="memewarden",
        summary="Judge images, and teach the judge.",
        version=version("memewarden"),
        # Both would load scripts from another host.
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        redirect_slashes=False,
    )
    app.state.services = services
    app.state.turns = Turns(services.settings.api_requests_per_minute)
    app.state.drafting = asyncio.Lock()
    app.include_router(api.router)
    app.include_router(trying.router, include_in_schema=False)
    app.include_router(signing.router, include_in_schema=False, max_body_size=MAX_SIGN_IN_BYTES)
    for module in (review, tune, watch, audit, keys, health):
        app.include_router(module.router, include_in_schema=False, max_body_size=MAX_FORM_BYTES)
    for error in (HTTPException, RequestValidationError):
        app.add_exception_handler(error, _failure)
    app.middleware("http")(_guard)
    return app


async def _guard(request: Request, route: Callable[[Request], Awaitable[Response]]) -> Response:
    try:
        await gate.admit(request)
        response = await route(request)
    except (HTTPException, MemewardenError, ClientDisconnect) as error:
        response = await _failure(request, error)
    response.headers.update(HEADERS)
    return response


async def _failure(request: Request, error: Exception) -> Response:
    """Say what went wrong: as a page to a person, and as JSON to a program or a page's script."""
    headers = None
    match error:
        case HTTPException(detail="Not Found"):
            status, words = 404, "There is nothing at that address."
        case HTTPException():
            status, words, headers = error.status_code, error.detail, error.headers
        case RequestValidationError():
            problems = (f"{each['loc'][-1]}: {each['msg']}." for each in error.errors())
            status, words = 422, " ".join(problems)
            if request.method == "POST" and gate.is_for_programs(request):
                words += f" {api.HOW_TO_ASK}"
        case ClientDisconnect():
            status, words = 400, "The upload broke off."
        case _:
            status, words = 409 if isinstance(error, Refused) else 503, str(error)
    if gate.is_for_programs(request) or "text/html" not in request.headers.get("accept", ""):
        return JSONResponse({"detail": words}, status, headers)
    response = render(request, "sign_in" if status == 401 else "problem", status, words=words)
    response.headers.update(headers or {})
    return response
