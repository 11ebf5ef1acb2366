"""Find the ruling that a community has already made on an image."""

from sqlalchemy import bindparam, delete, func, insert, select
from sqlalchemy.orm import Session

from memewarden.moderation.assessment import Assessment, Precedent
from memewarden.moderation.fingerprint import CANDIDATES, Fingerprint
from memewarden.moderation.learning import base_of
from memewarden.store.cipher import Cipher
from memewarden.store.schema import RulingKeyRow, RulingRow

# The odds of hate may be this many times those of a cleared image, in a copy that is allowed.
MOST_RISE = 2
# Among many rulings, some share a key with any image by chance.
FEWEST_KEYS = 2

# Built once, since every image is looked up.
_ALIKE = (
    select(RulingKeyRow.ruling_id)
    .filter_by(community_id=bindparam("community"))
    .where(RulingKeyRow.key.in_(bindparam("keys", expanding=True)))
    .group_by(RulingKeyRow.ruling_id)
    .having(func.count() >= FEWEST_KEYS)
    .order_by(func.count().desc(), RulingKeyRow.ruling_id.desc())
    .limit(CANDIDATES)
)
_SAME = select(RulingRow.id).filter_by(
    community_id=bindparam("community"), digest=bindparam("digest")
)
_CANDIDATES = (
    select(RulingRow.hate, RulingRow.case_number, RulingRow.digest, RulingRow.fingerprint)
    .add_columns(RulingRow.found)
    .where(RulingRow.id.in_(_ALIKE) | RulingRow.id.in_(_SAME), RulingRow.hate.is_not(None))
    .order_by(RulingRow.ruled_at.desc())
)


def find_precedent(
    session: Session,
    cipher: Cipher,
    community_id: int,
    digest: str | None,
    fingerprint: Fingerprint | None,
    found: Assessment | None = None,
) -> Precedent | None:
    """Return the latest ruling on this file, or on an image of which this is a repost.

    A sketch can miss faint or small print, so a likeness that is `found` much more hateful than
    a cleared image has no precedent.
    """
    sought = {
        "community": community_id,
        "digest": digest or "",
        "keys": list(fingerprint.keys) if fingerprint else [],
    }
    candidates = session.connection().execute(_CANDIDATES, sought).all()
    for hate, number, ruled_file, sealed, scores in candidates:
        if digest and digest == ruled_file:
            return Precedent(hate=bool(hate), case_number=number or None)
        ruled = read_fingerprint(cipher, sealed)
        if fingerprint and ruled and fingerprint.repeats(ruled, cleared=not hate):
            if found and scores and not hate:
                old = Assessment.model_validate_json(cipher.unseal(scores)).hate
                new = found.bare().hate
                if new * (1 - old) > MOST_RISE * old * (1 - new):
                    return None
            certain = fingerprint.reads_as(ruled)
            return Precedent(hate=bool(hate), case_number=number or None, certain=certain)
    return None


def remember(
    session: Session,
    cipher: Cipher,
    ruling: RulingRow,
    fingerprint: Fingerprint | None,
    found: Assessment,
    version: str | None,
) -> None:
    """Keep with a ruling what finds its reposts, and the scores that it is a ruling on."""
    ruling.found = cipher.seal(found.bare().model_dump_json().encode())
    ruling.base = base_of(version or "")
    if fingerprint and not ruling.fingerprint:
        ruling.fingerprint = seal_fingerprint(cipher, fingerprint)
        session.flush()
        owner = {"community_id": ruling.community_id, "ruling_id": ruling.id}
        session.execute(insert(RulingKeyRow), [owner | {"key": key} for key in fingerprint.keys])


def forget_image(session: Session, ruling: RulingRow) -> None:
    """Destroy all that a ruling holds of its picture and text. Its labels and scores stay."""
    ruling.fingerprint = ruling.evidence = ruling.features = ruling.text = None
    session.execute(delete(RulingKeyRow).filter_by(ruling_id=ruling.id))


def seal_fingerprint(cipher: Cipher, fingerprint: Fingerprint | None) -> bytes | None:
    """Encrypt a fingerprint that may be missing."""
    return cipher.seal(fingerprint.model_dump_json().encode()) if fingerprint else None


def read_fingerprint(cipher: Cipher, sealed: bytes | None) -> Fingerprint | None:
    """Decrypt a fingerprint that may be missing."""
    return Fingerprint.model_validate_json(cipher.unseal(sealed)) if sealed else None
