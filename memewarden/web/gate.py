"""Who is let in. Every request passes here before any route is looked for."""

from asyncio import to_thread
from ipaddress import ip_address

from fastapi import HTTPException, Request
from yarl import URL

from memewarden.bot.adapter import Services
from memewarden.bot.desk import LOOPBACK
from memewarden.config.settings import Settings
from memewarden.store.passes import Kind
from memewarden.web.visitors import identify

SIGN_IN, SIGN_OUT = "/sign-in", "/sign-out"
HEALTH_CHECKS = ("/health/live", "/health/ready")
NO_KEY = 'Send a key that has not been revoked, as "Authorization: Bearer KEY".'
WRONG_HOST = "The console does not go by that name. To give it one, set MEMEWARDEN_CONSOLE_URL."
FORGED = (
    "That request did not come from a page of the console, so nothing was done. "
    "Behind a proxy, MEMEWARDEN_CONSOLE_URL must be the address that the browser shows."
)


def unauthorised(words: str = "") -> HTTPException:
    """Return the refusal of someone who has no login or key."""
    return HTTPException(401, words or "Please sign in.", {"WWW-Authenticate": "Bearer"})


def is_for_programs(request: Request) -> bool:
    """Whether a request needs a key. A login will not do there, nor a key anywhere else."""
    path = request.scope["path"]
    reads_spec = path == request.app.openapi_url and "authorization" in request.headers
    return path.startswith("/v1/") or path == "/metrics" or reads_spec


def cookie_name(settings: Settings) -> str:
    """Return the session cookie's name. Under HTTPS, its prefix keeps other subdomains off it."""
    return "__Host-memewarden" if is_secure(settings) else "memewarden"


def is_secure(settings: Settings) -> bool:
    """Whether people reach the console through HTTPS."""
    return bool(settings.console_url and settings.console_url.scheme == "https")


async def admit(request: Request) -> None:
    """Note a request's `key` or `visitor` in its state, or raise HTTPException."""
    services: Services = request.app.state.services
    path, find = request.scope["path"], services.store.passes.find
    if path in HEALTH_CHECKS:
        return
    if is_for_programs(request):
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        key = await to_thread(find, Kind.KEY, secret.strip())
        if key is None or scheme.lower() != "bearer":
            raise unauthorised(NO_KEY)
        request.state.key = key
        return
    _check_origin(request, services.settings)
    if request.method == "POST" and path in (SIGN_IN, SIGN_OUT):
        return
    secret = request.cookies.get(cookie_name(services.settings), "")
    session = await to_thread(find, Kind.SESSION, secret) if secret else None
    # A link's page is this refusal, whoever is signed in already.
    if session is None or path == SIGN_IN:
        raise unauthorised()
    visitor = await identify(services, session, request.query_params.get("community"))
    if visitor is None:
        await to_thread(services.store.passes.sign_out, secret)
        raise unauthorised("You no longer hold a moderator's role there, so you are signed out.")
    request.state.visitor = visitor


def _check_origin(request: Request, settings: Settings) -> None:
    """Refuse a name that an attacker's DNS could point here, and a change from another site."""
    public = URL(str(settings.console_url)).origin() if settings.console_url else None
    try:
        direct = URL(f"http://{request.headers.get('host', '')}").origin()
    except ValueError:
        raise HTTPException(400, WRONG_HOST) from None
    names = (*LOOPBACK, settings.console_host, public.host if public else None)
    if direct.host not in names and not _is_address(direct.host or ""):
        raise HTTPException(400, WRONG_HOST)
    # A browser names the page's origin in every POST, and no page can change that.
    origins = [str(public)] if public else [str(direct)]
    if request.method not in ("GET", "HEAD") and request.headers.get("origin") not in origins:
        raise HTTPException(403, FORGED)


def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True
