"""Communities, their options, and every policy that each has had."""

import re
from dataclasses import dataclass
from functools import lru_cache

from sqlalchemy import Row, bindparam, delete, func, select, update
from sqlalchemy.orm import Session, aliased

from memewarden.config.presets import DEFAULT_PRESET, preset_text
from memewarden.errors import Refused
from memewarden.moderation.community import API, Community, Options, PolicyVersion
from memewarden.moderation.policy import Action, parse_policy
from memewarden.moderation.review import OPERATOR
from memewarden.store.audit import Deed, record
from memewarden.store.database import Sessions
from memewarden.store.schema import (
    BacklogRow,
    CaseRow,
    CommunityRow,
    CursorRow,
    PolicyRow,
    now,
)
from memewarden.store.steps import removals_this_hour, touch

CHANGED_MEANWHILE = "Someone changed the policy while you were editing it."

# Built once, since every post asks.
_OLDER = aliased(PolicyRow)
_NEWEST = select(func.max(_OLDER.id)).where(_OLDER.community_id == CommunityRow.id)
_SET_UP = (
    select(CommunityRow.id, CommunityRow.review_channel, CommunityRow.options)
    .add_columns(CommunityRow.platform, CommunityRow.external_id)
    .add_columns(PolicyRow.id.label("policy_id"), PolicyRow.preset, PolicyRow.source)
    .join(PolicyRow, PolicyRow.id == _NEWEST.scalar_subquery())
    .where(CommunityRow.review_channel.is_not(None))
)
_BY_ID = _SET_UP.where(CommunityRow.id == bindparam("id"))
_BY_NAME = _SET_UP.where(
    CommunityRow.platform == bindparam("platform"), CommunityRow.external_id == bindparam("name")
)


@dataclass(frozen=True)
class Tally:
    """A community's figures. `unreviewed` holds case numbers, the newest first."""

    scanned: int
    flagged: int
    unreviewed: tuple[int | None, ...]
    unjudged: int
    cards_overdue: int
    removals_this_hour: int


