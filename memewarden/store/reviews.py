"""Rulings and appeals. Who may moderate is for a platform to check; the other rules are here."""

from dataclasses import dataclass

from sqlalchemy.orm import Session

from memewarden.errors import Refused
from memewarden.moderation.assessment import Assessment
from memewarden.moderation.case import FollowUp, StepState
from memewarden.moderation.decision import REPORTED_RULE, SECOND_OPINION_RULE
from memewarden.moderation.policy import Action
from memewarden.moderation.review import Appeal, Labels, Resolution, Source
from memewarden.store.audit import Deed, record
from memewarden.store.cipher import Cipher
from memewarden.store.database import Sessions
from memewarden.store.figures import count_ruling
from memewarden.store.precedents import read_fingerprint, remember
from memewarden.store.records import read_outcome, ruling_on
from memewarden.store.requests import note_ruling
from memewarden.store.schema import CaseRow, RulingRow, now
from memewarden.store.steps import (
    call_off,
    ensure,
    is_in_force,
    order,
    state_of,
    step_of,
    took_effect,
    touch,
)

GONE = "That case has expired or was erased."
OWN_POST = "Nobody rules on their own post. Please leave it to another moderator."
OVERRULED = "a moderator ruled first"
_MEANS_HATE = {Resolution.CONFIRMED: True, Resolution.CLEARED: False}


@dataclass(frozen=True)
class Reviews:
    """Each call is one transaction, so of two moderators who rule together, one is refused."""

    sessions: Sessions
    cipher: Cipher

    def rule(
        self, case_id: str, moderator: str, *, hate: bool, source: Source = Source.REVIEW
    ) -> None:
        """Settle a case or its appeal, and order what follows from that, or raise Refused."""
        with self.sessions.begin() as session:
            case = reviewable(session, case_id, moderator)
            failed = state_of(case, Action.REMOVE) == StepState.FAILED
            retries = hate and failed and case.resolution == Resolution.CONFIRMED
            if case.resolution and case.appeal != Appeal.OPEN and not retries:
                raise Refused("That case is settled already. To change the ruling, undo it first.")
            if source == Source.RAID and (case.appeal or step_of(case, FollowUp.ACQUIT)):
                raise Refused("That case was appealed or withdrawn, so it needs a look of its own.")
            resolution = Resolution.CONFIRMED if hate else Resolution.CLEARED
            _resolve(session, self.cipher, case, resolution, moderator, source)
            if hate:
                _convict(case)
            else:
                _acquit(case)

    def observe(self, case_id: str, moderator: str, resolution: Resolution) -> None:
        """Record what a moderator did with the platform's own tools. The latest word stands.

        The bot does nothing more about the post. Only a flagged image gets a ruling.
        """
        with self.sessions.begin() as session:
            if case := session.get(CaseRow, case_id):
                _resolve(session, self.cipher, case, resolution, moderator, Source.PLATFORM)
                call_off(case, OVERRULED)

    def correct(self, case_id: str, moderator: str, labels: Labels) -> None:
        """Put some of an image's aspects right, without settling its case, or raise Refused."""
        with self.sessions.begin() as session:
            case = reviewable(session, case_id, moderator)
            given = labels.model_dump(exclude_none=True)
            _label(session, self.cipher, case, moderator, Source.REVIEW, given)
            changes = ", ".join(f"{aspect}: {label}" for aspect, label in given.items())
            record(session, case, moderator, Deed.CORRECT, changes.lower())
            touch(case)

    def undo(self, case_id: str, moderator: str) -> None:
        """Withdraw a ruling and whatever the author felt of the case, or raise Refused."""
        with self.sessions.begin() as session:
            case = reviewable(session, case_id, moderator)
            if not (case.resolution or is_in_force(case)):
                raise Refused("There is nothing to undo in that case.")
            _unlabel(session, case)
            record(session, case, moderator, Deed.UNDO)
            case.resolution = case.resolved_by = None
            _acquit(case)
            touch(case)

    def check_appeal(self, case_id: str, author: str) -> None:
        """Raise Refused unless this person can appeal this case."""
        with self.sessions.begin() as session:
            _appealable(session, case_id, author)

    def appeal(self, case_id: str, author: str, text: str) -> None:
        """Put an author's appeal before the moderators, once, or raise Refused."""
        with self.sessions.begin() as session:
            case = _appealable(session, case_id, author)
            case.appeal, case.appeal_text = Appeal.OPEN, self.cipher.seal_if_any(text.encode())
            record(session, case, author, FollowUp.APPEAL)
            give_own_card(case)
            order(case, FollowUp.APPEAL)


