"""The options that several commands share."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from memewarden.config.presets import PRESETS
from memewarden.errors import InvalidPolicy, StoreUnavailable

if TYPE_CHECKING:
    from memewarden.config.settings import Settings
    from memewarden.moderation.policy import Policy
    from memewarden.store import Store

PolicyOption = Annotated[
    str,
    typer.Option(
        metavar="FILE_OR_PRESET", help=f"A policy file, or a preset: {', '.join(PRESETS)}."
    ),
]
ModelOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="A model's folder, in place of the shipped one.")
]


def load_policy(name: str) -> "Policy":
    """Read the file of that name, or else the preset."""
    from memewarden.moderation.policy import parse_policy, preset

    path = Path(name)
    if not (path.is_file() or path.suffix):
        return preset(name)
    try:
        return parse_policy(path.read_bytes())
    except OSError as error:
        raise InvalidPolicy(f"Cannot read the policy {name}: {error.strerror}.") from error
    except InvalidPolicy as error:
        raise InvalidPolicy(f"{name} cannot be used.\n{error}") from error


def settings_for(model: Path | None = None) -> "Settings":
    """The operator's settings, with any model that the command line names."""
    from memewarden.config.settings import Settings

    return Settings(model_dir=model) if model else Settings()


def require_database(settings: "Settings") -> None:
    """Raise StoreUnavailable unless the bot has made its database."""
    from memewarden.store.database import backend_of, stored_revision

    if not stored_revision(backend := backend_of(settings)):
        raise StoreUnavailable(
            f"There is no database in {backend.name}. Run this where the bot runs, "
            "or set MEMEWARDEN_DATA_DIR or MEMEWARDEN_DATABASE_URL."
        )


def existing_store(settings: "Settings") -> AbstractContextManager["Store"]:
    """Open the bot's store, but do not make one."""
    from memewarden.store import open_configured

    require_database(settings)
    return open_configured(settings)


def make_folder(folder: Path, option: str) -> None:
    """Create the folder that an option names, before any slow work."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise typer.BadParameter(f"{folder}: {error.strerror}.", param_hint=option) from error
