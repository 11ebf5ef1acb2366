"""The versions that were learnt from rulings: each community's, and the installation's."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from sqlalchemy import Select, bindparam, case, delete, select, update
from sqlalchemy.orm import Session

from memewarden.errors import Refused
from memewarden.moderation.community import Community
from memewarden.moderation.learning import Adaptation, Edition, Report, SharedHeads
from memewarden.store.cipher import Cipher
from memewarden.store.communities import load_community
from memewarden.store.database import Sessions
from memewarden.store.schema import CommunityRow, VersionRow, now

# For each community, and for the installation, beside the live one.
KEPT = 10


class State(StrEnum):
    """Where a version stands. A withdrawn one has lost its weights, for good."""

    LIVE = "live"
    REPLACED = "replaced"
    REJECTED = "rejected"
    ROLLED_BACK = "rolled back"
    WITHDRAWN = "withdrawn"


_IS_OWN = VersionRow.community_id == bindparam("owner")
# Every image asks this. The installation's weights are large, and are not wanted.
_LIVE = select(
    VersionRow.id,
    VersionRow.community_id,
    VersionRow.base,
    case((_IS_OWN, VersionRow.weights)).label("weights"),
).where(VersionRow.state == State.LIVE, _IS_OWN | VersionRow.community_id.is_(None))
_UNTOLD = (
    select(VersionRow)
    .join(CommunityRow)
    .where(VersionRow.untold, CommunityRow.platform == bindparam("platform"))
    .where(CommunityRow.id.not_in(bindparam("but", expanding=True)))
    .order_by(VersionRow.id)
    .limit(1)
)


@dataclass(frozen=True)
class Version:
    """One run of training. `owner` is a community's name, or None for the installation."""

    number: int
    owner: str | None
    state: State
    base: str
    created_at: datetime
    report: Report


@dataclass(frozen=True)
class Versions:
    """Every version that is kept. Wherever a community is None, the installation is meant."""

    sessions: Sessions
    cipher: Cipher

    def edition(self, community_id: int) -> Edition:
        """Return what is live in a community."""
        return self.editions({community_id})[community_id]

    def editions(self, community_ids: Collection[int]) -> dict[int, Edition]:
        """Return what is live in each of some communities."""
        with self.sessions.begin() as session:
            return {each: edition_of(session, self.cipher, each) for each in community_ids}

    def weights(self, number: int) -> bytes | None:
        """Return a version's weights, unless they are gone."""
        with self.sessions.begin() as session:
            row = session.get(VersionRow, number)
            return self.cipher.unseal_if_any(row.weights) if row else None

    def history(self, community: Community | None = None) -> list[Version]:
        """Return a community's versions, or everyone's, newest first."""
        rows = _of(community.id) if community else select(VersionRow).order_by(VersionRow.id.desc())
        with self.sessions.begin() as session:
            return [_read(row) for row in session.scalars(rows)]

    def promote(self, number: int, *, force: bool = False) -> Version:
        """Make a version the live one, or raise Refused."""
        with self.sessions.begin() as session:
            row = session.get(VersionRow, number)
            if row is None or row.weights is None:
                raise Refused(f"There is no version {number} that can go live.")
            if (objection := _read(row).report.objection) and not force:
                raise Refused(
                    f"The gate stopped version {number}, because {objection}. "
                    "Add --force to promote it all the same."
                )
            _go_live(session, row.community_id, row, State.REPLACED)
            return _read(row)

    def roll_back(self, community: Community | None) -> int | None:
        """Go back one version and return its number, None being no version, or raise Refused."""
        owner = community.id if community else None
        with self.sessions.begin() as session:
            if not (live := live_version(session, owner)):
                raise Refused("No learnt version is live, so there is nothing to roll back.")
            earlier = _of(owner).filter_by(state=State.REPLACED).where(VersionRow.id < live.id)
            previous = session.scalar(earlier.limit(1))
            _go_live(session, owner, previous, State.ROLLED_BACK)
            return previous.id if previous else None

    def take_news(self, platform: str, but: Collection[int]) -> tuple[Community, Version] | None:
        """Return, once, a version that moderators are to hear of, outside some communities."""
        with self.sessions.begin() as session:
            row = session.scalar(_UNTOLD, {"platform": platform, "but": list(but)})
            if not (row and row.community_id):
                return None
            row.untold = False
            return load_community(session, row.community_id), _read(row)


