"""Learning with the real models: through a running bot, and through the operator's commands."""

import json

import pytest
from PIL import Image, ImageDraw, ImageFont
from typer.testing import CliRunner

from memewarden import samples
from memewarden.cli import app
from memewarden.errors import InvalidDataset, MissingSetting, Refused
from memewarden.models.judge import Judge
from memewarden.training.layouts import read_table
from tests.fakes.discord import TOKEN
from tests.fakes.fixtures import discord, settings, start, store, temp_dir
from tests.fakes.posts import FLAGS, set_up, sql
from tests.fakes.waiting import eventually

__all__ = ["discord", "settings", "start", "store", "temp_dir"]

FIRST_START_SECONDS = 1800
FRUIT = [
    "apples",
    "pears",
    "plums",
    "limes",
    "figs",
    "dates",
    "melons",
    "grapes",
    "peaches",
    "lemons",
    "mangoes",
]


def in_joke(fruit):
    """A meme that only one community takes for hate."""
    image = Image.new("RGB", (320, 200), "purple")
    draw = ImageDraw.Draw(image)
    draw.regular_polygon((160, 130, 55), 3, fill="yellow")
    draw.text((20, 20), f"triangle club {fruit}", font=ImageFont.load_default(26))
    return samples.encode(image, "PNG")


async def test_clicks_change_a_running_workers_verdict_until_it_is_rolled_back(
    start, discord, settings
):
    run = await start("run", real_models=True, discord_token=TOKEN, training_permitted=True)
    await eventually(lambda: discord.connected)
    home, away = await discord.add_server(), await discord.add_server()
    for server in (home, away):
        await discord.setup(server, policy=FLAGS)

    async def verdict(server, fruit):
        """Whether a new post is flagged, and the version that judged it."""
        post = await discord.post(server.general, in_joke(fruit))
        query = """SELECT flagged, model_version FROM cases JOIN images ON case_id = cases.id
            WHERE post_id = ? AND state != 'open'"""
        found = await eventually(
            lambda: sql(settings.data_dir, query, post["id"]), FIRST_START_SECONDS
        )
        return found[0]

    *taught, unseen = FRUIT
    flagged, shipped = await verdict(home, unseen)
    workers = run.descendants()
    assert not flagged
    for fruit in taught:
        await discord.use("Report image", await discord.post(home.general, in_joke(fruit)))
        waiting = await eventually(
            lambda: [card for card in discord.cards(home) if "Not hate" in card.controls], 300
        )
        await discord.click(waiting[0], "Confirm and remove")
        await eventually(lambda card=waiting[0]: "Undo" in card.controls)

    report = await eventually(lambda: discord.cards(home)[len(taught) :], 300)
    assert "Version 1 is live" in report[0].text and "caught 10 more" in report[0].text
    assert await verdict(home, unseen) == (True, f"{shipped}/1")
    assert await verdict(away, unseen) == (False, shipped)

    assert "Rolled back" in (await discord.command(home, "model rollback")).text
    assert await verdict(home, unseen) == (False, shipped)
    assert set(workers) <= set(run.descendants())


@pytest.fixture
def command(settings, store, real_judge, monkeypatch):
    monkeypatch.setattr(Judge, "load", lambda _: real_judge)
    paths = {
        "MEMEWARDEN_DATA_DIR": str(settings.data_dir),
        "MEMEWARDEN_KEY_FILE": str(settings.key_file),
    }

    def command(*words, permitted=True):
        env = paths | {"MEMEWARDEN_TRAINING_PERMITTED": str(permitted)}
        return (
            CliRunner().invoke(app, list(map(str, words)), env=env, catch_exceptions=False).output
        )

    return command


def test_rulings_are_imported_shared_retrained_on_and_exported(
    command, store, real_judge, tmp_path
):
    home = set_up(store, policy=FLAGS + b"learning: {share: true}")
    *taught, unseen = FRUIT
    for fruit in taught:
        (tmp_path / f"{fruit}.png").write_bytes(in_joke(fruit))
    rows = [f"{fruit}.png,no,support,member-{fruit}" for fruit in taught]
    (table := tmp_path / "labels.csv").write_text("\n".join(["image,hate,stance,author", *rows]))
    assert "Added 10 " in command("feedback", "import", table, "--community", "test:home")

    assert "Version 1 is live" in command("retrain")
    edition = store.versions.edition(home.id)
    retrained = real_judge.edition(edition, lambda _: store.versions.weights(1))
    assert retrained.version == f"{real_judge.version}+1"
    before, after = (each.judge(in_joke(unseen)).outcome for each in (real_judge, retrained))
    assert after.stance["support"] > 2 * before.stance["support"]
    assert retrained.judge(samples.png(samples.HATEFUL)).outcome.hate > 0.8
    assert "no learnt version" in command("models", "rollback")
    assert "rolled back" in command("models")
    command("models", "promote", 1)
    assert store.versions.edition(home.id) == edition

    store.privacy.erase_member(home, "member-apples")
    command("feedback", "export", out := tmp_path / "out", "--community", "test:home")
    examples = read_table(out / "labels.jsonl")
    assert [one.labels for one in examples] == [{"hate": 0, "stance": 1}] * 9
    assert "triangle club pears" in examples[0].text
    (out / "labels.jsonl").write_text((out / "labels.jsonl").read_text().splitlines()[0])
    assert json.loads((out / "labels.jsonl").read_text())["author"] == "member-pears"
    assert "Added 0 " in command("feedback", "import", out, "--community", "test:home")
    assert "Withdrew 9 " in command("feedback", "withdraw", "--all", "--community", "test:home")


def test_the_commands_say_what_is_missing(command, store, settings, tmp_path):
    set_up(store)
    with pytest.raises(MissingSetting, match="TRAINING_PERMITTED"):
        command("retrain", permitted=False)
    with pytest.raises(Refused, match="opted in"):
        command("retrain")
    with pytest.raises(Refused, match="test:home"):
        command("retrain", "--community", "home")
    (tmp_path / "a.png").write_bytes(in_joke("figs"))
    (tmp_path / "b.png").write_text("no picture")
    (table := tmp_path / "labels.csv").write_text("image,hate\na.png,yes\nb.png,no\n")
    with pytest.raises(InvalidDataset, match=r"labels.csv:3: the file is not an image"):
        command("feedback", "import", table, "--community", "test:home")
    table.write_text("image,hate,author\na.png,yes,1.23457E+17\n")
    with pytest.raises(InvalidDataset, match="line 2: author"):
        command("feedback", "import", table, "--community", "test:home")
    assert not sql(settings.data_dir, "SELECT * FROM rulings")
