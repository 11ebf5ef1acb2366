"""The commands. Each imports what is slow when it runs, so that --help is instant."""

import logging
import sys

import typer
from pydantic import ValidationError
from rich.console import Console
from rich.logging import RichHandler

from memewarden.cli import check, demo, feedback, learning, reddit, serve, training
from memewarden.config.settings import PREFIX, Settings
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
    reddit.reddit_token,
    training.train,
    training.evaluate,
    learning.retrain,
):
    app.command()(command)
app.add_typer(learning.models, name="models")
app.add_typer(feedback.app, name="feedback")


def main() -> None:
    """Run a command. A mistake that the user can put right is one message and exit status 2."""
    handler = RichHandler(console=Console(stderr=True), show_path=False)
    logging.basicConfig(format="%(message)s", datefmt="%X", handlers=[handler])
    logging.getLogger("memewarden").setLevel(logging.INFO)
    try:
        app()
    except MemewardenError as error:
        _fail(str(error))
    except ValidationError as error:
        if error.title != Settings.__name__:
            raise
        _fail(_explain_settings(error))


def _explain_settings(error: ValidationError) -> str:
    return "\n".join(
        "".join(f"{PREFIX}{name}: ".upper() for name in problem["loc"][:1])
        + problem["msg"].removeprefix("Value error, ")
        for problem in error.errors()
    )


def _fail(message: str) -> None:
    typer.secho(message, fg="red", err=True)
    sys.exit(2)