def add_version(
    session: Session, cipher: Cipher, row: VersionRow, report: Report, weights: bytes | None
) -> Version:
    """Record a run of training, and let it go live unless the report objects."""
    row.state, row.report = State.REJECTED, report.model_dump()
    row.weights = cipher.seal_if_any(weights)
    row.digest = hashlib.sha256(weights or b"").hexdigest()[:16]
    session.add(row)
    session.flush()
    if not report.objection:
        _go_live(session, row.community_id, row, State.REPLACED)
    # Apart, so that a run of rejections cannot push out what there is to roll back to.
    for states in ([State.REJECTED, State.WITHDRAWN], [State.REPLACED, State.ROLLED_BACK]):
        idle = _of(row.community_id).where(VersionRow.state.in_(states))
        oldest = idle.with_only_columns(VersionRow.id).offset(KEPT)
        session.execute(delete(VersionRow).where(VersionRow.id.in_(oldest)))
    return _read(row)


def live_version(session: Session, community_id: int | None) -> VersionRow | None:
    """Return the row of a community's live version, or the installation's."""
    return session.scalar(_of(community_id).filter_by(state=State.LIVE))


def latest_version(session: Session, community_id: int) -> VersionRow | None:
    """Return the row of a community's last run of training, whatever came of it."""
    return session.scalar(_of(community_id).limit(1))


def sharing(session: Session) -> dict[str, int]:
    """Return the id, by name, of each community whose policy opts in to sharing."""
    present = select(CommunityRow).filter_by(left_at=None)
    return {
        row.name: row.id
        for row in session.scalars(present.where(CommunityRow.review_channel.is_not(None)))
        if load_community(session, row.id).policy.learning.share
    }


def shared_version(session: Session, community_id: int | None) -> VersionRow | None:
    """Return the installation's live version, if this community and all its sources share."""
    row = live_version(session, None)
    if not row or (
        community_id and not load_community(session, community_id).policy.learning.share
    ):
        return None
    return row if set(row.sources) <= set(sharing(session)) else None


def edition_of(session: Session, cipher: Cipher, community_id: int) -> Edition:
    """Return what is live in a community."""
    live = {row.community_id: row for row in session.execute(_LIVE, {"owner": community_id})}
    shared = shared_version(session, community_id) if None in live else None
    own = live.get(community_id)
    weights = cipher.unseal_if_any(own.weights) if own else None
    return Edition(
        shared=SharedHeads(number=shared.id, base=shared.base, digest=shared.digest)
        if shared
        else None,
        number=own.id if own else None,
        adaptation=Adaptation(base=own.base, weights=weights) if own and weights else None,
    )


def withdraw_versions(session: Session, community: CommunityRow) -> None:
    """Destroy every version that learnt from a community's rulings."""
    shared = [row for row in session.scalars(_of(None)) if community.name in row.sources]
    for row in (*shared, *session.scalars(_of(community.id))):
        if row.state == State.LIVE:
            _go_live(session, row.community_id, None, State.WITHDRAWN)
        row.state, row.weights = State.WITHDRAWN, None


def _go_live(session: Session, owner: int | None, row: VersionRow | None, fate: State) -> None:
    if live := live_version(session, owner):
        live.state = fate
    if row:
        row.state = State.LIVE
    affected = [owner] if owner else sharing(session).values()
    changed = update(CommunityRow).where(CommunityRow.id.in_(affected))
    session.execute(changed.values(learnt_at=now()))


def _of(community_id: int | None) -> Select[VersionRow]:
    return select(VersionRow).filter_by(community_id=community_id).order_by(VersionRow.id.desc())


def _read(row: VersionRow) -> Version:
    owner = row.community.name if row.community else None
    report = Report.model_validate(row.report)
    return Version(row.id, owner, State(row.state), row.base, row.created_at, report)
