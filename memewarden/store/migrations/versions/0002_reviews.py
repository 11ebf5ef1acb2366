"""Add explanations, rulings, appeals, raids, cursors and each community's options."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def columns(*, nullable: bool, **kinds: Any) -> list[sa.Column]:
    """Return a column of each name and kind."""
    return [sa.Column(name, kind, nullable=nullable) for name, kind in kinds.items()]


def owner(name: str = "community_id", table: str = "communities") -> sa.Column:
    """Return a column whose row is deleted with the row that it names."""
    return sa.Column(name, SERIAL, sa.ForeignKey(f"{table}.id", ondelete="CASCADE"), nullable=False)


def extend(table: str, filled: dict[str, tuple[Any, Any]], **optional: Any) -> None:
    """Add columns: required ones, each with its kind and its value in old rows, and optional."""
    for name, (kind, value) in filled.items():
        op.add_column(table, sa.Column(name, kind, nullable=False, server_default=value))
    for column in columns(nullable=True, **optional):
        op.add_column(table, column)


def upgrade() -> None:
    create_tables()
    extend_tables()
    fill_old_rows()


def create_tables() -> None:
    op.create_table(
        "cursors",
        *columns(nullable=False, platform=sa.String, community=sa.String, name=sa.String),
        sa.Column("value", sa.String, nullable=False),
        sa.PrimaryKeyConstraint("platform", "community", "name"),
    )
    op.create_table(
        "raids",
        sa.Column("id", sa.String, primary_key=True),
        owner(),
        *columns(nullable=False, started_at=sa.DateTime, last_post_at=sa.DateTime),
        sa.Column("reference", sa.String),
        sa.Index(None, "community_id"),
    )
    op.create_table(
        "unexplained",
        owner("image_id", "images"),
        owner(),
        *columns(nullable=False, admitted=sa.Boolean, failures=sa.Integer),
        sa.PrimaryKeyConstraint("image_id"),
    )
    op.create_table(
        "rulings",
        sa.Column("id", SERIAL, primary_key=True),
        owner(),
        sa.Column("case_id", sa.String, sa.ForeignKey("cases.id", ondelete="SET NULL")),
        *columns(nullable=False, case_number=sa.Integer, position=sa.Integer, source=sa.String),
        *columns(nullable=False, author_id=sa.String, moderator_id=sa.String, ruled_at=sa.DateTime),
        *columns(nullable=True, digest=sa.String, hate=sa.Boolean, humor=sa.Boolean),
        *columns(nullable=True, target=sa.String, stance=sa.String),
        sa.UniqueConstraint("case_id", "position"),
        sa.Index(None, "community_id", "author_id"),
    )
    op.create_table(
        "retired_cards",
        sa.Column("id", SERIAL, primary_key=True),
        owner(),
        *columns(nullable=False, reference=sa.String, epitaph=sa.String, due_at=sa.DateTime),
        sa.Index(None, "due_at"),
    )


def extend_tables() -> None:
    no, zero, tally = (sa.Boolean, sa.false()), (sa.Integer, "0"), (sa.BigInteger, "0")
    extend(
        "communities",
        {"options": (sa.JSON, "{}"), "invited": no, "posts_scanned": tally, "posts_flagged": tally},
        left_at=sa.DateTime,
    )
    extend(
        "cases",
        {"late": no, "revision": zero, "shown": zero},
        **dict.fromkeys(["flair", "reported_by", "resolution", "resolved_by"], sa.String),
        number=sa.Integer,
        decided_at=sa.DateTime,
        timeout_seconds=sa.Integer,
        appeal=sa.String,
        appeal_text=sa.LargeBinary,
        raid_id=sa.String,
        folded=sa.Boolean,
    )
    extend(
        "images",
        {"settled": no, "purged": no},
        **dict.fromkeys(["features", "explanation", "boxed"], sa.LargeBinary),
        digest=sa.String,
        judged_at=sa.DateTime,
    )
    extend("actions", {"automatic": (sa.Boolean, sa.true()), "serial": zero})
    with op.batch_alter_table("cases") as cases:
        cases.create_foreign_key("fk_cases_raid_id", "raids", ["raid_id"], ["id"])
    for table, *names in (
        ("cases", "community_id", "number"),
        ("cases", "raid_id"),
        ("images", "digest"),
        ("images", "settled"),
        ("actions", "first_tried_at"),
    ):
        op.create_index("_".join(["ix", table, *names]), table, names)


def fill_old_rows() -> None:
    # A server that was set up stays allowed, and goes on scanning every channel that the bot sees.
    op.execute(
        """UPDATE communities SET invited = true, options = '{"all_private_channels": true}'
        WHERE review_channel IS NOT NULL"""
    )
    op.execute("UPDATE cases SET decided_at = created_at WHERE state != 'open'")
    op.execute(
        """UPDATE images SET settled = true
        WHERE case_id IN (SELECT id FROM cases WHERE state != 'open')"""
    )
    op.execute(
        """UPDATE cases SET number = (
            SELECT count(*) FROM cases AS older
            WHERE older.community_id = cases.community_id AND older.flagged
            AND (older.created_at, older.id) <= (cases.created_at, cases.id)
        ) WHERE flagged"""
    )
    # Each old card is due to be drawn again, with its number and its buttons.
    op.execute(
        """UPDATE cases SET revision = 1, state = 'acting', due_at = coalesce(due_at, created_at)
        WHERE flagged"""
    )
    own = "SELECT count(*) FROM cases WHERE community_id = communities.id"
    op.execute(
        f"UPDATE communities SET posts_scanned = ({own}), posts_flagged = ({own} AND flagged)"
    )