@dataclass(frozen=True)
class Communities:
    """The communities that the bot has met."""

    sessions: Sessions

    def meet(self, platform: str, external_id: str, *, invited: bool = False) -> bool:
        """Note that the bot is in a community, and return whether it is new or was left.

        `invited` records for good that the operator brought the bot there.
        """
        with self.sessions.begin() as session:
            known = _find(session, platform, external_id)
            is_news = known is None or known.left_at is not None
            row = known or _add(session, platform, external_id)
            row.left_at, row.invited = None, row.invited or invited
            return is_news

    def was_invited(self, platform: str, external_id: str) -> bool:
        """Whether the operator is on record as having brought the bot to a community."""
        with self.sessions.begin() as session:
            row = _find(session, platform, external_id)
            return bool(row and row.invited)

    def leave(self, platform: str, external_id: str) -> None:
        """Start the days after which a community's data goes, unless the bot meets it again."""
        row = update(CommunityRow).filter_by(platform=platform, external_id=external_id)
        with self.sessions.begin() as session:
            session.execute(row.filter_by(left_at=None).values(left_at=now()))
            # What is posted while the bot is not wanted is never caught up on.
            session.execute(delete(CursorRow).filter_by(platform=platform, community=external_id))

    def present(self, platform: str) -> set[str]:
        """Return the communities that the bot has met and not left."""
        here = select(CommunityRow.external_id).filter_by(platform=platform, left_at=None)
        with self.sessions.begin() as session:
            return set(session.scalars(here))

    def set_up(
        self,
        platform: str,
        external_id: str,
        *,
        review_channel: str,
        set_by: str,
        policy: str | bytes | None = None,
    ) -> Community:
        """Set the review channel and the policy, or raise InvalidPolicy and change nothing.

        `policy` is a preset's name or a policy file. With neither, the one in force stays.
        """
        with self.sessions.begin() as session:
            row = _find(session, platform, external_id) or _add(session, platform, external_id)
            if policy is None and row.review_channel is None:
                policy = DEFAULT_PRESET
            if policy is not None:
                _add_policy(session, row, policy, set_by)
            row.review_channel = review_channel
            # Cards that the old channel refused need not wait any longer.
            waiting = update(CaseRow).filter_by(state="acting", community_id=row.id)
            session.execute(waiting.values(due_at=now()))
            return load_community(session, row.id)

    def set_policy(
        self,
        community: Community,
        policy: str | bytes,
        *,
        set_by: str,
        only_if_unchanged: bool = False,
    ) -> Community:
        """Put a preset or a policy file in force, or raise InvalidPolicy and change nothing.

        `only_if_unchanged`, it raises Refused if the policy that was read is no longer in force.
        """
        with self.sessions.begin() as session:
            in_force = load_community(session, community.id).policy_id
            if only_if_unchanged and in_force != community.policy_id:
                raise Refused(CHANGED_MEANWHILE)
            _add_policy(session, session.get_one(CommunityRow, community.id), policy, set_by)
            return load_community(session, community.id)

    def history(self, community: Community) -> list[PolicyVersion]:
        """Return every policy that a community has had. The last is in force."""
        versions = select(PolicyRow).filter_by(community_id=community.id).order_by(PolicyRow.id)
        with self.sessions.begin() as session:
            return [
                PolicyVersion(number, row.preset, _text(row), row.set_by, row.created_at)
                for number, row in enumerate(session.scalars(versions), 1)
            ]

    def configure(
        self, community: Community, *, by: str | None = None, **changes: object
    ) -> Community:
        """Change some of a community's options, as a person asked."""
        with self.sessions.begin() as session:
            row = session.get_one(CommunityRow, community.id)
            before = Options.model_validate(row.options)
            after = Options.model_validate(row.options | changes)
            row.options = after.model_dump(mode="json")
            if changed := [f"{name}: {row.options[name]}" for name, _ in set(after) - set(before)]:
                record(session, row.id, by, Deed.SETTINGS, ", ".join(sorted(changed)))
            if after.pictures != before.pictures:
                flagged = select(CaseRow).filter_by(community_id=row.id, flagged=True)
                for case in session.scalars(flagged):
                    touch(case)
            return load_community(session, row.id)

    def get(self, platform: str, external_id: str) -> Community | None:
        """Return a community, if it has been set up."""
        with self.sessions.begin() as session:
            return find_community(session, platform, external_id)

    def by_id(self, community_id: int) -> Community:
        """Return a community that is known to be set up."""
        with self.sessions.begin() as session:
            return load_community(session, community_id)

    def names(self) -> dict[int, str]:
        """Return the name of each community that is set up, by its id."""
        set_up = select(CommunityRow).where(CommunityRow.review_channel.is_not(None))
        with self.sessions.begin() as session:
            return {row.id: row.name for row in session.scalars(set_up.order_by(CommunityRow.id))}

    def named(self, name: str) -> Community:
        """Return a community by a name such as discord:123, or raise Refused with the names."""
        known = {each.lower(): community_id for community_id, each in self.names().items()}
        if name.lower() not in known:
            names = ", ".join(known) or "none"
            raise Refused(f'No community is named "{name}". Those that are set up: {names}.')
        return self.by_id(known[name.lower()])

    def named_or_new(self, name: str) -> Community:
        """Like `named`, but a name such as api:forum is set up if it is new."""
        platform, _, external_id = name.lower().partition(":")
        if platform != API:
            return self.named(name)
        if not re.fullmatch(r"[\w.-]{1,64}", external_id, re.ASCII):
            raise Refused(f'After "{API}:" put 1 to 64 letters, digits, dots or dashes.')
        return self.set_up(API, external_id, review_channel=API, set_by=OPERATOR)

    def tally(self, community: Community) -> Tally:
        """Count what has been done in a community, and what waits."""
        cases = select(func.count()).select_from(CaseRow).filter_by(community_id=community.id)
        images = select(func.count()).select_from(BacklogRow).filter_by(community_id=community.id)
        unreviewed = select(CaseRow.number).where(
            CaseRow.community_id == community.id,
            CaseRow.actions.any(action=Action.FLAG),
            CaseRow.resolution.is_(None) | (CaseRow.appeal == "open"),
        )
        overdue = cases.filter_by(state="acting").where(CaseRow.postponements > 0)
        with self.sessions.begin() as session:
            row = session.get_one(CommunityRow, community.id)
            return Tally(
                scanned=row.posts_scanned,
                flagged=row.posts_flagged,
                unreviewed=tuple(session.scalars(unreviewed.order_by(CaseRow.number.desc()))),
                unjudged=session.scalars(images).one(),
                cards_overdue=session.scalars(overdue).one(),
                removals_this_hour=len(removals_this_hour(session, row.id)),
            )


def load_community(session: Session, community_id: int) -> Community:
    """Read a community that has been set up, with its newest policy."""
    return _read(session.execute(_BY_ID, {"id": community_id}).one())


def find_community(session: Session, platform: str, external_id: str) -> Community | None:
    """Read a community by the platform's id for it, if it has been set up."""
    row = session.execute(_BY_NAME, {"platform": platform, "name": external_id}).first()
    return _read(row) if row else None


def _read(row: Row) -> Community:
    options = Options.model_validate(row.options)
    policy, names = _parse(_text(row)), (row.platform, row.external_id)
    return Community(row.id, row.review_channel, row.policy_id, policy, options, *names)


_parse = lru_cache(maxsize=1024)(parse_policy)
_preset_text = lru_cache(preset_text)


def _text(row: PolicyRow | Row) -> bytes:
    # A preset is stored by name, so that its thresholds follow the model of each release.
    return _preset_text(row.preset) if row.preset is not None else row.source or b""


def _add_policy(session: Session, community: CommunityRow, policy: str | bytes, by: str) -> None:
    given = {"preset" if isinstance(policy, str) else "source": policy}
    row = PolicyRow(community_id=community.id, set_by=by, **given)
    parse_policy(_text(row), community.platform)
    record(session, community.id, by, Deed.POLICY, row.preset or "")
    session.add(row)


def _find(session: Session, platform: str, external_id: str) -> CommunityRow | None:
    matching = select(CommunityRow).filter_by(platform=platform, external_id=external_id)
    return session.scalar(matching)


def _add(session: Session, platform: str, external_id: str) -> CommunityRow:
    row = CommunityRow(platform=platform, external_id=external_id)
    session.add(row)
    session.flush()
    return row
