"""The commands that look after an installation."""

from pathlib import Path
from typing import Annotated

import typer

from memewarden.cli.options import require_database, settings_for
from memewarden.errors import Refused

_MARKS = {"ok": "green", "note": "yellow", "FAULT": "red"}


def doctor() -> None:
    """Check the tokens, permissions, Redis, database, models and machine. Change nothing."""
    import asyncio

    from memewarden.doctor.examination import examine

    findings = asyncio.run(examine(settings_for()))
    for finding in findings:
        mark = typer.style(f"{finding.level:<6}", fg=_MARKS[finding.level])
        typer.echo(f"{mark} {finding.part:<9} {finding.words}")
    if faults := sum(finding.level == "FAULT" for finding in findings):
        typer.echo(f"\n{faults} fault(s) to put right.")
        raise typer.Exit(1)


def health(
    worker: Annotated[
        bool, typer.Option("--worker", help="Ask after this machine's worker instead.")
    ] = False,
) -> None:
    """Exit with status 0 if the bot on this machine is running, and not stuck."""
    from memewarden.doctor.running import bot_is_live, worker_is_live

    name, is_live = ("worker", worker_is_live) if worker else ("bot", bot_is_live)
    if not is_live(settings_for()):
        typer.echo(f"No {name} on this machine answers.")
        raise typer.Exit(1)
    typer.echo(f"The {name} is running.")


def backup(
    file: Annotated[Path, typer.Argument(help="The file to write.", dir_okay=False)],
    replace: Annotated[bool, typer.Option("--replace", help="Replace an older backup.")] = False,
) -> None:
    """Copy the database into one file, whether or not the bot is running."""
    from memewarden.store.backups import back_up
    from memewarden.store.database import FILE_NAME, backend_of

    settings = settings_for()
    require_database(settings)
    in_use = [settings.key_file, *settings.data_dir.glob(f"{Path(FILE_NAME).stem}.*")]
    if file.resolve() in [path.resolve() for path in in_use]:
        raise Refused(f"{file} is one of the bot's own files. Choose another.")
    if file.exists() and not replace:
        raise Refused(f"{file} exists. Choose another file, or add --replace.")
    back_up(backend_of(settings), file)
    typer.echo(f"Wrote {file}. It opens only with the key, {settings.key_file}: keep that too.")


def restore(
    file: Annotated[Path, typer.Argument(help="A backup.", exists=True, dir_okay=False)],
    replace: Annotated[
        bool, typer.Option("--replace", help="Discard what the database holds now.")
    ] = False,
) -> None:
    """Put a backup in the database, be that SQLite or PostgreSQL. Stop the bot first."""
    from memewarden.store.database import backend_of, check_backup, stored_revision

    settings = settings_for()
    backend = backend_of(settings)
    check_backup(file, settings.key_file)
    if not replace and stored_revision(backend):
        raise Refused(f"The database {backend.name} is not empty. To discard it, add --replace.")
    with backend.naming_faults("restore"):
        backend.load(file)
    typer.echo(f"Restored {backend.name}. Erase again whatever was erased after the backup.")
