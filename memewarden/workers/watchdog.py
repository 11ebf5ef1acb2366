"""End a worker that is stuck, since a thread cannot be stopped, so that it is replaced."""

import faulthandler
import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from memewarden.models.pulse import Pulse, watched

log = logging.getLogger(__name__)

LOOK_SECONDS = 0.5
FROZEN_AFTER_SECONDS = 40


class Watchdog:
    """Watches the pulse of each piece of work, and of the interpreter itself."""

    def __init__(self) -> None:
        self._watched: dict[str, tuple[Pulse, float]] = {}
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="watchdog", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()
        faulthandler.cancel_dump_traceback_later()

    @contextmanager
    def watching(self, patience: float) -> Iterator[None]:
        """End the process if this thread goes so many seconds without a pulse."""
        thread, pulse = threading.current_thread().name, Pulse()
        self._watched[thread] = pulse, patience
        watched.set(pulse)
        try:
            yield
        finally:
            del self._watched[thread]

    def _watch(self) -> None:
        while not self._stop.wait(LOOK_SECONDS):
            # This timer fires even if native code never lets go of the interpreter.
            faulthandler.dump_traceback_later(FROZEN_AFTER_SECONDS, exit=True)
            for pulse, patience in self._watched.copy().values():
                if pulse.silence > patience:
                    log.error("Stopping, because a job has made no progress for %g s.", patience)
                    faulthandler.dump_traceback()
                    os._exit(1)
