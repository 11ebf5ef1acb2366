"""Render pages. Each carries its own style and script, so that nothing else need be served."""

import hashlib
from base64 import b64encode
from datetime import UTC, datetime
from importlib.resources import files

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from memewarden.moderation.assessment import Assessment

STYLE, SCRIPT = (
    files(__package__).joinpath(name).read_text("utf-8") for name in ("console.css", "console.js")
)


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; style-src {_hash(STYLE)}; script-src {_hash(SCRIPT)}; "
        "img-src 'self' data:; connect-src 'self'; form-action 'self'; base-uri 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def ago(moment: datetime) -> str:
    """Say roughly how long ago a moment was."""
    seconds = (datetime.now(UTC) - moment).total_seconds()
    for unit, length in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= length:
            return f"{seconds // length:.0f} {unit} ago"
    return "just now"


templates = Environment(
    loader=PackageLoader("memewarden.web"),
    autoescape=True,
    undefined=StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.globals |= {"style": Markup(STYLE), "script": Markup(SCRIPT)}
templates.filters |= {
    "ago": ago,
    "base64": lambda data: b64encode(data).decode(),
    "percent": "{:.0%}".format,
    "thousands": "{:,}".format,
}
templates.tests["scanned"] = lambda outcome: isinstance(outcome, Assessment)


def fragment(name: str, **context: object) -> str:
    """Return a template's HTML."""
    return templates.get_template(f"{name}.html").render(context)


def render(request: Request, name: str, status: int = 200, **context: object) -> HTMLResponse:
    """Return a page, framed for whoever is signed in."""
    visitor = getattr(request.state, "visitor", None)
    return HTMLResponse(fragment(name, visitor=visitor, page=name, **context), status)


def go_to(url: str) -> RedirectResponse:
    """Send the browser on, so that a reload repeats nothing."""
    return RedirectResponse(url, 303)
