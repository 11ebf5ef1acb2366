"""Write the audit log. Each call is part of the transaction that it tells of."""

from datetime import timedelta
from enum import StrEnum

from sqlalchemy import delete, update
from sqlalchemy.orm import Session

from memewarden.moderation.review import ERASED
from memewarden.store.console_schema import EventRow
from memewarden.store.schema import CaseRow, now


class Deed(StrEnum):
    """What a line of the log can say, beside a Resolution and a Task."""

    CORRECT = "correct"
    UNDO = "undo"
    PURGE = "purge"
    ERASE = "erase"
    POLICY = "policy"
    SETTINGS = "settings"
    SIGN_IN = "sign-in"
    CREATE_KEY = "create-key"
    REVOKE_KEY = "revoke-key"
    EXPORT = "export"


def record(
    session: Session, about: CaseRow | int | None, actor: str | None, deed: str, detail: str = ""
) -> None:
    """Add a line about a case, a community's id or the installation. No actor is the bot."""
    row = EventRow(actor=actor, deed=deed, detail=detail)
    if isinstance(about, CaseRow):
        row.community_id, row.case_id = about.community_id, about.id
    else:
        row.community_id = about
    session.add(row)


def expire_events(session: Session, age: timedelta) -> None:
    """Delete the lines past an age."""
    session.execute(delete(EventRow).where(EventRow.at < now() - age))


def forget_actor(session: Session, community_id: int, person: str) -> None:
    """Take a person's id out of a community's log."""
    theirs = update(EventRow).filter_by(community_id=community_id, actor=person)
    session.execute(theirs.values(actor=ERASED))
