"""Page through the cases that drew an action, and through the audit log, at any size."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Select, func, literal, select, tuple_

from memewarden.moderation.assessment import Outcome
from memewarden.moderation.policy import Action
from memewarden.moderation.post import Post
from memewarden.moderation.review import Appeal
from memewarden.store.audit import Deed, record
from memewarden.store.cipher import Cipher
from memewarden.store.console_schema import EventRow
from memewarden.store.database import Sessions
from memewarden.store.records import read_outcome, read_post
from memewarden.store.schema import CaseRow, ImageRow, UtcDateTime

S = TypeVar("S", bound=Select[*tuple[Any, ...]])

_DECIDING = (ImageRow.case_id == CaseRow.id) & (ImageRow.position == CaseRow.deciding_position)


class View(StrEnum):
    """A part of the review queue. The last three are resolutions."""

    WAITING = "waiting"
    APPEALED = "appealed"
    CONFIRMED = "confirmed"
    CLEARED = "cleared"
    DISMISSED = "dismissed"


@dataclass(frozen=True)
class Summary:
    """As much of a case as a list shows."""

    id: str
    number: int | None
    opened_at: datetime
    rule: str | None
    appealed: bool
    post: Post
    outcome: Outcome


@dataclass(frozen=True)
class Event:
    """A line of the audit log. With no actor, the bot did it."""

    id: int
    at: datetime
    community_id: int | None
    actor: str | None
    deed: str
    detail: str
    case: Summary | None


@dataclass(frozen=True)
class Docket:
    """Pages begin after a row, never at an offset. With no community, they cover them all."""

    sessions: Sessions
    cipher: Cipher

    def cases(
        self,
        view: View,
        community_id: int | None,
        *,
        rule: str | None = None,
        before: tuple[datetime, str] | None = None,
        limit: int,
    ) -> list[Summary]:
        """Return the newest cases in a view that come after one's opening time and id."""
        rows = _in_view(select(CaseRow, ImageRow).join(ImageRow, _DECIDING), view, community_id)
        if rule:
            rows = rows.where(CaseRow.rule == rule)
        if before:
            place = tuple_(literal(before[0], UtcDateTime), literal(before[1]))
            rows = rows.where(tuple_(CaseRow.created_at, CaseRow.id) < place)
        with self.sessions.begin() as session:
            return [
                self._summary(case, image) for case, image in session.execute(rows.limit(limit))
            ]

    def count(self, view: View, community_id: int | None, *, limit: int) -> int:
        """Count the cases in a view, up to a limit."""
        some = _in_view(select(CaseRow.id), view, community_id).limit(limit).subquery()
        with self.sessions.begin() as session:
            return session.scalars(select(func.count()).select_from(some)).one()

    def events(self, community_id: int | None, *, before: int | None, limit: int) -> list[Event]:
        """Return the newest lines of the audit log that come after one's id."""
        rows = (
            select(EventRow, CaseRow, ImageRow)
            .outerjoin(CaseRow, CaseRow.id == EventRow.case_id)
            .outerjoin(ImageRow, _DECIDING)
        )
        if community_id is not None:
            rows = rows.where(EventRow.community_id == community_id)
        if before:
            rows = rows.where(EventRow.id < before)
        with self.sessions.begin() as session:
            return [
                Event(
                    *(row.id, row.at, row.community_id, row.actor, row.deed, row.detail),
                    case=self._summary(case, image) if image else None,
                )
                for row, case, image in session.execute(
                    rows.order_by(EventRow.id.desc()).limit(limit)
                )
            ]

    def note_export(self, community_id: int | None, person: str) -> None:
        """Record that someone took a copy of the audit log."""
        with self.sessions.begin() as session:
            record(session, community_id, person, Deed.EXPORT)

    def _summary(self, case: CaseRow, image: ImageRow) -> Summary:
        return Summary(
            id=case.id,
            number=case.number,
            opened_at=case.created_at,
            rule=case.rule,
            appealed=case.appeal == Appeal.OPEN,
            post=read_post(self.cipher, case),
            outcome=read_outcome(self.cipher, image),
        )


def _in_view(rows: S, view: View, community_id: int | None) -> S:
    """Filter and order in the terms of the partial indexes, or the database cannot use them."""
    owner: ColumnElement[int] = CaseRow.community_id.expression
    rows = rows.order_by(CaseRow.created_at.desc(), CaseRow.id.desc())
    match view:
        case View.APPEALED:
            # Open appeals are few, and adding nothing keeps the planner off a community's index.
            rows, owner = rows.where(CaseRow.appeal == Appeal.OPEN), owner + 0
        case View.WAITING:
            rows = rows.where(CaseRow.number.is_not(None), CaseRow.resolution.is_(None))
            rows = rows.where(CaseRow.actions.any(action=Action.FLAG))
        case _:
            rows = rows.where(CaseRow.number.is_not(None), CaseRow.resolution == view)
    return rows if community_id is None else rows.where(owner == community_id)
