"""The command that obtains a Reddit refresh token."""

from pathlib import Path
from typing import Annotated

import typer

from memewarden.cli.options import settings_for
from memewarden.errors import MissingSetting

ENV_FILE = Path(".env")
VARIABLE = "MEMEWARDEN_REDDIT_REFRESH_TOKEN"
STEPS = """\
1. In a browser, sign in to Reddit as the bot's own account, not yours.
2. Open this link and choose Allow:

{link}

3. Reddit sends you to a page that does not load. Copy that page's whole address.
"""


def reddit_token(
    redirect_uri: Annotated[
        str, typer.Option(help="The redirect uri that your Reddit app is registered with.")
    ] = "http://localhost:8080",
    show: Annotated[
        bool, typer.Option("--show", help="Print the token instead of saving it in .env.")
    ] = False,
) -> None:
    """Sign the bot in to Reddit, and save its refresh token in .env."""
    from memewarden.bot.reddit.account import App
    from memewarden.bot.reddit.authorization import Authorization

    authorization = Authorization(App.of(settings_for()), redirect_uri)
    typer.echo(STEPS.format(link=authorization.link))
    name, token = authorization.finish(typer.prompt("Paste the address"))
    if show:
        typer.echo(f"{VARIABLE}={token}")
    else:
        save_token(token)
        typer.echo(f"Saved the token in {ENV_FILE.resolve()}.")
    typer.echo(f"Start memewarden, then invite u/{name} to moderate each subreddit.")


def save_token(token: str) -> None:
    """Put the token in .env, which only its owner can then read."""
    from dotenv import set_key

    try:
        ENV_FILE.touch(0o600)
        ENV_FILE.chmod(0o600)
        # Docker's --env-file would take quotes for part of the value.
        set_key(ENV_FILE, VARIABLE, token, quote_mode="never", follow_symlinks=True)
    except OSError as error:
        raise MissingSetting(
            f"Cannot write {ENV_FILE}: {error.strerror}. Run this again with --show."
        ) from error
