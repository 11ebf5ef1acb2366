"""The tables and the indexes that only the console and the HTTP API need."""

from datetime import datetime

from sqlalchemy import BigInteger, Index
from sqlalchemy.orm import Mapped, mapped_column

from memewarden.store.schema import CaseRow, Row, RowId, Serial, now, owned_by


class PassRow(Row):
    """A login link, a session or an API key, known by its hash. The operator's has no community."""

    __tablename__ = "passes"
    # The operator revokes a key by its number, so none is used twice.
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[RowId]
    digest: Mapped[str] = mapped_column(unique=True)
    kind: Mapped[str]
    community_id: Mapped[int | None] = mapped_column(owned_by("communities.id"))
    holder: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=now)
    expires_at: Mapped[datetime | None]


class EventRow(Row):
    """A line of the audit log. It holds none of a member's words, and goes with its case."""

    __tablename__ = "events"
    __table_args__ = (Index(None, "community_id", "id"),)

    id: Mapped[RowId]
    community_id: Mapped[int | None] = mapped_column(owned_by("communities.id"))
    case_id: Mapped[str | None] = mapped_column(owned_by("cases.id"), index=True)
    at: Mapped[datetime] = mapped_column(default=now, index=True)
    actor: Mapped[str | None]
    deed: Mapped[str]
    detail: Mapped[str]


class CountRow(Row):
    """One anonymous count, which outlives the cases. `day` is the ordinal of a date in UTC."""

    __tablename__ = "counts"

    community_id: Mapped[int] = mapped_column(Serial, owned_by("communities.id"), primary_key=True)
    day: Mapped[int] = mapped_column(primary_key=True)
    measure: Mapped[str] = mapped_column(primary_key=True)
    label: Mapped[str] = mapped_column(primary_key=True)
    total: Mapped[int] = mapped_column(BigInteger)


# One for each view of the review queue. They leave out the posts that passed, which are most.
for _filters, _where in (
    ([CaseRow.resolution], CaseRow.number.is_not(None)),
    ([CaseRow.community_id, CaseRow.resolution], CaseRow.number.is_not(None)),
    ([CaseRow.community_id, CaseRow.rule, CaseRow.resolution], CaseRow.number.is_not(None)),
    ([CaseRow.appeal], CaseRow.appeal.is_not(None)),
):
    Index(
        None,
        *_filters,
        CaseRow.created_at,
        CaseRow.id,
        sqlite_where=_where,
        postgresql_where=_where,
    )
