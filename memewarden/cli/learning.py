"""The commands that learn from rulings, and choose which version is live."""

from typing import TYPE_CHECKING, Annotated

import typer

from memewarden.cli.options import existing_store, settings_for
from memewarden.errors import MissingSetting, Refused

if TYPE_CHECKING:
    from memewarden.config.settings import Settings
    from memewarden.store import Store

models = typer.Typer(help="List, promote and roll back the versions learnt from rulings.")

_COMMUNITY = typer.Option(metavar="NAME", help="discord:SERVER_ID or reddit:SUBREDDIT.")
CommunityOption = Annotated[str, _COMMUNITY]
ScopeOption = Annotated[str | None, _COMMUNITY]


def retrain(community: ScopeOption = None) -> None:
    """Retrain the heads on the communities that share, or have the bot train one community."""
    from memewarden.moderation.learning import NOT_PERMITTED

    settings = settings_for()
    with existing_store(settings) as store:
        if community:
            store.feedback.request(store.communities.named(community))
            typer.echo("The bot will train it. `memewarden models` will show the report.")
            if not settings.training_permitted:
                typer.echo(NOT_PERMITTED)
        elif not settings.training_permitted:
            raise MissingSetting(NOT_PERMITTED)
        else:
            _retrain_heads(store, settings)


def _retrain_heads(store: "Store", settings: "Settings") -> None:
    pool = store.feedback.pool()
    if not pool.policies:
        raise Refused("No community has opted in. Its policy must say `learning: {share: true}`.")

    from memewarden.models.judge import Judge
    from memewarden.training import retraining
    from memewarden.training.guard import Guard

    judge, specimens, frames = Judge.load(settings), [], []
    for specimen in pool.specimens:
        frame = judge.encoders.unpack(specimen.features or b"")
        if not frame and specimen.ruling and (copy := store.feedback.copy_of(specimen.ruling)):
            features = judge.judge(copy).features
            store.feedback.set_features(specimen.ruling, features)
            frame = judge.encoders.unpack(features) if features else None
        if frame:
            specimens.append(specimen)
            frames.append(frame)
    live = judge.heads
    if pool.live and pool.live_base == judge.version:
        live = live.with_weights(store.versions.weights(pool.live) or live.weights())
    else:
        specimens = [one.model_copy(update={"held_back": True}) for one in specimens]
    guard = Guard.encode(judge.encoders)
    report, heads = retraining.retrain(judge.heads, live, specimens, frames, guard, pool.policies)
    version = store.feedback.finish_pool(
        pool, judge.version, report, heads.weights() if heads else None
    )
    typer.echo(report.summary(version.number))


@models.callback(invoke_without_command=True)
def list_by_default(context: typer.Context) -> None:
    if not context.invoked_subcommand:
        list_versions()


@models.command(name="list")
def list_versions(community: ScopeOption = None) -> None:
    """Show every version that is kept, newest first, with the gate's report."""
    with existing_store(settings_for()) as store:
        history = store.versions.history(store.communities.named(community) if community else None)
    for each in history:
        owner = each.owner or "the installation"
        when = f"{each.created_at:%Y-%m-%d %H:%M} UTC"
        typer.echo(f"{each.number:>4}  {each.state:<11}  {owner}, {when}\n      {each.report}")
    if not history:
        typer.echo("Nothing has been learnt yet.")


@models.command()
def promote(
    number: Annotated[int, typer.Argument(min=1, max=2**31, help="From `memewarden models`.")],
    force: Annotated[bool, typer.Option("--force", help="Even if the gate stopped it.")] = False,
) -> None:
    """Make a version the live one. Workers switch with the next image."""
    with existing_store(settings_for()) as store:
        version = store.versions.promote(number, force=force)
    typer.echo(f"Version {number} is live for {version.owner or 'the communities that share'}.")


@models.command()
def rollback(community: ScopeOption = None) -> None:
    """Go back to the version before the live one: a community's, or else the installation's."""
    with existing_store(settings_for()) as store:
        number = store.versions.roll_back(store.communities.named(community) if community else None)
    typer.echo(f"Rolled back to {f'version {number}' if number else 'no learnt version'}.")
