"""Let long work show that it is getting somewhere, so that slow can be told from stuck."""

import time
from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass
class Pulse:
    """When a piece of work last made progress."""

    last: float = field(default_factory=time.monotonic)

    @property
    def silence(self) -> float:
        """The seconds since then."""
        return time.monotonic() - self.last


watched: ContextVar[Pulse] = ContextVar("watched")


def pulse() -> None:
    """Note that this thread's work has made progress, if anything is watching it."""
    if current := watched.get(None):
        current.last = time.monotonic()
