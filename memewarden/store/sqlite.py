"""A database in one file, which is the default."""

import fcntl
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import URL, Connection, Engine, event

from memewarden.store.backend import Backend


class Sqlite(Backend):
    """Transactions take turns because each begins by taking the file's write lock."""

    def __init__(self, path: Path) -> None:
        self.path, self.name = path, str(path)

    def is_up(self) -> bool:
        return True

    @contextmanager
    def connect(self, *, sole: bool = False, migrating: bool = False) -> Iterator[Engine]:
        # SQLite alters a table by dropping and remaking it, which must not cascade.
        pragmas = ["journal_mode=WAL", "secure_delete=1", f"foreign_keys={not migrating}"]
        # With a longer log, the pages that originals pass through are seldom copied to the file.
        pragmas += ["wal_autocheckpoint=8000", "cache_size=-16000"]
        with self._claim() if sole else nullcontext():
            self._create()
            with self._open(self.name, "BEGIN IMMEDIATE", *pragmas) as engine:
                yield engine

    @contextmanager
    def read(self) -> Iterator[Connection]:
        # A file that is not there reads as an empty database, and is not made.
        where = self.name if self.path.exists() else ":memory:"
        with self._open(where, "BEGIN", "query_only=1") as engine, engine.begin() as connection:
            yield connection

    def dump(self, file: Path) -> None:
        # Unlike a copy of the pages, this leaves out the free ones.
        with closing(sqlite3.connect(self.path, timeout=60)) as database:
            try:
                database.execute("VACUUM INTO ?", [str(file)])
            except sqlite3.DatabaseError as error:
                raise self._unavailable("copy", error) from error

    def load(self, file: Path) -> None:
        with self._claim(), TemporaryDirectory(dir=self.path.parent) as folder:
            copy = Path(folder, self.path.name)
            copy.touch(mode=0o600)
            Sqlite(file).dump(copy)
            for suffix in ("-wal", "-shm"):
                Path(self.name + suffix).unlink(missing_ok=True)
            copy.replace(self.path)

    def _create(self) -> None:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Closing any handle on the file would drop the locks that this process has on it.
        if not self.path.exists():
            self.path.touch(mode=0o600)

    @contextmanager
    def _claim(self) -> Iterator[None]:
        """Hold a lock that ends with this process, however it ends."""
        lock = self.path.with_suffix(".lock")
        lock.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.touch(mode=0o600)
        with lock.open("w") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise self._taken() from None
            yield

    @contextmanager
    def _open(self, where: str, begin: str, *pragmas: str) -> Iterator[Engine]:
        script = "".join(f"PRAGMA {pragma};" for pragma in pragmas)
        options = {"isolation_level": None, "timeout": 60, "check_same_thread": False}
        with self._engine(URL.create("sqlite", database=where), connect_args=options) as engine:
            event.listen(engine, "connect", lambda driver, _: driver.executescript(script))
            event.listen(engine, "begin", lambda connection: connection.exec_driver_sql(begin))
            yield engine
