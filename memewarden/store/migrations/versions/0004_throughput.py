"""Let copies of one file share a verdict, and index what a large store is asked often."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    for line in ("backlog", "unexplained"):
        op.add_column(line, sa.Column("digest", sa.String))
        op.execute(f"UPDATE {line} SET digest = (SELECT digest FROM images WHERE id = image_id)")
        op.create_index(f"ix_{line}_digest_community_id", line, ["digest", "community_id"])
    op.add_column("images", sa.Column("encoders", sa.String))
    op.add_column("backlog", sa.Column("queued_at", sa.DateTime))
    op.execute(
        "UPDATE backlog SET queued_at = (SELECT created_at FROM cases"
        " JOIN images ON images.case_id = cases.id WHERE images.id = image_id)"
    )
    op.drop_index("ix_backlog_admitted_community_id_image_id", "backlog")
    for line in ("backlog", "unexplained"):
        columns = ["admitted", "community_id", "image_id", "digest"]
        op.create_index(f"ix_{line}_turns", line, columns)
    op.create_index(
        "ix_cases_community_id_created_at_flagged",
        "cases",
        ["community_id", "created_at", "flagged"],
    )
    kept = sa.text("evidence IS NOT NULL")
    op.create_index(
        "ix_images_with_evidence", "images", ["id"], sqlite_where=kept, postgresql_where=kept
    )
