"""The operator's page for making and revoking keys."""

from asyncio import to_thread
from typing import Annotated

from fastapi import APIRouter, Form, Path, Request, Response

from memewarden.web.pages import go_to, render
from memewarden.web.visitors import Operator, Visitor

router = APIRouter(prefix="/keys")


@router.get("")
async def show(request: Request, visitor: Operator) -> Response:
    """List the keys."""
    return await _page(request, visitor)


@router.post("")
async def create(
    request: Request,
    visitor: Operator,
    name: Annotated[str, Form()],
    scope: Annotated[str, Form()],
) -> Response:
    """Make a key to a community, and show it this once."""
    community = await to_thread(visitor.store.communities.named_or_new, scope.strip())
    secret = await to_thread(visitor.store.passes.create_key, community, name)
    return await _page(request, visitor, secret)


@router.post("/{number}/revoke")
async def revoke(visitor: Operator, number: Annotated[int, Path(gt=0, lt=2**63)]) -> Response:
    """End a key."""
    await to_thread(visitor.store.passes.revoke_key, number)
    return go_to(visitor.url("/keys"))


async def _page(request: Request, visitor: Visitor, secret: str = "") -> Response:
    keys = await to_thread(visitor.store.passes.all_keys)
    names = await to_thread(visitor.store.communities.names)
    return render(request, "keys", keys=keys, names=names, secret=secret)
