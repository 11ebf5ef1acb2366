"""Anonymous counts for each day, which are kept up as things happen so that no plot reads cases."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from enum import StrEnum

from sqlalchemy import event, func, select, text
from sqlalchemy.orm import Session

from memewarden.store.console_schema import CountRow
from memewarden.store.database import Sessions
from memewarden.store.schema import RulingRow, now

# Delays are counted in bands, each named by its upper edge in seconds.
BANDS = (1, 2, 5, 10, 30, 60, 120, 300, 900, 3600, 21_600, 86_400)

_PENDING = "counts"
# SQLAlchemy has an upsert for each dialect, but both read this one.
_ADD = text(
    "INSERT INTO counts VALUES (:community_id, :day, :measure, :label, :total) "
    "ON CONFLICT (community_id, day, measure, label) "
    "DO UPDATE SET total = counts.total + excluded.total"
)


class Measure(StrEnum):
    """What is counted. A post's label is its delay's band, and a ruling's is a model version."""

    DECIDED = "decided"
    FLAGGED = "flagged"
    AGREED = "agreed"
    OVERRULED = "overruled"


@dataclass(frozen=True)
class Day:
    """One day's counts, by measure and then by label."""

    date: date
    counts: dict[str, Counter[str]]

    def total(self, measure: Measure) -> int:
        """The count over all labels."""
        return self.counts[measure].total()


@dataclass(frozen=True)
class Figures:
    """Reading takes as long for a million cases as for none."""

    sessions: Sessions

    def days(self, community_ids: Collection[int], how_many: int) -> list[Day]:
        """Return the latest days, today last, summed over some communities."""
        first = now().toordinal() - how_many + 1
        keys = (CountRow.day, CountRow.measure, CountRow.label)
        sums = (
            select(*keys, func.sum(CountRow.total))
            .where(CountRow.community_id.in_(community_ids))
            .where(CountRow.day >= first, CountRow.day < first + how_many)
            .group_by(*keys)
        )
        days = [Day(date.fromordinal(first + n), defaultdict(Counter)) for n in range(how_many)]
        with self.sessions.begin() as session:
            for day, measure, label, total in session.execute(sums):
                days[day - first].counts[measure][label] = int(total)
        return days

    def count_check(self, community_id: int, delay: timedelta, *, flagged: bool) -> None:
        """Count an image that was judged through the API, and has no case."""
        with self.sessions.begin() as session:
            count_post(session, community_id, delay)
            if flagged:
                count(session, community_id, Measure.FLAGGED)


def count(
    session: Session,
    community_id: int,
    measure: Measure,
    label: str = "",
    *,
    at: datetime | None = None,
    by: int = 1,
) -> None:
    """Add to a count, today's unless a moment is given, as the transaction ends."""
    key = (community_id, (at or now()).toordinal(), measure.value, label)
    session.info.setdefault(_PENDING, Counter())[key] += by


@event.listens_for(Session, "before_commit")
def _write_counts(session: Session) -> None:
    """One statement serves however many posts the transaction decided."""
    if pending := session.info.pop(_PENDING, None):
        names = ("community_id", "day", "measure", "label")
        rows = [dict(zip(names, key, strict=True), total=by) for key, by in pending.items()]
        session.connection().execute(_ADD, rows)


def count_post(session: Session, community_id: int, delay: timedelta) -> None:
    """Count a post that got its verdict after this long."""
    band = next((edge for edge in BANDS if delay.total_seconds() <= edge), BANDS[-1])
    count(session, community_id, Measure.DECIDED, str(band))


def count_ruling(
    session: Session, ruling: RulingRow, version: str | None, flagged: bool, by: int = 1
) -> None:
    """Count whether a ruling on hate agrees with the version that flagged its image, or did not."""
    if ruling.hate is not None and ruling.found:
        measure = Measure.AGREED if ruling.hate == flagged else Measure.OVERRULED
        count(session, ruling.community_id, measure, version or "", at=ruling.ruled_at, by=by)


def delay_within(bands: Counter[str], share: float) -> int | None:
    """Return the first band's edge that this share of the posts were decided within."""
    so_far = 0
    for edge in BANDS:
        so_far += bands[str(edge)]
        if so_far and so_far >= share * bands.total():
            return edge
    return None
