"""Take a community's rulings out of the store, and put them into one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from memewarden.errors import Refused
from memewarden.moderation.assessment import Assessment
from memewarden.moderation.community import Community
from memewarden.moderation.fingerprint import Fingerprint
from memewarden.moderation.review import Labels, Resolution, Source
from memewarden.store.audit import record
from memewarden.store.cipher import Cipher
from memewarden.store.database import Sessions
from memewarden.store.figures import count_ruling
from memewarden.store.precedents import read_fingerprint, remember
from memewarden.store.requests import note_ruling
from memewarden.store.reviews import OWN_POST
from memewarden.store.schema import CommunityRow, RulingRow, now


@dataclass(frozen=True)
class Entry:
    """A ruling with its picture. `digest` is that of the file that was posted."""

    labels: Labels
    author: str
    moderator: str
    digest: str | None
    picture: bytes
    text: str
    fingerprint: Fingerprint | None


@dataclass(frozen=True)
class Arrival:
    """An entry, and what the model of some version made of its picture."""

    entry: Entry
    found: Assessment
    features: bytes | None
    version: str


@dataclass(frozen=True)
class Archive:
    """Unless it `may_train`, it keeps of an imported picture only the fingerprint."""

    sessions: Sessions
    cipher: Cipher
    may_train: bool

    def entries(self, community: Community) -> Iterator[Entry]:
        """Yield each ruling that has kept its picture, oldest first."""
        kept = select(RulingRow).filter_by(community_id=community.id)
        with self.sessions.begin() as session:
            ids = kept.with_only_columns(RulingRow.id).order_by(RulingRow.ruled_at)
            ruling_ids = session.scalars(ids).all()
        for ruling_id in ruling_ids:
            # A transaction each, so that a running bot is not held up.
            with self.sessions.begin() as session:
                row = session.scalar(kept.filter_by(id=ruling_id))
                entry = self._entry(row) if row and row.evidence else None
            if entry:
                yield entry

    def add(self, community: Community, arrivals: Sequence[Arrival]) -> int:
        """Add the rulings on files that have none here, all or none, and return their number."""
        with self.sessions.begin() as session:
            digests = select(RulingRow.digest).filter_by(community_id=community.id)
            known = set(session.scalars(digests))
            # Of several rulings on one file the last stands, as it does among cases.
            last = {each.entry.digest: each for each in arrivals if each.entry.digest not in known}
            for arrival in last.values():
                self._write(session, community, arrival, Source.IMPORT)
            note_ruling(session, session.get_one(CommunityRow, community.id))
            return len(last)

    def rule(self, community: Community, arrival: Arrival, *, flagged: bool, key: str) -> None:
        """Record a ruling that came through the API, in place of an earlier one on that file."""
        entry = arrival.entry
        if entry.moderator == entry.author:
            raise Refused(OWN_POST)
        same = {"community_id": community.id, "digest": entry.digest, "source": Source.API}
        with self.sessions.begin() as session:
            earlier = session.scalars(delete(RulingRow).filter_by(**same).returning(RulingRow.hate))
            is_news = entry.labels.hate not in earlier.all()
            row = self._write(session, community, arrival, Source.API)
            if is_news:
                count_ruling(session, row, arrival.version, flagged)
            deed = Resolution.CONFIRMED if row.hate else Resolution.CLEARED
            record(session, community.id, entry.moderator, deed, f"with the key {key}")
            note_ruling(session, session.get_one(CommunityRow, community.id))

    def _write(
        self, session: Session, community: Community, arrival: Arrival, source: Source
    ) -> RulingRow:
        entry = arrival.entry
        row = RulingRow(community_id=community.id, case_number=0, position=0)
        row.author_id, row.moderator_id = entry.author, entry.moderator
        row.digest, row.source, row.ruled_at = entry.digest, source, now()
        for aspect, label in entry.labels:
            setattr(row, aspect, label)
        if self.may_train:
            row.evidence = self.cipher.seal(entry.picture)
            row.text = self.cipher.seal(entry.text.encode())
            row.features = self.cipher.seal_if_any(arrival.features)
        session.add(row)
        remember(session, self.cipher, row, entry.fingerprint, arrival.found, arrival.version)
        return row

    def _entry(self, row: RulingRow) -> Entry:
        picture, text = (self.cipher.unseal_if_any(one) or b"" for one in (row.evidence, row.text))
        return Entry(
            labels=Labels.model_validate(row),
            author=row.author_id,
            moderator=row.moderator_id,
            digest=row.digest,
            picture=picture,
            text=text.decode(),
            fingerprint=read_fingerprint(self.cipher, row.fingerprint),
        )
