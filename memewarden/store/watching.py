"""Tell this process's loops of new work as it is committed, so that they need not poll for it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sqlalchemy import event
from sqlalchemy.orm import Session


class News:
    """One kind of change. It is only a hint: another process's changes are not heard of."""

    def __init__(self) -> None:
        self._listeners: set[Callable[[], None]] = set()

    def announce(self, session: Session) -> None:
        """Have the listeners called if this transaction commits."""
        session.info.setdefault(News, set()).add(self)

    @contextmanager
    def listening(self, listener: Callable[[], None]) -> Iterator[None]:
        """Call a function, in the thread that commits, after each such change."""
        self._listeners.add(listener)
        try:
            yield
        finally:
            self._listeners.discard(listener)


IMAGE_WAITS, CASE_IS_DUE = News(), News()


@event.listens_for(Session, "after_commit")
def _tell(session: Session) -> None:
    for news in session.info.pop(News, ()):
        for listener in news._listeners.copy():
            listener()
