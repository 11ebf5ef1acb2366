"""The commands. Each imports what is slow when it runs, so that --help is instant."""

import sys
from typing import NoReturn

import typer

from memewarden.cli import (
    check,
    console,
    demo,
    feedback,
    learning,
    operations,
    reddit,
    serve,
    training,
)
from memewarden.errors import MemewardenError

app = typer.Typer(
    help="Flag hateful images for a community's moderators.",
    no_args_is_help=True,
    add_completion=False,
    # A traceback that shows local variables would show the token.
    pretty_exceptions_enable=False,
)
for command in (
    serve.run,
    demo.demo,
    check.check,
    check.explain,
    serve.bot,
    serve.worker,
    console.console,
    operations.doctor,
    operations.health,
    operations.backup,
    operations.restore,
    reddit.reddit_token,
    training.train,
    training.evaluate,
    learning.retrain,
):
    app.command()(command)
app.add_typer(learning.models, name="models")
app.add_typer(console.keys, name="keys")
app.add_typer(feedback.app, name="feedback")


def main() -> None:
    """Run a command. A mistake that the user can put right is one message and exit status 2."""
    if len(sys.argv) == 1 or "--help" in sys.argv:
        app()

    import atexit
    import gc
    import logging

    from pydantic import ValidationError

    from memewarden.config import logs
    from memewarden.config.settings import Settings, explain

    # Torch is a million objects, and looking for garbage among them is a fifth of a short command.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    try:
        settings = Settings()
    except ValidationError as error:
        _fail(explain(error))
    except (OSError, UnicodeError) as error:
        _fail(f"Cannot read .env, which must be UTF-8 text: {error}")
    logs.configure(settings)
    log = logging.getLogger(__name__)
    try:
        app()
    except MemewardenError as error:
        if settings.log_format == "text":
            _fail(str(error))
        log.critical("%s", error)
        sys.exit(2)
    except Exception:
        log.critical("memewarden has crashed.", exc_info=True)
        sys.exit(1)


def _fail(message: str) -> NoReturn:
    typer.secho(message, fg="red", err=True)
    sys.exit(2)
