"""The operator's Reddit settings, checked, and the PRAW instance that they make."""

import re
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any, Self

import praw

from memewarden.config.settings import PREFIX, Settings
from memewarden.errors import MissingSetting

WEB_URL = "https://www.reddit.com"
API_URL = "https://oauth.reddit.com"
APPS_PAGE = "https://www.reddit.com/prefs/apps"

_WHAT_TO_SET = {
    "reddit_client_id": f"the id under your app's name at {APPS_PAGE}",
    "reddit_client_secret": f"your app's secret at {APPS_PAGE}",
    "reddit_operator": "your own Reddit user name, which Reddit requires in the user agent",
}
_USER = re.compile(r"(?:/?u/)?([\w-]{3,20})/?", re.ASCII | re.IGNORECASE)
_SUBREDDIT = re.compile(r"(?:(?:https://\w+\.reddit\.com)?/?r/)?(\w{2,21})/?", re.ASCII)
# Reddit reads these as many subreddits at once.
_NOT_SUBREDDITS = ("all", "popular", "mod", "friends")


@dataclass(frozen=True)
class App:
    """The operator's registered Reddit app."""

    client_id: str
    secret: str = field(repr=False)
    operator: str

    @classmethod
    def of(cls, settings: Settings) -> Self:
        """Read the app's settings, or raise MissingSetting with what to put in each."""
        missing = [
            f"Set {PREFIX}{name.upper()} to {what}."
            for name, what in _WHAT_TO_SET.items()
            if not getattr(settings, name)
        ]
        if missing:
            raise MissingSetting("\n".join(missing))
        assert settings.reddit_client_id and settings.reddit_client_secret
        operator = _USER.fullmatch(str(settings.reddit_operator).strip())
        if not operator:
            raise MissingSetting(
                f'{PREFIX}REDDIT_OPERATOR: "{settings.reddit_operator}" is not a Reddit user name.'
            )
        secret = settings.reddit_client_secret.get_secret_value()
        return cls(settings.reddit_client_id.strip(), secret.strip(), operator[1])

    @property
    def user_agent(self) -> str:
        """The platform, app, version and contact, in the form that Reddit's rules ask for."""
        return f"python:memewarden:v{version('memewarden')} (by /u/{self.operator})"

    def praw(self, *, refresh_token: str | None = None, **options: Any) -> praw.Reddit:
        """Return a PRAW instance that no praw.ini can redirect, and that checks for no updates."""
        return praw.Reddit(
            client_id=self.client_id,
            client_secret=self.secret,
            refresh_token=refresh_token,
            username=None,
            password=None,
            user_agent=self.user_agent,
            reddit_url=WEB_URL,
            oauth_url=API_URL,
            check_for_updates=False,
            **options,
        )


def allowed_subreddits(setting: str) -> list[str]:
    """Return the names in the operator's list, in lower case, or raise MissingSetting."""
    names = []
    for word in re.findall(r"[^\s,;+]+", setting):
        name = _SUBREDDIT.fullmatch(word.lower())
        if not name or name[1] in _NOT_SUBREDDITS:
            raise MissingSetting(f'{PREFIX}REDDIT_SUBREDDITS: "{word}" is not a subreddit\'s name.')
        names.append(name[1])
    if not names:
        raise MissingSetting(
            f"Set {PREFIX}REDDIT_SUBREDDITS to the subreddits that the bot may join, with commas "
            "between them. It accepts no other invitation."
        )
    return list(dict.fromkeys(names))
