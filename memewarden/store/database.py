"""Open the database file: migrate it, check its key, and hand out transactions."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Engine, create_engine, event, select
from sqlalchemy.exc import DatabaseError
from sqlalchemy.orm import Session, sessionmaker

from memewarden.errors import StoreUnavailable
from memewarden.store.cipher import Cipher, create_key
from memewarden.store.schema import KeyRow

FILE_NAME = "memewarden.db"

Sessions = sessionmaker[Session]


@contextmanager
def open_database(data_dir: Path, key_file: Path) -> Iterator[tuple[Sessions, Cipher]]:
    """Yield the sessions and the cipher of an up-to-date database, or raise StoreUnavailable."""
    path = data_dir / FILE_NAME
    with ExitStack() as stack:
        try:
            data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)
            _migrate(path)
            sessions = sessionmaker(stack.enter_context(connect(path, foreign_keys=True)))
            cipher = _unlock(sessions, key_file)
        except (OSError, DatabaseError) as error:
            cause = getattr(error, "orig", error)
            raise StoreUnavailable(f"Cannot open the database {path}: {cause}") from error
        yield sessions, cipher


@contextmanager
def connect(path: Path, *, foreign_keys: bool) -> Iterator[Engine]:
    """Yield an engine whose transactions take turns, and cover schema changes too."""
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"isolation_level": None, "timeout": 60},
        pool_size=1,
        max_overflow=0,
        pool_timeout=None,
        hide_parameters=True,
    )
    pragmas = f"PRAGMA journal_mode=WAL; PRAGMA secure_delete=1; PRAGMA {foreign_keys=};"
    event.listen(engine, "connect", lambda driver, _: driver.executescript(pragmas))
    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN IMMEDIATE"))
    try:
        yield engine
    finally:
        # Disposing of the pool would strand, for ever, a thread that is waiting for its turn.
        with engine.connect() as connection:
            connection.invalidate()


def scrub(sessions: Sessions) -> None:
    """Empty the write-ahead log, which still holds what was just deleted."""
    with closing(sessions.kw["bind"].raw_connection()) as connection:
        connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _migrate(path: Path) -> None:
    config = Config()
    config.set_main_option("script_location", "memewarden.store:migrations")
    # SQLite alters a table by dropping and remaking it, which must not cascade.
    with connect(path, foreign_keys=False) as engine, engine.begin() as connection:
        config.attributes["connection"] = connection
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            raise StoreUnavailable(
                f"{path} was written by a newer memewarden. Upgrade to open it. ({error})"
            ) from error


def _unlock(sessions: Sessions, key_file: Path) -> Cipher:
    """Load the key that sealed the database. Only a new database gets a new key."""
    with sessions.begin() as session:
        expected = session.scalar(select(KeyRow.fingerprint))
        if not expected and not key_file.exists():
            create_key(key_file)
        advice = (
            "Restore the key or point MEMEWARDEN_KEY_FILE at it. "
            "To start afresh instead, point MEMEWARDEN_DATA_DIR at an empty folder."
        )
        try:
            cipher = Cipher.load(key_file)
        except (OSError, ValueError) as error:
            raise StoreUnavailable(f"Cannot read a key from {key_file}. {advice}") from error
        if not expected:
            session.add(KeyRow(fingerprint=cipher.fingerprint))
        elif cipher.fingerprint != expected:
            raise StoreUnavailable(f"{key_file} is not this database's key. {advice}")
        return cipher
