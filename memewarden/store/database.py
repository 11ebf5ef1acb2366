"""Open the database: back it up and migrate it, check its key, and hand out transactions."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from importlib.util import find_spec
from pathlib import Path

from sqlalchemy import Connection, insert, select
from sqlalchemy.orm import Session, sessionmaker

from memewarden.config.settings import Settings
from memewarden.errors import StoreUnavailable
from memewarden.store import migrations
from memewarden.store.backend import Backend
from memewarden.store.backups import back_up_before_upgrade
from memewarden.store.cipher import Cipher, create_key
from memewarden.store.schema import KeyRow
from memewarden.store.sqlite import Sqlite

log = logging.getLogger(__name__)

FILE_NAME = "memewarden.db"

Sessions = sessionmaker[Session]


def backend_of(settings: Settings) -> Backend:
    """Return the database that the operator has chosen, without connecting to it."""
    if not settings.database_url:
        return Sqlite(settings.data_dir / FILE_NAME)
    if not find_spec("psycopg"):
        raise StoreUnavailable(
            "MEMEWARDEN_DATABASE_URL needs PostgreSQL's driver. "
            "In memewarden's folder, run: pip install '.[postgres]'"
        )
    from memewarden.store.postgres import Postgres

    return Postgres(settings.database_url.get_secret_value())


def stored_revision(backend: Backend) -> str | None:
    """Return the revision of a database's schema, or None if there is no database yet."""
    with backend.naming_faults("open"), backend.read() as connection:
        return migrations.revision_of(connection)


@contextmanager
def open_database(
    backend: Backend, data_dir: Path, key_file: Path, *, sole: bool = False
) -> Iterator[tuple[Sessions, Cipher]]:
    """Yield the sessions and the cipher of an up-to-date database, or raise StoreUnavailable."""
    with ExitStack() as stack:
        with backend.naming_faults("open"):
            _migrate(backend, data_dir)
            engine = stack.enter_context(backend.connect(sole=sole))
            with engine.begin() as connection:
                cipher = _unlock(connection, key_file)
        yield sessionmaker(engine, expire_on_commit=False), cipher


def check_key(connection: Connection, key_file: Path) -> Cipher:
    """Load the key that sealed a database, or raise StoreUnavailable."""
    advice = (
        "Restore the key or point MEMEWARDEN_KEY_FILE at it. To start afresh instead, "
        "point MEMEWARDEN_DATA_DIR or MEMEWARDEN_DATABASE_URL at somewhere empty."
    )
    try:
        cipher = Cipher.load(key_file)
    except (OSError, ValueError) as error:
        raise StoreUnavailable(f"Cannot read a key from {key_file}. {advice}") from error
    if connection.scalar(select(KeyRow.fingerprint)) not in (None, cipher.fingerprint):
        raise StoreUnavailable(f"{key_file} is not this database's key. {advice}")
    return cipher


def check_backup(file: Path, key_file: Path) -> None:
    """Raise StoreUnavailable unless a file is a whole database that this key and release open."""
    backup = Sqlite(file)
    with backup.naming_faults("restore"), backup.read() as connection:
        is_whole = connection.exec_driver_sql("PRAGMA quick_check").scalar() == "ok"
        if not (is_whole and migrations.revision_of(connection)):
            raise StoreUnavailable(f"{file} is damaged, or is not one of memewarden's backups.")
        check_key(connection, key_file)


def scrub(sessions: Sessions) -> None:
    """Empty SQLite's write-ahead log, which still holds what was just deleted."""
    if (engine := sessions.kw["bind"]).name == "sqlite":
        with closing(engine.raw_connection()) as connection:
            connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _migrate(backend: Backend, data_dir: Path) -> None:
    found = stored_revision(backend)
    if found == migrations.revisions()[0]:
        return
    # No bot may have its tables changed under it.
    with backend.connect(sole=bool(found), migrating=True) as engine, engine.begin() as connection:
        if found:
            backup = back_up_before_upgrade(backend, data_dir, found)
            log.info("Upgrading the database. It is backed up in %s for two days.", backup)
        elif not isinstance(backend, Sqlite) and (data_dir / FILE_NAME).exists():
            log.warning(
                "PostgreSQL starts empty. To bring the old data over, stop the bot and run: "
                "memewarden restore --replace %s",
                data_dir / FILE_NAME,
            )
        migrations.upgrade(connection)


def _unlock(connection: Connection, key_file: Path) -> Cipher:
    """Load the key. Only a new database gets a new one."""
    is_new = not connection.scalar(select(KeyRow.fingerprint))
    if is_new and not key_file.exists():
        create_key(key_file)
    cipher = check_key(connection, key_file)
    if is_new:
        connection.execute(insert(KeyRow).values(fingerprint=cipher.fingerprint))
    return cipher
