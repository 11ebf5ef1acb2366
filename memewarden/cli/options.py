"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from memewarden.config.presets import PRESETS
from memewarden.config.settings import Settings
from memewarden.errors import InvalidPolicy
from memewarden.moderation.policy import Policy, parse_policy, preset

PolicyOption = Annotated[
    str,
    typer.Option(
        metavar="FILE_OR_PRESET", help=f"A policy file, or a preset: {', '.join(PRESETS)}."
    ),
]
ModelOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="A model's folder, in place of the shipped one.")
]


def load_policy(name: str) -> Policy:
    """Read the file of that name, or else the preset."""
    path = Path(name)
    if not (path.is_file() or path.suffix):
        return preset(name)
    try:
        return parse_policy(path.read_bytes())
    except OSError as error:
        raise InvalidPolicy(f"Cannot read the policy {name}: {error.strerror}.") from error
    except InvalidPolicy as error:
        raise InvalidPolicy(f"{name} cannot be used.\n{error}") from error


def settings_for(model: Path | None) -> Settings:
    """The operator's settings, with the model that the command line names."""
    return Settings(model_dir=model) if model else Settings()


def make_folder(folder: Path, option: str) -> None:
    """Create the folder that an option names, before any slow work."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise typer.BadParameter(f"{folder}: {error.strerror}.", param_hint=option) from error
