"""The commands that let people into the console, and programs into the API."""

from typing import Annotated

import typer

from memewarden.cli.options import existing_store, settings_for

keys = typer.Typer(help="Create, list and revoke keys to the HTTP API.", no_args_is_help=True)


def console() -> None:
    """Print a link that signs you in to the running bot's console."""
    with existing_store(settings_for()) as store:
        print_link(store.passes.link())


def print_link(link: str) -> None:
    """Print the operator's link with its terms. It is a secret, so it never goes to the log."""
    from memewarden.store.passes import LINK_MINUTES

    typer.echo(
        f"Open the console with this link. It works once, within {LINK_MINUTES} minutes; "
        f"`memewarden console` prints another.\n{link}"
    )


@keys.command()
def create(
    community: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="api:ANY_NAME, discord:SERVER_ID or reddit:SUBREDDIT."),
    ] = None,
    operator: Annotated[
        bool, typer.Option("--operator", help="Make a key to /metrics instead.")
    ] = False,
    name: Annotated[str, typer.Option(help="What will use it.")] = "unnamed",
) -> None:
    """Print a new key, which is not shown again. A new api: community is set up with it."""
    from memewarden.store import open_configured

    if operator == bool(community):
        raise typer.BadParameter("Give either --community or --operator.")
    with open_configured(settings_for()) as store:
        owner = store.communities.named_or_new(community) if community else None
        typer.echo(store.passes.create_key(owner, name))


@keys.command(name="list")
def list_() -> None:
    """List the keys that are in use: number, date, community and name."""
    with existing_store(settings_for()) as store:
        names = store.communities.names()
        for key in store.passes.all_keys():
            scope = names.get(key.community_id or 0, "metrics")
            typer.echo(f"{key.id}\t{key.created_at:%Y-%m-%d}\t{scope}\t{key.holder}")


@keys.command()
def revoke(
    number: Annotated[int, typer.Argument(min=1, max=2**31 - 1, help="From `keys list`.")],
) -> None:
    """End a key at once."""
    with existing_store(settings_for()) as store:
        store.passes.revoke_key(number)
    typer.echo(f"Key {number} is revoked.")
