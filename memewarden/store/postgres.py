"""A database on a PostgreSQL server."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.conninfo import make_conninfo
from psycopg.pq import PGconn, Ping
from psycopg.types.string import StrDumperUnknown
from sqlalchemy import (
    JSON,
    URL,
    Connection,
    Engine,
    MetaData,
    event,
    func,
    inspect,
    make_url,
    select,
    text,
)
from sqlalchemy.dialects.postgresql.psycopg import PGDialect_psycopg
from sqlalchemy.exc import ArgumentError

from memewarden.errors import StoreUnavailable
from memewarden.store import migrations
from memewarden.store.backend import Backend
from memewarden.store.schema import Row
from memewarden.store.sqlite import Sqlite

BAD_URL = (
    "MEMEWARDEN_DATABASE_URL must look like postgresql://user:password@host:5432/memewarden, "
    "with any punctuation in the password percent-encoded. For SQLite, leave it unset."
)
DRIVER = "postgresql+psycopg"

# The keys of two advisory locks, which are each database's own.
TURN, CLAIM = 0x6D656D6501, 0x6D656D6502
# The server takes a moment to notice that the last holder has gone.
CLAIM_PATIENCE = "10s"
# Each end gives up within half a minute on a peer that has vanished, which frees its locks.
CLIENT_OPTIONS = {
    "connect_timeout": "10",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "tcp_user_timeout": "25000",
    "client_encoding": "utf8",
    "application_name": "memewarden",
}
SERVER_OPTIONS = (
    "SET tcp_keepalives_idle=10; SET tcp_keepalives_interval=5; SET tcp_user_timeout=25000"
)
ROWS_AT_ONCE = 20
# Tables whose ids outlive their rows, and so are never used twice.
NUMBERED = ("versions",)


class _TextDumper(StrDumperUnknown):
    """PostgreSQL refuses NUL in text, and a policy's author could stall the bot with one."""

    def dump(self, text: str) -> Buffer | None:
        return super().dump(text.replace("\0", "\ufffd"))


class Postgres(Backend):
    """Transactions take turns because each begins by taking an advisory lock."""

    def __init__(self, url: str) -> None:
        self._url = _parse(url)
        host = self._url.host or self._url.query.get("host", "localhost")
        self.name = f"{self._url.database} on {host}"

    def is_up(self) -> bool:
        return PGconn.ping(_conninfo(self._url)) not in (Ping.NO_RESPONSE, Ping.REJECT)

    @contextmanager
    def connect(self, *, sole: bool = False, migrating: bool = False) -> Iterator[Engine]:
        take_turn = f"SELECT pg_advisory_xact_lock({TURN})"
        # At a stricter level, a transaction would not see what was done while it waited.
        with self._engine(
            self._url, isolation_level="READ COMMITTED", pool_pre_ping=True
        ) as engine:
            event.listen(engine, "connect", lambda driver, _: self._prepare(driver, sole))
            event.listen(engine, "begin", lambda connection: connection.exec_driver_sql(take_turn))
            yield engine

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with (
            self._engine(self._url, isolation_level="REPEATABLE READ") as engine,
            engine.connect().execution_options(postgresql_readonly=True) as connection,
        ):
            yield connection

    def dump(self, file: Path) -> None:
        with (
            self.read() as source,
            Sqlite(file).connect(migrating=True) as engine,
            engine.begin() as target,
        ):
            for name in set(_copy(source, target).tables) & set(NUMBERED):
                last = func.pg_sequence_last_value(func.pg_get_serial_sequence(name, "id"))
                counter = {"name": name, "seq": source.scalar(select(last)) or 0}
                target.execute(text("DELETE FROM sqlite_sequence WHERE name = :name"), counter)
                target.execute(text("INSERT INTO sqlite_sequence VALUES (:name, :seq)"), counter)
        # With a write-ahead log, it could not be read from a read-only disk.
        with closing(sqlite3.connect(file)) as database:
            database.execute("PRAGMA journal_mode=DELETE")

    def load(self, file: Path) -> None:
        with (
            Sqlite(file).read() as source,
            self.connect(sole=True) as engine,
            engine.begin() as target,
        ):
            ours = ", ".join([*Row.metadata.tables, migrations.VERSION_TABLE])
            target.execute(text(f"DROP TABLE IF EXISTS {ours}"))
            for name, table in _copy(source, target).tables.items():
                if (serial := table.autoincrement_column) is not None:
                    last = target.scalar(select(func.max(serial)))
                    if name in NUMBERED:
                        counter = text("SELECT seq FROM sqlite_sequence WHERE name = :name")
                        last = source.scalar(counter, {"name": name})
                    if last:
                        sequence = func.pg_get_serial_sequence(name, serial.name)
                        target.execute(select(func.setval(sequence, last)))

    def _prepare(self, driver: psycopg.Connection[Any], sole: bool) -> None:
        """Set a new connection up.

        The claim is on the connection that does the work, so a bot that loses it in an outage can
        do nothing until it has it back.
        """
        driver.adapters.register_dumper(str, _TextDumper)
        driver.execute(SERVER_OPTIONS)
        if sole:
            try:
                driver.execute(f"SET LOCAL lock_timeout = '{CLAIM_PATIENCE}'")
                driver.execute(f"SELECT pg_advisory_lock({CLAIM})")
            except psycopg.errors.LockNotAvailable:
                driver.close()
                raise self._taken() from None
        driver.commit()


def _parse(given: str) -> URL:
    """Read a URL, or raise StoreUnavailable without quoting any of it."""
    try:
        url = make_url(given.strip())
        _conninfo(url)
    except (ArgumentError, ValueError, psycopg.ProgrammingError):
        raise StoreUnavailable(BAD_URL) from None
    # After a bare @, the rest of a password would be taken for the host, and shown.
    is_ambiguous = given.count("@") > 1
    if url.drivername not in ("postgres", "postgresql", DRIVER) or is_ambiguous or not url.database:
        raise StoreUnavailable(BAD_URL)
    return url.set(drivername=DRIVER, query=CLIENT_OPTIONS | dict(url.query))


def _conninfo(url: URL) -> bytes:
    """Return a URL as libpq reads it."""
    _, options = PGDialect_psycopg().create_connect_args(url)
    return make_conninfo("", **options).encode()


def _copy(source: Connection, target: Connection) -> MetaData:
    """Build the source's revision of the schema in an empty target, and copy every row there."""
    revision = migrations.revision_of(source)
    assert revision
    migrations.upgrade(target, revision)
    shared = set(inspect(source).get_table_names()) & set(inspect(target).get_table_names())
    theirs, copies = MetaData(), MetaData()
    for tables, connection in ((theirs, source), (copies, target)):
        tables.reflect(connection, only=sorted(shared - {migrations.VERSION_TABLE}))
    for table in copies.sorted_tables:
        for column in table.columns:
            if isinstance(column.type, JSON):
                column.type.none_as_null = True
        every_row = select(theirs.tables[table.name]).execution_options(yield_per=ROWS_AT_ONCE)
        for rows in source.execute(every_row).mappings().partitions():
            target.execute(table.insert(), [dict(row) for row in rows])
    return copies
