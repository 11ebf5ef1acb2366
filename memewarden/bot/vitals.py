"""What the bot last saw of each part that it depends on. Reading it never blocks."""

from dataclasses import dataclass, field
from time import monotonic

from memewarden.bot import metrics

# A part whose probe hangs counts as down after the first, and the bot as stuck after the second.
STALE_SECONDS = 30
STUCK_SECONDS = 300


@dataclass
class Vitals:
    """For each part, whether it worked and when that was."""

    _seen: dict[str, tuple[bool, float]] = field(default_factory=dict)

    def note(self, part: str, works: bool) -> None:
        """Record what a probe found."""
        self._seen[part] = (works, monotonic())
        metrics.UP.labels(part).set_function(lambda: self._works(part))

    def readiness(self) -> dict[str, bool]:
        """Say of each part whether it works."""
        return {part: self._works(part) for part in tuple(self._seen)}

    def is_live(self) -> bool:
        """Whether the probes still come back. An outage is no cause for a restart; a hang is."""
        return all(monotonic() - when < STUCK_SECONDS for _, when in tuple(self._seen.values()))

    def _works(self, part: str) -> bool:
        works, when = self._seen[part]
        return works and monotonic() - when < STALE_SECONDS
