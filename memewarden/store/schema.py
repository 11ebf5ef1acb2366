"""The tables. A change here needs a migration; docs/architecture.md says how to write one."""

from datetime import UTC, datetime
from typing import Annotated, Any

from sqlalchemy import (
    JSON,
    BigInteger,
    DateTime,
    Dialect,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    TypeDecorator,
    UniqueConstraint,
    text,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

# SQLite numbers rows by itself only in a column typed INTEGER.
Serial = BigInteger().with_variant(Integer, "sqlite")
RowId = Annotated[int, mapped_column(Serial, primary_key=True)]

# Bytes that went through Cipher.seal.
Sealed = bytes

_KEPT = text("evidence IS NOT NULL")


def now() -> datetime:
    """Return the present moment in UTC."""
    return datetime.now(UTC)


class UtcDateTime(TypeDecorator[datetime]):
    """A moment, stored in UTC with no zone so that every database reads it alike."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class Row(DeclarativeBase):
    """The base of every table."""

    # A migration can alter only a constraint that has a name.
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map = {datetime: UtcDateTime}  # noqa: RUF012 (SQLAlchemy declares it)


def owned_by(column: str) -> ForeignKey:
    """Refer to a row whose deletion takes this one with it."""
    return ForeignKey(column, ondelete="CASCADE")


class KeyRow(Row):
    """The key that sealed this database, so that a wrong one is noticed at start-up."""

    __tablename__ = "keys"

    fingerprint: Mapped[str] = mapped_column(primary_key=True)


class CommunityRow(Row):
    """A server or subreddit. It has no review channel until it is set up."""

    __tablename__ = "communities"
    __table_args__ = (UniqueConstraint("platform", "external_id"),)

    id: Mapped[RowId]
    platform: Mapped[str]
    external_id: Mapped[str]
    review_channel: Mapped[str | None]
    last_turn: Mapped[int] = mapped_column(BigInteger, default=0)
    created_at: Mapped[datetime] = mapped_column(default=now)

    options: Mapped[dict[str, Any]] = mapped_column(JSON, default=dict)
    invited: Mapped[bool] = mapped_column(default=False)
    left_at: Mapped[datetime | None]
    # All that outlives a community's cases.
    posts_scanned: Mapped[int] = mapped_column(BigInteger, default=0)
    posts_flagged: Mapped[int] = mapped_column(BigInteger, default=0)

    # When a ruling or a version last changed what becomes of its images.
    learnt_at: Mapped[datetime | None]
    # Set while it waits to be trained; `training_asked` if a person wanted that.
    train_as_of: Mapped[datetime | None]
    training_asked: Mapped[bool] = mapped_column(default=False)

    @property
    def name(self) -> str:
        """What the operator calls it."""
        return f"{self.platform}:{self.external_id}"


class CursorRow(Row):
    """How far an adapter has read. One that covers a whole platform has "" for its community."""

    __tablename__ = "cursors"

    platform: Mapped[str] = mapped_column(primary_key=True)
    community: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[str]


class PolicyRow(Row):
    """One version of a community's policy: a preset's name, or a file as it was given."""

    __tablename__ = "policies"

    id: Mapped[RowId]
    community_id: Mapped[int] = mapped_column(owned_by("communities.id"), index=True)
    preset: Mapped[str | None]
    source: Mapped[bytes | None]
    set_by: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=now)


class RaidRow(Row):
    """A burst of flagged posts, which share one summary."""

    __tablename__ = "raids"

    id: Mapped[str] = mapped_column(primary_key=True)
    community_id: Mapped[int] = mapped_column(owned_by("communities.id"), index=True)
    started_at: Mapped[datetime] = mapped_column(default=now)
    last_post_at: Mapped[datetime]
    reference: Mapped[str | None]

    cases: Mapped[list["CaseRow"]] = relationship(order_by="CaseRow.number")


class CaseRow(Row):
    """One post. It is `open` until decided, `acting` while anything is due, and else `closed`.

    `revision` counts its changes, and `shown` is the revision that its card shows.
    """

    __tablename__ = "cases"
    __table_args__ = (
        UniqueConstraint("community_id", "post_id"),
        Index(None, "community_id", "author_id"),
        Index(None, "state", "community_id", "due_at"),
        Index(None, "flagged", "created_at"),
        Index(None, "community_id", "number"),
        Index(None, "community_id", "created_at", "flagged"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    community_id: Mapped[int] = mapped_column(owned_by("communities.id"))
    post_id: Mapped[str]
    author_id: Mapped[str]
    post: Mapped[Sealed]
    state: Mapped[str] = mapped_column(default="open")
    created_at: Mapped[datetime] = mapped_column(default=now)

    policy_id: Mapped[int | None] = mapped_column(ForeignKey("policies.id"))
    deciding_position: Mapped[int | None]
    rule: Mapped[str | None]
    shadow: Mapped[bool | None]
    flagged: Mapped[bool | None]
    number: Mapped[int | None]
    decided_at: Mapped[datetime | None]
    timeout_seconds: Mapped[int | None]
    flair: Mapped[str | None]
    late: Mapped[bool] = mapped_column(default=False)

    reported_by: Mapped[str | None]
    resolution: Mapped[str | None]
    resolved_by: Mapped[str | None]
    appeal: Mapped[str | None]
    appeal_text: Mapped[Sealed | None]
    raid_id: Mapped[str | None] = mapped_column(ForeignKey("raids.id"), index=True)
    # Whether a raid's summary stands in for its card; unknown until the card is due.
    folded: Mapped[bool | None]

    due_at: Mapped[datetime | None]
    postponements: Mapped[int] = mapped_column(default=0)
    revision: Mapped[int] = mapped_column(default=0)
    shown: Mapped[int] = mapped_column(default=0)

    community: Mapped[CommunityRow] = relationship()
    images: Mapped[list["ImageRow"]] = relationship(
        order_by="ImageRow.position", back_populates="case"
    )
    actions: Mapped[list["ActionRow"]] = relationship(
        order_by="ActionRow.id", cascade="all, delete-orphan"
    )


class ImageRow(Row):
    """One image of a post. It has no outcome while its original is in the backlog.

    It is `settled` once the policy has been applied to it, or a moderator has ruled on its post.
    """

    __tablename__ = "images"
    __table_args__ = (
        UniqueConstraint("case_id", "position"),
        Index("ix_images_with_evidence", "id", sqlite_where=_KEPT, postgresql_where=_KEPT),
    )

    id: Mapped[RowId]
    case_id: Mapped[str] = mapped_column(owned_by("cases.id"))
    position: Mapped[int]
    external_id: Mapped[str]
    name: Mapped[Sealed]
    model_version: Mapped[str | None]
    outcome: Mapped[Sealed | None]
    evidence: Mapped[Sealed | None] = mapped_column(deferred=True)

    digest: Mapped[str | None] = mapped_column(index=True)
    judged_at: Mapped[datetime | None]
    settled: Mapped[bool] = mapped_column(default=False, index=True)
    purged: Mapped[bool] = mapped_column(default=False)
    features: Mapped[Sealed | None] = mapped_column(deferred=True)
    explanation: Mapped[Sealed | None]
    boxed: Mapped[Sealed | None] = mapped_column(deferred=True)
    fingerprint: Mapped[Sealed | None] = mapped_column(deferred=True)
    # What read and encoded it. A model's version leaves out the OCR, which is a setting.
    encoders: Mapped[str | None]

    case: Mapped[CaseRow] = relationship(back_populates="images")


class BacklogRow(Row):
    """An original that waits to be judged."""

    __tablename__ = "backlog"
    __table_args__ = (
        Index("ix_backlog_turns", "admitted", "community_id", "image_id", "digest"),
        Index(None, "digest", "community_id"),
    )

    image_id: Mapped[int] = mapped_column(Serial, owned_by("images.id"), primary_key=True)
    community_id: Mapped[int] = mapped_column(owned_by("communities.id"))
    admitted: Mapped[bool] = mapped_column(default=False)
    failures: Mapped[int] = mapped_column(default=0)
    original: Mapped[Sealed] = mapped_column(deferred=True)
    digest: Mapped[str | None]
    queued_at: Mapped[datetime | None] = mapped_column(default=now)

    image: Mapped[ImageRow] = relationship()


class UnexplainedRow(Row):
    """An image that waits for its keywords."""

    __tablename__ = "unexplained"
    __table_args__ = (
        Index("ix_unexplained_turns", "admitted", "community_id", "image_id", "digest"),
        Index(None, "digest", "community_id"),
    )

    image_id: Mapped[int] = mapped_column(Serial, owned_by("images.id"), primary_key=True)
    community_id: Mapped[int] = mapped_column(owned_by("communities.id"))
    admitted: Mapped[bool] = mapped_column(default=False)
    failures: Mapped[int] = mapped_column(default=0)
    digest: Mapped[str | None]

    image: Mapped[ImageRow] = relationship()


class ActionRow(Row):
    """One task on one case, recorded before it is attempted. A policy's own is `automatic`."""

    __tablename__ = "actions"
    __table_args__ = (UniqueConstraint("case_id", "action"),)

    id: Mapped[RowId]
    case_id: Mapped[str] = mapped_column(owned_by("cases.id"))
    action: Mapped[str]
    state: Mapped[str]
    first_tried_at: Mapped[datetime | None] = mapped_column(index=True)
    finished_at: Mapped[datetime | None]
    reference: Mapped[str | None]
    problem: Mapped[str | None]
    automatic: Mapped[bool] = mapped_column(default=True)
    serial: Mapped[int] = mapped_column(default=0)


class RulingRow(Row):
    """A moderator's labels for one image. It outlives its case; an imported one has number 0.

    `found` holds the scores that the model named `base` gave. Only where training is permitted
    does it keep text, features and evidence.
    """

    __tablename__ = "rulings"
    __table_args__ = (
        UniqueConstraint("case_id", "position"),
        Index(None, "community_id", "author_id"),
        Index(None, "community_id", "digest"),
        Index(None, "community_id", "ruled_at"),
    )

    id: Mapped[RowId]
    community_id: Mapped[int] = mapped_column(owned_by("communities.id"))
    case_id: Mapped[str | None] = mapped_column(ForeignKey("cases.id", ondelete="SET NULL"))
    case_number: Mapped[int]
    position: Mapped[int]
    digest: Mapped[str | None]
    author_id: Mapped[str]
    moderator_id: Mapped[str]
    source: Mapped[str]
    ruled_at: Mapped[datetime]

    hate: Mapped[bool | None]
    target: Mapped[str | None]
    stance: Mapped[str | None]
    humor: Mapped[bool | None]

    # Its post's deletion must still reach it after the case has expired.
    post_id: Mapped[str | None]
    base: Mapped[str | None]
    found: Mapped[Sealed | None]
    fingerprint: Mapped[Sealed | None] = mapped_column(deferred=True)
    text: Mapped[Sealed | None] = mapped_column(deferred=True)
    features: Mapped[Sealed | None] = mapped_column(deferred=True)
    evidence: Mapped[Sealed | None] = mapped_column(deferred=True)


class RulingKeyRow(Row):
    """One key of a ruling's fingerprint, by which a repost finds it."""

    __tablename__ = "ruling_keys"
    __table_args__ = ({"sqlite_with_rowid": False},)

    community_id: Mapped[int] = mapped_column(Serial, primary_key=True)
    key: Mapped[int] = mapped_column(primary_key=True)
    ruling_id: Mapped[int] = mapped_column(owned_by("rulings.id"), primary_key=True, index=True)


class VersionRow(Row):
    """One run of training, on the rulings as of a moment, over the model named `base`.

    With no community it is the installation's, and `sources` names those that it learnt from.
    """

    __tablename__ = "versions"
    # Cases record a version's number, so none is used twice.
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[RowId]
    community_id: Mapped[int | None] = mapped_column(owned_by("communities.id"), index=True)
    state: Mapped[str]
    base: Mapped[str]
    digest: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=now)
    as_of: Mapped[datetime]
    sources: Mapped[list[str]] = mapped_column(JSON, default=list)
    report: Mapped[dict[str, Any]] = mapped_column(JSON)
    untold: Mapped[bool] = mapped_column(default=False)
    weights: Mapped[Sealed | None] = mapped_column(deferred=True)

    community: Mapped[CommunityRow | None] = relationship()


class RetiredCardRow(Row):
    """A card that must stop showing its case, and the words to show instead."""

    __tablename__ = "retired_cards"

    id: Mapped[RowId]
    community_id: Mapped[int] = mapped_column(owned_by("communities.id"))
    reference: Mapped[str]
    epitaph: Mapped[str]
    due_at: Mapped[datetime] = mapped_column(default=now, index=True)
