"""What the store asks of a kind of database."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, QueuePool, create_engine, event
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import DBAPIError, OperationalError

from memewarden.errors import StoreUnavailable


class Backend(ABC):
    """One database. Its `name` says where it is, and never holds a password."""

    name: str

    @abstractmethod
    def is_up(self) -> bool:
        """Whether its server takes connections, be the password right or wrong."""

    @abstractmethod
    def connect(
        self, *, sole: bool = False, migrating: bool = False
    ) -> AbstractContextManager[Engine]:
        """Yield an engine whose transactions take turns with those of every other process.

        Only one engine at a time can be `sole`. A second gets StoreUnavailable.
        """

    @abstractmethod
    def read(self) -> AbstractContextManager[Connection]:
        """Yield the database as it is at this moment. That holds nobody up, and changes nothing."""

    @abstractmethod
    def dump(self, file: Path) -> None:
        """Write all that it holds into an empty file, as an SQLite database."""

    @abstractmethod
    def load(self, file: Path) -> None:
        """Replace all that it holds with a dump, or else change nothing. No bot may be running."""

    @contextmanager
    def naming_faults(self, verb: str) -> Iterator[None]:
        """Turn the errors of the disk and of the database into StoreUnavailable."""
        try:
            yield
        except (OSError, DBAPIError) as error:
            raise self._unavailable(verb, getattr(error, "orig", error)) from error

    @contextmanager
    def _engine(self, url: URL, **options: Any) -> Iterator[Engine]:
        """Yield an engine with one connection, which raises StoreUnavailable in an outage."""
        engine = create_engine(
            url,
            poolclass=QueuePool,
            pool_size=1,
            max_overflow=0,
            pool_timeout=None,
            hide_parameters=True,
            **options,
        )
        event.listen(engine, "handle_error", self._raise_outage)
        try:
            yield engine
        finally:
            # Disposing of the pool would strand, for ever, a thread that is waiting for its turn.
            if engine.pool.checkedin() or engine.pool.checkedout():  # type: ignore[attr-defined]
                with suppress(StoreUnavailable, DBAPIError), engine.connect() as connection:
                    connection.invalidate()

    def _raise_outage(self, fault: ExceptionContext) -> None:
        is_outage = fault.is_disconnect or isinstance(fault.sqlalchemy_exception, OperationalError)
        if is_outage and not fault.is_pre_ping:
            raise self._unavailable("use", fault.original_exception)

    def _unavailable(self, verb: str, cause: object) -> StoreUnavailable:
        first_line = str(cause).partition("\n")[0]
        return StoreUnavailable(f"Cannot {verb} the database {self.name}: {first_line}")

    def _taken(self) -> StoreUnavailable:
        return StoreUnavailable(
            f"A bot is already running on the database {self.name}. Stop it first. "
            "To scan faster, add workers, not bots."
        )
