"""Add passes, the audit log and daily counts, and fill the last two from the cases."""

from collections import Counter

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")
BANDS = (1, 2, 5, 10, 30, 60, 120, 300, 900, 3600, 21_600, 86_400)
PAST_EVENTS = """
INSERT INTO events (community_id, case_id, at, actor, deed, detail) SELECT * FROM (
    SELECT community_id, id, decided_at AS at, NULL, 'flag', COALESCE(rule, '')
    FROM cases WHERE number IS NOT NULL AND decided_at IS NOT NULL
    UNION ALL
    SELECT community_id, case_id, finished_at, NULL, action, ''
    FROM actions JOIN cases ON cases.id = case_id
    WHERE actions.state = 'done' AND action NOT IN ('flag', 'appeal') AND finished_at IS NOT NULL
    UNION ALL
    SELECT community_id, case_id, ruled_at, moderator_id,
        CASE WHEN hate THEN 'confirmed' ELSE 'cleared' END, ''
    FROM rulings WHERE case_id IS NOT NULL AND hate IS NOT NULL
    UNION ALL
    SELECT community_id, NULL, created_at, set_by, 'policy', COALESCE(preset, '') FROM policies
) AS past ORDER BY at
"""
PAST_POSTS = """
SELECT community_id, created_at, decided_at, number FROM cases WHERE decided_at IS NOT NULL
"""
PAST_RULINGS = """
SELECT rulings.community_id, ruled_at, hate, rule, model_version
FROM rulings JOIN cases ON cases.id = rulings.case_id
JOIN images ON images.case_id = cases.id AND images.position = rulings.position
WHERE hate IS NOT NULL AND found IS NOT NULL
"""


def owner(*, nullable: bool) -> sa.Column:
    """Return the column by which a row is deleted with its community."""
    key = sa.ForeignKey("communities.id", ondelete="CASCADE")
    return sa.Column("community_id", SERIAL, key, nullable=nullable)


def words(*names: str) -> list[sa.Column]:
    """Return columns of text that must be given."""
    return [sa.Column(name, sa.String, nullable=False) for name in names]


def upgrade() -> None:
    op.create_table(
        "passes",
        sa.Column("id", SERIAL, primary_key=True),
        *words("digest", "kind", "holder"),
        owner(nullable=True),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("expires_at", sa.DateTime),
        sa.UniqueConstraint("digest"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "events",
        sa.Column("id", SERIAL, primary_key=True),
        owner(nullable=True),
        sa.Column("case_id", sa.String, sa.ForeignKey("cases.id", ondelete="CASCADE")),
        sa.Column("at", sa.DateTime, nullable=False),
        sa.Column("actor", sa.String),
        *words("deed", "detail"),
        sa.Index("ix_events_community_id_id", "community_id", "id"),
        sa.Index("ix_events_case_id", "case_id"),
        sa.Index("ix_events_at", "at"),
    )
    op.create_table(
        "counts",
        owner(nullable=False),
        sa.Column("day", sa.Integer, nullable=False),
        *words("measure", "label"),
        sa.Column("total", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("community_id", "day", "measure", "label"),
    )
    for filters, given in (
        (["resolution"], "number"),
        (["community_id", "resolution"], "number"),
        (["community_id", "rule", "resolution"], "number"),
        (["appeal"], "appeal"),
    ):
        columns, where = [*filters, "created_at", "id"], sa.text(f"{given} IS NOT NULL")
        name = "_".join(["ix_cases", *columns])
        op.create_index(name, "cases", columns, sqlite_where=where, postgresql_where=where)
    fill(op.get_bind())


def fill(connection: sa.Connection) -> None:
    """Log and count what happened before there was a log."""
    connection.execute(sa.text(PAST_EVENTS))
    counts: Counter[tuple[int, int, str, str]] = Counter()
    posts = sa.text(PAST_POSTS).columns(created_at=sa.DateTime, decided_at=sa.DateTime)
    for community, opened, decided, number in connection.execute(posts):
        seconds = (decided - opened).total_seconds()
        band = next((edge for edge in BANDS if seconds <= edge), BANDS[-1])
        counts[community, decided.toordinal(), "decided", str(band)] += 1
        if number:
            counts[community, decided.toordinal(), "flagged", ""] += 1
    rulings = sa.text(PAST_RULINGS).columns(ruled_at=sa.DateTime, hate=sa.Boolean)
    for community, ruled, hate, rule, version in connection.execute(rulings):
        agreed = hate == (rule not in ("reported", "second-opinion"))
        measure = "agreed" if agreed else "overruled"
        counts[community, ruled.toordinal(), measure, version or ""] += 1
    names = ("community_id", "day", "measure", "label", "total")
    rows = [dict(zip(names, (*key, total), strict=True)) for key, total in counts.items()]
    if rows:
        connection.execute(sa.table("counts", *map(sa.column, names)).insert(), rows)
