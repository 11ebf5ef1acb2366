"""Reddit's code flow: turn the bot account's consent into a refresh token."""

import secrets
from urllib.parse import parse_qsl

from prawcore import OAuthException, PrawcoreException, ResponseException

from memewarden.bot.reddit.account import App
from memewarden.config.settings import PREFIX
from memewarden.errors import PlatformUnavailable

SCOPES = (
    "identity",
    "modflair",
    "modlog",
    "modmail",
    "modposts",
    "modself",
    "modwiki",
    "mysubreddits",
    "privatemessages",
    "read",
    "report",
    "wikiedit",
    "wikiread",
)
WRONG_APP = (
    f"Reddit rejected the app. Check {PREFIX}REDDIT_CLIENT_ID and {PREFIX}REDDIT_CLIENT_SECRET, "
    "and that Reddit has approved the app for API access."
)


class Authorization:
    """One attempt. The operator carries the code back by hand, so it works over SSH too."""

    def __init__(self, app: App, redirect_uri: str) -> None:
        self._reddit = app.praw(redirect_uri=redirect_uri)
        self._state = secrets.token_urlsafe(16)
        self.link = self._reddit.auth.url(scopes=list(SCOPES), state=self._state)

    def finish(self, address: str) -> tuple[str, str]:
        """Return the account's name and its refresh token, or raise PlatformUnavailable."""
        answer = dict(parse_qsl(address.strip().partition("?")[2].partition("#")[0]))
        if "error" in answer:
            raise PlatformUnavailable(
                f"Reddit gave no access ({answer['error']}). Run this again, and choose Allow."
            )
        if "code" not in answer:
            raise PlatformUnavailable(
                "That address has no code. Copy the whole address that Allow sends you to."
            )
        if answer.get("state") != self._state:
            raise PlatformUnavailable("That address is from another attempt. Use the newest link.")
        try:
            return self._redeem(answer["code"])
        except OAuthException as error:
            raise PlatformUnavailable("That code is used or has expired. Start again.") from error
        except PrawcoreException as error:
            rejected = isinstance(error, ResponseException) and error.response.status_code < 429
            problem = WRONG_APP if rejected else f"Cannot reach Reddit: {error}"
            raise PlatformUnavailable(problem) from error

    def _redeem(self, code: str) -> tuple[str, str]:
        token = self._reddit.auth.authorize(code)
        if not token:
            raise PlatformUnavailable("Reddit gave only temporary access. Use the link unchanged.")
        return str(self._reddit.user.me()), token
