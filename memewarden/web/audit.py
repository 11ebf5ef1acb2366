"""The audit log, as a page and as CSV."""

import csv
import io
import unicodedata
from asyncio import to_thread
from collections.abc import AsyncIterator, Iterable
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse

from memewarden.errors import MemewardenError
from memewarden.moderation.assessment import Assessment
from memewarden.moderation.case import FollowUp
from memewarden.moderation.policy import Action
from memewarden.moderation.review import Resolution
from memewarden.store.audit import Deed
from memewarden.store.docket import Event
from memewarden.web.pages import render
from memewarden.web.visitors import Staff, Visitor

router = APIRouter(prefix="/audit")

PAGE, EXPORT_PAGE = 50, 200
COLUMNS = ("time", "community", "actor", "event", "detail", "case", "author", "hate", "text")
PHRASES: dict[str, str] = {
    Action.FLAG: "Flagged",
    Action.REMOVE: "Removed the post",
    Action.NOTIFY: "Notified the author",
    Action.TIMEOUT: "Timed the author out",
    Action.LOCK: "Locked the post",
    Action.FLAIR: "Set the flair",
    FollowUp.RELEASE: "Lifted the timeout",
    FollowUp.ACQUIT: "Withdrew the action",
    FollowUp.UPHOLD: "Told the author that it stands",
    FollowUp.APPEAL: "Appealed",
    Resolution.CONFIRMED: "Confirmed as hate",
    Resolution.CLEARED: "Marked as not hate",
    Resolution.DISMISSED: "Closed",
    Deed.CORRECT: "Corrected",
    Deed.UNDO: "Undid",
    Deed.PURGE: "Purged",
    Deed.ERASE: "Erased a member's data",
    Deed.POLICY: "Set the policy",
    Deed.SETTINGS: "Changed the settings",
    Deed.SIGN_IN: "Signed in",
    Deed.CREATE_KEY: "Made a key",
    Deed.REVOKE_KEY: "Revoked a key",
    Deed.EXPORT: "Exported the log",
}


@router.get("")
async def show(
    request: Request, visitor: Staff, before: Annotated[int, Query(ge=0, lt=2**63)] = 0
) -> Response:
    """List a page of the log, newest first."""
    events, more = await _page(visitor, before, PAGE)
    rows = []
    for event in events:
        community = visitor.names.get(event.community_id or 0, "")
        actor = event.actor
        if event.case and event.deed == FollowUp.APPEAL:
            actor = event.case.post.author_name
        elif actor:
            actor = await visitor.name_of(actor, community.partition(":")[0])
        rows.append((event, actor, community))
    return render(request, "audit", rows=rows, phrases=PHRASES, older=more and more.id)


@router.post("/export")
async def export(visitor: Staff) -> Response:
    """Send all that the visitor may see of the log, a page at a time."""
    await to_thread(visitor.store.docket.note_export, visitor.scope, visitor.person)

    async def pages() -> AsyncIterator[str]:
        # The mark tells a spreadsheet that this is UTF-8.
        yield "\ufeff" + as_csv([COLUMNS])
        before: int | None = 0
        while before is not None:
            try:
                events, more = await _page(visitor, before, EXPORT_PAGE)
            except MemewardenError as error:
                # The status has been sent, and a file that merely stopped would look whole.
                yield as_csv([_filled([None, None, None, "incomplete", error])])
                return
            yield as_csv(_cells(visitor, event) for event in events)
            before = more.id if more else None

    saved_as = {"Content-Disposition": 'attachment; filename="memewarden-audit.csv"'}
    return StreamingResponse(pages(), media_type="text/csv", headers=saved_as)


def as_csv(rows: Iterable[Iterable[object]]) -> str:
    """Return rows in which no spreadsheet finds a formula."""
    file = io.StringIO()
    csv.writer(file, quoting=csv.QUOTE_ALL).writerows(map(_inert, row) for row in rows)
    return file.getvalue()


def _inert(value: object) -> str:
    written = "" if value is None else str(value)
    text = "".join(char if char.isprintable() else " " for char in written)
    # Where the list separator is a semicolon, a spreadsheet begins a cell after each.
    return ";".join(
        f"'{part}"
        if unicodedata.normalize("NFKC", part).lstrip(' "')[:1] in tuple("=+-@")
        else part
        for part in text.split(";")
    )


async def _page(visitor: Visitor, before: int, size: int) -> tuple[list[Event], Event | None]:
    def read_after(last: Event | None) -> list[Event]:
        start = last.id if last else before
        return visitor.store.docket.events(visitor.scope, before=start, limit=size + 1)

    return await visitor.page(read_after, size, lambda one: one.case.post if one.case else None)


def _cells(visitor: Visitor, event: Event) -> list[object]:
    when, where = event.at.isoformat(timespec="seconds"), visitor.names.get(event.community_id or 0)
    cells: list[object] = [when, where, event.actor, event.deed, event.detail]
    if case := event.case:
        cells += [case.number, case.post.author_name]
        if isinstance(case.outcome, Assessment) and visitor.standing.reviews:
            cells += [f"{case.outcome.hate:.3f}", case.outcome.text]
    return _filled(cells)


def _filled(cells: list[object]) -> list[object]:
    return cells + [None] * (len(COLUMNS) - len(cells))
