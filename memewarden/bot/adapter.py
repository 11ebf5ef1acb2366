"""What the bot asks of a platform, and what it lends one."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from datetime import timedelta

import aiohttp

from memewarden.bot.bulletins import Bulletin
from memewarden.bot.desk import Desk
from memewarden.bot.explainer import Explainer
from memewarden.bot.vitals import Vitals
from memewarden.config.settings import Settings
from memewarden.moderation.case import Case, Task
from memewarden.moderation.community import Community
from memewarden.store import Store
from memewarden.store.versions import Version


@dataclass(frozen=True)
class Services:
    """The parts of a running bot that every adapter shares."""

    settings: Settings
    store: Store
    session: aiohttp.ClientSession
    explainer: Explainer
    # The platforms that are signed in, by name.
    adapters: dict[str, "Adapter"] = field(default_factory=dict)
    vitals: Vitals = field(default_factory=Vitals)


class Adapter(ABC):
    """One platform, signed in. Whatever it does twice must be the same as doing it once."""

    name: str
    desk: Desk
    # How long a flag waits for its keywords, where it cannot be edited to add them.
    keyword_wait = timedelta()

    @property
    def is_connected(self) -> bool:
        """Whether the platform answers, as far as is known without asking it."""
        return True

    @abstractmethod
    async def listen(self) -> None:
        """Pass what is posted to an Intake until cancelled, or raise PlatformUnavailable."""

    @abstractmethod
    async def perform(self, task: Task, case: Case) -> str | None:
        """Carry out a task, and return a reference to anything that it made.

        Raises ActionRefused if the platform says no, and ActionMoot to skip the task. After any
        other error, the task is tried again.
        """

    @abstractmethod
    async def announce(self, community: Community, version: Version) -> None:
        """Tell a community's moderators what came of training on their rulings."""

    async def send_bulletin(self, community: Community, bulletin: Bulletin) -> None:  # noqa: B027 (optional)
        """Tell moderators how scanning is going, unless an earlier try did. Needs no database."""

    async def refresh(self, case: Case) -> None:  # noqa: B027 (not every platform has cards)
        """Bring what moderators see of a case up to date."""

    async def retire(self, card: str, epitaph: str) -> None:  # noqa: B027 (as above)
        """Replace all that a card shows with a few words."""
