"""Login links, sessions and API keys. Only their hashes are kept."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from sqlalchemy import ColumnElement, delete, select
from sqlalchemy.orm import Session

from memewarden.errors import Refused
from memewarden.moderation.community import Community
from memewarden.moderation.review import OPERATOR
from memewarden.store.audit import Deed, record
from memewarden.store.console_schema import PassRow
from memewarden.store.database import Sessions
from memewarden.store.schema import CursorRow, now

LINK_MINUTES = 15
SESSION_LASTS = timedelta(hours=12)
LONGEST_NAME = 64
NO_CONSOLE = "The console is not being served. If the bot is running, its log says why."
_ADDRESS = {"platform": "console", "community": "", "name": "address"}


class Kind(StrEnum):
    """What a secret is good for. One kind never stands in for another."""

    LINK = "link"
    SESSION = "session"
    KEY = "key"


@dataclass(frozen=True)
class Pass:
    """Whose a secret is: a person's id, or a key's name. The operator's has no community."""

    id: int
    community_id: int | None
    holder: str
    created_at: datetime


@dataclass(frozen=True)
class Passes:
    """Each secret is returned once, when it is made."""

    sessions: Sessions

    def set_address(self, address: str) -> None:
        """Note where links must lead, for every process. With "", none is given out."""
        with self.sessions.begin() as session:
            session.merge(CursorRow(**_ADDRESS, value=address))

    def link(self, community: Community | None = None, person: str = OPERATOR) -> str:
        """Return a link that signs a person in once, or raise Refused."""
        with self.sessions.begin() as session:
            address = session.scalar(select(CursorRow.value).filter_by(**_ADDRESS))
            if not address:
                raise Refused(NO_CONSOLE)
            lasts = timedelta(minutes=LINK_MINUTES)
            secret = _issue(session, Kind.LINK, community.id if community else None, person, lasts)
        # A browser sends a fragment to nobody, so no proxy logs it and no preview spends it.
        return f"{address}/sign-in#{secret}"

    def sign_in(self, link_secret: str) -> str | None:
        """Spend a link, and return a session's secret if the link was good."""
        spent = delete(PassRow).where(_valid(Kind.LINK, link_secret))
        with self.sessions.begin() as session:
            whose = session.execute(spent.returning(PassRow.community_id, PassRow.holder)).first()
            if whose is None:
                return None
            community_id, person = whose
            record(session, community_id, person, Deed.SIGN_IN)
            return _issue(session, Kind.SESSION, community_id, person, SESSION_LASTS)

    def sign_out(self, secret: str) -> None:
        """End a session."""
        with self.sessions.begin() as session:
            session.execute(delete(PassRow).where(_valid(Kind.SESSION, secret)))

    def find(self, kind: Kind, secret: str) -> Pass | None:
        """Return whose a secret is, if it is still good."""
        with self.sessions.begin() as session:
            row = session.scalar(select(PassRow).where(_valid(kind, secret)))
            return _read(row) if row else None

    def create_key(self, community: Community | None, name: str) -> str:
        """Return a new key to one community, or with none to the metrics, or raise Refused."""
        if not (name.strip() and name.isprintable() and len(name) <= LONGEST_NAME):
            raise Refused(f"Give the key a name of 1 to {LONGEST_NAME} printable characters.")
        owner = community.id if community else None
        with self.sessions.begin() as session:
            record(session, owner, OPERATOR, Deed.CREATE_KEY, name)
            return _issue(session, Kind.KEY, owner, name, None)

    def all_keys(self) -> list[Pass]:
        """Return the keys that are in use, oldest first."""
        with self.sessions.begin() as session:
            rows = session.scalars(select(PassRow).filter_by(kind=Kind.KEY).order_by(PassRow.id))
            return [_read(row) for row in rows]

    def revoke_key(self, number: int) -> None:
        """End a key at once, or raise Refused."""
        with self.sessions.begin() as session:
            row = session.scalar(select(PassRow).filter_by(kind=Kind.KEY, id=number))
            if row is None:
                raise Refused(f"There is no key number {number}.")
            record(session, row.community_id, OPERATOR, Deed.REVOKE_KEY, row.holder)
            session.delete(row)


def expire_passes(session: Session) -> None:
    """Delete the links and the sessions that have lapsed."""
    session.execute(delete(PassRow).where(PassRow.expires_at < now()))


def forget_holder(session: Session, community_id: int, person: str) -> None:
    """Delete a person's links and sessions."""
    theirs = delete(PassRow).filter_by(community_id=community_id, holder=person)
    session.execute(theirs.where(PassRow.kind != Kind.KEY))


def _issue(
    session: Session, kind: Kind, community_id: int | None, holder: str, lasts: timedelta | None
) -> str:
    # Letters and digits alone, which neither Markdown nor a double click breaks up.
    secret = f"mw{secrets.token_hex(20)}"
    row = PassRow(digest=_digest(secret), kind=kind, community_id=community_id, holder=holder)
    row.expires_at = now() + lasts if lasts else None
    session.add(row)
    return secret


def _valid(kind: Kind, secret: str) -> ColumnElement[bool]:
    unexpired = PassRow.expires_at.is_(None) | (PassRow.expires_at > now())
    return (PassRow.digest == _digest(secret)) & (PassRow.kind == kind) & unexpired


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _read(row: PassRow) -> Pass:
    return Pass(row.id, row.community_id, row.holder, row.created_at)
