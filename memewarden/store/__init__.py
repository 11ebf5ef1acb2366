"""The database: the truth about communities, cases and the work still to do."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from memewarden.config.settings import Settings
from memewarden.store.actions import Actions
from memewarden.store.archive import Archive
from memewarden.store.backend import Backend
from memewarden.store.backlog import Backlog, Unexplained
from memewarden.store.cases import Cases
from memewarden.store.communities import Communities
from memewarden.store.cursors import Cursors
from memewarden.store.database import FILE_NAME, backend_of, open_database
from memewarden.store.docket import Docket
from memewarden.store.feedback import Feedback
from memewarden.store.figures import Figures
from memewarden.store.passes import Passes
from memewarden.store.privacy import Privacy
from memewarden.store.raids import Raids
from memewarden.store.reviews import Reviews
from memewarden.store.sqlite import Sqlite
from memewarden.store.upkeep import Upkeep
from memewarden.store.versions import Versions


@dataclass(frozen=True)
class Store:
    """The parts of one open database. Each call on them is a transaction, and blocks."""

    communities: Communities
    cursors: Cursors
    cases: Cases
    backlog: Backlog
    unexplained: Unexplained
    actions: Actions
    reviews: Reviews
    raids: Raids
    privacy: Privacy
    feedback: Feedback
    versions: Versions
    archive: Archive
    passes: Passes
    docket: Docket
    figures: Figures
    upkeep: Upkeep


def open_configured(settings: Settings, *, sole: bool = False) -> AbstractContextManager[Store]:
    """Open the operator's store. The bot opens it as `sole`, which a second bot cannot."""
    return open_store(
        settings.data_dir,
        settings.key_file,
        may_train=settings.training_permitted,
        backend=backend_of(settings),
        sole=sole,
    )


@contextmanager
def open_store(
    data_dir: Path,
    key_file: Path,
    *,
    may_train: bool = False,
    backend: Backend | None = None,
    sole: bool = False,
) -> Iterator[Store]:
    """Open a store, creating or migrating it first, or raise StoreUnavailable."""
    backend = backend or Sqlite(data_dir / FILE_NAME)
    with open_database(backend, data_dir, key_file, sole=sole) as (sessions, cipher):
        yield Store(
            Communities(sessions),
            Cursors(sessions),
            Cases(sessions, cipher),
            Backlog(sessions, cipher),
            Unexplained(sessions, cipher),
            Actions(sessions),
            Reviews(sessions, cipher),
            Raids(sessions, cipher),
            Privacy(sessions, cipher),
            Feedback(sessions, cipher, may_train),
            Versions(sessions, cipher),
            Archive(sessions, cipher, may_train),
            Passes(sessions),
            Docket(sessions, cipher),
            Figures(sessions),
            Upkeep(sessions),
        )
