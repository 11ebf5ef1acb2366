"""Add fingerprints, what a ruling keeps of its image, and the versions learnt from rulings."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def refer(name: str, table: str, *, nullable: bool = False) -> sa.Column:
    """Return a column whose row is deleted with the row that it names."""
    key = sa.ForeignKey(f"{table}.id", ondelete="CASCADE")
    return sa.Column(name, SERIAL, key, nullable=nullable)


def upgrade() -> None:
    op.add_column("images", sa.Column("fingerprint", sa.LargeBinary))
    for name in ("post_id", "base"):
        op.add_column("rulings", sa.Column(name, sa.String))
    op.execute("UPDATE rulings SET post_id = (SELECT post_id FROM cases WHERE id = case_id)")
    for name in ("found", "fingerprint", "text", "features", "evidence"):
        op.add_column("rulings", sa.Column(name, sa.LargeBinary))
    for name in ("digest", "ruled_at"):
        op.create_index(f"ix_rulings_community_id_{name}", "rulings", ["community_id", name])
    for name in ("learnt_at", "train_as_of"):
        op.add_column("communities", sa.Column(name, sa.DateTime))
    op.add_column(
        "communities",
        sa.Column("training_asked", sa.Boolean, nullable=False, server_default=sa.false()),
    )
    op.create_table(
        "ruling_keys",
        sa.Column("community_id", SERIAL, nullable=False),
        sa.Column("key", sa.Integer, nullable=False),
        refer("ruling_id", "rulings"),
        sa.PrimaryKeyConstraint("community_id", "key", "ruling_id"),
        sa.Index("ix_ruling_keys_ruling_id", "ruling_id"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "versions",
        sa.Column("id", SERIAL, primary_key=True),
        refer("community_id", "communities", nullable=True),
        *(sa.Column(name, sa.String, nullable=False) for name in ("state", "base", "digest")),
        *(sa.Column(name, sa.DateTime, nullable=False) for name in ("created_at", "as_of")),
        *(sa.Column(name, sa.JSON, nullable=False) for name in ("sources", "report")),
        sa.Column("untold", sa.Boolean, nullable=False),
        sa.Column("weights", sa.LargeBinary),
        sa.Index("ix_versions_community_id", "community_id"),
        sqlite_autoincrement=True,
    )
