"""The demo command."""

import typer

from memewarden.config.presets import DEFAULT_PRESET


def demo() -> None:
    """Send sample images through the real queue, worker and policy. It needs no token."""
    from memewarden.bot.rehearsal import rehearse
    from memewarden.cli.verdicts import print_table
    from memewarden.config.settings import Settings
    from memewarden.moderation.verdicts import Verdict
    from memewarden.samples import demo_images
    from memewarden.workers.lifetime import run_until_stopped

    async def show() -> None:
        cases = await rehearse(demo_images())
        decided = ((case.deciding_image, case.verdict.decision) for case in cases)
        print_table(
            Verdict(image.name, image.outcome, decision, image.explanation)
            for image, decision in decided
        )

    Settings()  # A mistake in the settings is told now, not after Redis and a worker have started.
    typer.echo(
        f"Judging sample images under the {DEFAULT_PRESET} policy. "
        "The first run downloads 2.5 GB of models."
    )
    if not run_until_stopped(show()):
        raise typer.Abort