def reviewable(session: Session, case_id: str, moderator: str) -> CaseRow:
    """Return a case that is there and is not this moderator's own, or raise Refused."""
    case = session.get(CaseRow, case_id)
    if case is None:
        raise Refused(GONE)
    if case.author_id == moderator:
        raise Refused(OWN_POST)
    return case


def give_own_card(case: CaseRow) -> None:
    """Order a card for a case that has none, or that a raid's summary stands in for."""
    if case.folded or state_of(case, Action.FLAG) != StepState.DONE:
        order(case, Action.FLAG)
    case.folded = False


def take_down(case: CaseRow) -> None:
    """Have a post removed, and afresh on Reddit, where an acquittal can have restored it."""
    restored = case.community.platform == "reddit" and took_effect(case, FollowUp.ACQUIT)
    (order if restored else ensure)(case, Action.REMOVE)


def _appealable(session: Session, case_id: str, author: str) -> CaseRow:
    case = session.get(CaseRow, case_id)
    if case is None or case.author_id != author or case.community.left_at:
        raise Refused("That case can no longer be appealed here. Please write to the moderators.")
    if case.appeal:
        raise Refused("You have appealed this already, and a case can be appealed once.")
    if not is_in_force(case):
        raise Refused("The moderators have withdrawn this already, so there is nothing to appeal.")
    return case


def _resolve(
    session: Session,
    cipher: Cipher,
    case: CaseRow,
    resolution: Resolution,
    moderator: str,
    source: Source,
) -> None:
    case.resolution, case.resolved_by = resolution, moderator
    record(session, case, moderator, resolution, "" if source == Source.REVIEW else source)
    # Clearing a card says nothing of an image that an edit has added, and the card did not show.
    if not (case.number and source == Source.REVIEW and resolution == Resolution.CLEARED):
        for image in case.images:
            image.settled = True
    if resolution in _MEANS_HATE:
        _label(session, cipher, case, moderator, source, {"hate": _MEANS_HATE[resolution]})
    else:
        _unlabel(session, case)
    touch(case)


def _label(
    session: Session,
    cipher: Cipher,
    case: CaseRow,
    moderator: str,
    source: Source,
    labels: dict[str, object],
) -> None:
    if case.number is None or case.deciding_position is None:
        return
    image = case.images[case.deciding_position]
    ruling = ruling_on(session, case) or RulingRow(
        community_id=case.community_id,
        case_id=case.id,
        post_id=case.post_id,
        case_number=case.number,
        position=case.deciding_position,
        digest=image.digest,
        author_id=case.author_id,
    )
    _count(session, case, ruling, -1)
    # Whoever ruled on hate answers for the ruling, though a colleague corrects another aspect.
    if "hate" in labels or ruling.hate is None:
        ruling.moderator_id, ruling.source, ruling.ruled_at = moderator, source, now()
    for aspect, label in labels.items():
        setattr(ruling, aspect, label)
    session.add(ruling)
    if isinstance(found := read_outcome(cipher, image), Assessment):
        marks = read_fingerprint(cipher, image.fingerprint)
        remember(session, cipher, ruling, marks, found, image.model_version)
    _count(session, case, ruling, 1)
    note_ruling(session, case.community)


def _unlabel(session: Session, case: CaseRow) -> None:
    if ruling := ruling_on(session, case):
        _count(session, case, ruling, -1)
        session.delete(ruling)
        note_ruling(session, case.community)


def _count(session: Session, case: CaseRow, ruling: RulingRow, by: int) -> None:
    """Count a ruling for or against the model that judged its image, or take that back."""
    flagged = case.rule not in (REPORTED_RULE, SECOND_OPINION_RULE)
    count_ruling(session, ruling, case.images[ruling.position].model_version, flagged, by)


def _convict(case: CaseRow) -> None:
    acquittal = step_of(case, FollowUp.ACQUIT)
    # An earlier notice can have spoken of a post that was still up, or have been taken back.
    is_news = acquittal or state_of(case, Action.REMOVE) != StepState.DONE
    take_down(case)
    if acquittal:
        case.actions.remove(acquittal)
    if is_news or state_of(case, Action.NOTIFY) != StepState.DONE:
        order(case, Action.NOTIFY)
    if case.appeal == Appeal.OPEN:
        case.appeal = Appeal.LOST
        order(case, FollowUp.UPHOLD)


def _acquit(case: CaseRow) -> None:
    call_off(case, OVERRULED, but=[Action.FLAG, FollowUp.RELEASE, FollowUp.ACQUIT])
    if took_effect(case, Action.TIMEOUT):
        ensure(case, FollowUp.RELEASE)
    if is_in_force(case):
        order(case, FollowUp.ACQUIT)
    if case.appeal:
        case.appeal = Appeal.WON
