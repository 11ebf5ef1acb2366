"""The review queue. Every ruling is the store's own, as from a card."""

from asyncio import to_thread
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Form, HTTPException, Path, Query, Request, Response
from pydantic import AwareDatetime, Field

from memewarden.moderation import wording
from memewarden.moderation.assessment import CLASSES, Stance, Target
from memewarden.moderation.case import Case
from memewarden.moderation.decision import (
    NOT_SCANNED_RULE,
    REPORTED_RULE,
    REPOST_RULE,
    SECOND_OPINION_RULE,
)
from memewarden.moderation.review import Labels
from memewarden.store.docket import Summary, View
from memewarden.web.pages import go_to, render
from memewarden.web.visitors import NO_SUCH_CASE, Reviewer, Visitor

router = APIRouter(prefix="/review")

PAGE = 25
MOST_COUNTED = 100
CASE_ID = r"^[\w-]{1,64}$"
BUILT_IN_RULES = (NOT_SCANNED_RULE, REPORTED_RULE, REPOST_RULE, SECOND_OPINION_RULE)
VIEWS = {
    View.WAITING: "Waiting",
    View.APPEALED: "Appeals",
    View.CONFIRMED: "Confirmed",
    View.CLEARED: "Not hate",
    View.DISMISSED: "Closed",
}
Verb = Literal["confirm", "clear", "undo", "purge"]
Moment = Annotated[AwareDatetime, Field(gt=datetime(2, 1, 1), lt=datetime(9999, 1, 1))]
CaseId = Annotated[str, Path(pattern=CASE_ID)]
NamedCase = Annotated[str | None, Query(pattern=CASE_ID)]


@dataclass(frozen=True)
class Place:
    """A page of the queue, which every link and form carries along."""

    view: View = View.WAITING
    rule: Annotated[str, Query(pattern=r"^[^\x00]*$")] = ""
    before: Moment | None = None
    after: NamedCase = None

    def url(self, visitor: Visitor, path: str = "", **query: object) -> str:
        """Return an address that comes back to this page."""
        place = vars(self) | {"before": self.before and self.before.isoformat()}
        return visitor.url(f"/review{path}", **place | query)

    def past(self, row: Summary | None) -> "Place":
        """Return the page that follows a row."""
        return replace(self, before=row.opened_at, after=row.id) if row else self


Here = Annotated[Place, Depends()]


@router.get("")
async def show(
    request: Request,
    visitor: Reviewer,
    place: Here,
    case: NamedCase = None,
    done: Verb | None = None,
    last: NamedCase = None,
) -> Response:
    """List a page of cases beside one of them. `done` is what was just done to the case `last`."""
    docket, community = visitor.store.docket, visitor.community

    def read_after(row: Summary | None) -> list[Summary]:
        page = place.past(row)
        before = (page.before, page.after or "") if page.before else None
        rule = place.rule if community else None
        return docket.cases(place.view, visitor.scope, rule=rule, before=before, limit=PAGE + 1)

    rows, more = await visitor.page(read_after, PAGE, lambda row: row.post)
    ids = [row.id for row in rows]
    # Since a ruling's page was drawn, the case after it can have gone, or been ruled on.
    wanted = case if case and (case in ids or not last) else next(iter(ids), None)
    shown = await visitor.case(wanted) if wanted else None
    index = ids.index(shown.id) if shown and shown.id in ids else None
    counts = {
        view: await to_thread(docket.count, view, visitor.scope, limit=MOST_COUNTED)
        for view in (View.WAITING, View.APPEALED)
    }
    rules = [rule.name for rule in community.policy.rules] if community else []
    return render(
        request,
        "review",
        place=place,
        views=VIEWS,
        counts=counts,
        most_counted=MOST_COUNTED,
        rules=dict.fromkeys([*rules, *BUILT_IN_RULES]),
        rows=rows,
        older=more and place.past(more),
        previous=ids[index - 1] if index else None,
        following=next(iter(ids if index is None else ids[index + 1 :]), None),
        case=shown,
        said=shown and await _words(visitor, shown),
        classes=CLASSES,
        done=done,
        last=last,
    )


@router.get("/number")
async def find(visitor: Reviewer, number: Annotated[int, Query(gt=0, lt=2**31)]) -> Response:
    """Go to a case of the chosen community by its number."""
    cases, community = visitor.store.cases, visitor.community
    case_id = await to_thread(cases.find, community, number=number) if community else None
    return go_to(visitor.url("/review", case=(await visitor.case(case_id)).id))


@router.get("/{case_id}/image")
async def image(visitor: Reviewer, case_id: CaseId) -> Response:
    """Return a case's picture, unless its community wants none shown."""
    case = await visitor.case(case_id)
    picture = case.deciding_image.boxed or case.deciding_image.evidence
    if not (picture and case.community.options.pictures):
        raise HTTPException(404, NO_SUCH_CASE)
    return Response(picture, media_type="image/jpeg")


@router.post("/{case_id}/correct")
async def correct(
    visitor: Reviewer,
    case_id: CaseId,
    place: Here,
    target: Annotated[Target | None, Form()] = None,
    stance: Annotated[Stance | None, Form()] = None,
    humor: Annotated[bool | None, Form()] = None,
) -> Response:
    """Put some aspects right, and stay on the case."""
    case, labels = await visitor.case(case_id), Labels(target=target, stance=stance, humor=humor)
    if labels != Labels():
        await to_thread(visitor.store.reviews.correct, case.id, visitor.person, labels)
    return go_to(place.url(visitor, case=case.id))


@router.post("/{case_id}/{verb}")
async def rule(
    visitor: Reviewer, case_id: CaseId, verb: Verb, place: Here, then: NamedCase = None
) -> Response:
    """Rule on a case and go on to the case `then`, or else undo or purge it and stay."""
    case, store, person = await visitor.case(case_id), visitor.store, visitor.person
    if verb in ("confirm", "clear"):
        await to_thread(store.reviews.rule, case.id, person, hate=verb == "confirm")
        return go_to(place.url(visitor, case=then, done=verb, last=case.id))
    await to_thread(store.reviews.undo if verb == "undo" else store.privacy.purge, case.id, person)
    return go_to(place.url(visitor, case=case.id, done=verb))


async def _words(visitor: Visitor, case: Case) -> dict[str, object]:
    """What a card would say of a case."""
    image, people = case.deciding_image, (case.review.moderator, case.review.reported_by)
    names = {each: await visitor.name_of(each, case.post.platform) for each in people if each}
    return {
        "heading": wording.heading(case),
        "controls": wording.controls(case),
        "unsaid": wording.unsaid(case),
        "image": wording.which_image(case, str),
        "lines": [*wording.report(case), *wording.rulings(case, names.__getitem__)],
        "appeal": case.review.appeal and wording.APPEALS[case.review.appeal],
        "has_picture": bool(image.evidence and case.community.options.pictures),
    }
