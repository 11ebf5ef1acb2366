"""Speed beside the plain design's, through each way in, and memory. Run it on an idle machine."""

import asyncio
import itertools
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import mean, median

from benchmarks import memory, pipeline
from benchmarks.harness import options, print_json, print_table
from benchmarks.plain import plain_design
from memewarden.config.settings import Settings
from memewarden.models.images import decode
from memewarden.models.runtime import Runtime
from memewarden.samples import HARMLESS, HATEFUL, encode, png
from memewarden.training.drawing import draw
from memewarden.training.progress import progress

FLAGGED_POSTS, IDLE_POSTS, MEMORY_IMAGES, REPEATS = 7, 20, 2000, 3
BARS = {
    "check_speedup": ">= 6",
    "queue_speedup": ">= 6",
    "post_to_card_ratio": "<= 1",
    "repost_speedup": ">= 20",
    "posts_per_second_1000": ">= 200",
    "posts_per_second_1000000": ">= 200",
    "worker_mb": "<= 2500",
    "bot_mb": "<= 250",
    "help_seconds": "<= 0.5",
    "check_one_seconds": "<= 8",
    "check_one_flagged_seconds": "<= 8",
}


def seconds(work: Callable[..., object], *arguments: object) -> float:
    """Time one call."""
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def command(*arguments: object) -> None:
    """Run memewarden as a user would, from start to exit."""
    argv = [sys.executable, "-m", "memewarden", *map(str, arguments)]
    subprocess.run(argv, capture_output=True, check=True)


def start_up() -> dict[str, float]:
    """Time the commands that have next to nothing to do."""
    with tempfile.TemporaryDirectory() as folder:
        harmless, hateful = Path(folder, "harmless.png"), Path(folder, "hateful.png")
        harmless.write_bytes(png(HARMLESS))
        hateful.write_bytes(png(HATEFUL))
        command("check", hateful)  # This downloads and prepares the models, if need be.
        runs = {
            "help_seconds": ["--help"],
            "check_one_seconds": ["check", harmless],
            "check_one_flagged_seconds": ["check", hateful],
        }
        return {
            name: median(seconds(command, *arguments) for _ in range(REPEATS))
            for name, arguments in runs.items()
        }


async def through_the_queue(files: Sequence[bytes], flagged: Sequence[bytes]) -> dict[str, float]:
    """Time a flood, and then single posts on an idle bot."""
    async with pipeline.running(real_models=True) as bot:
        await bot.card(await bot.post(png(HATEFUL)))
        flood = await bot.flood((data, 0) for data in files)
        cards = bot.cards
        to_card = [await bot.flood([(data, 0)]) for data in flagged]
        assert bot.cards == cards + len(flagged), "a hateful meme was not flagged"
        # A byte at its end makes a file new to the bot, and changes no pixel.
        new = [data + b"\0" for data in files[:IDLE_POSTS]]
        alone = [await bot.flood([(data, 0)]) for data in new]
        repost = await pipeline.repost_seconds(bot, sorted(new, key=len)[len(new) // 2])
    return {
        "queue_ms": 1000 * flood / len(files),
        "post_to_card_ms": 1000 * mean(to_card),
        "new_image_ms": 1000 * median(alone),
        "repost_ms": 1000 * repost,
    }


def beside_the_plain_design(folder: Path, runtime: Runtime) -> dict[str, float]:
    """Time the plain design on half of the files before memewarden, and on half after."""
    files = [path.read_bytes() for path in sorted(folder.iterdir())]
    backgrounds = (decode(data)[0] for data in files)
    # Pictures with text of their own would not all be flagged.
    blurred = (one.resize((8, 8)).resize(one.size) for one in backgrounds)
    flagged = [
        encode(draw(HATEFUL, one, "test"), "JPEG")
        for one in itertools.islice(blurred, FLAGGED_POSTS)
    ]
    plain = plain_design(runtime.device)
    plain(files[0])
    times = [seconds(plain, data) for data in progress(files[::2], "The plain design")]
    check_ms = 1000 * seconds(command, "check", folder, "--json") / len(files)
    ours = asyncio.run(through_the_queue(files, flagged))
    plain_flagged_ms = 1000 * mean(seconds(plain, data) for data in flagged)
    times += [seconds(plain, data) for data in progress(files[1::2], "The plain design")]
    plain_ms = 1000 * mean(times)
    return {
        "speedup": plain_ms / max(check_ms, ours["queue_ms"]),
        "check_speedup": plain_ms / check_ms,
        "queue_speedup": plain_ms / ours["queue_ms"],
        "post_to_card_ratio": ours["post_to_card_ms"] / plain_flagged_ms,
        "repost_speedup": ours["new_image_ms"] / ours["repost_ms"],
        "plain_ms": plain_ms,
        "check_ms": check_ms,
        **ours,
    }


def throughput() -> dict[str, float]:
    """Posts a second with the model replaced, on a small store and on a large one."""
    return {f"posts_per_second_{n}": pipeline.posts_per_second(n) for n in pipeline.STORED}


def footprint(data: Path) -> dict[str, float]:
    """Memory over all of the traffic, and as many other images as make up the number."""
    traffic = sorted(data.glob("traffic/images/*"))
    others = sorted(set(data.glob("*/images/*")) - set(traffic))
    random.Random(0).shuffle(others)
    figures = {}
    readings = asyncio.run(memory.megabytes((traffic + others)[:MEMORY_IMAGES]))
    for name, (*earlier, last) in readings.items():
        figures[f"{name}_mb"] = max(*earlier, last)
        figures[f"{name}_mb_gained_in_second_half"] = last - earlier[len(earlier) // 2]
    return figures


def main() -> None:
    """Run the benchmark."""
    parser = options(__doc__)
    names = ["start", "images", "throughput", "memory"]
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    arguments = parser.parse_args()
    data = arguments.data[0].resolve()
    if not any((traffic := data / "traffic/images").glob("*")):
        raise SystemExit(f"There are no images in {traffic}.")
    runtime = Runtime.from_settings(Settings())
    parts: dict[str, Callable[[], dict[str, float]]] = {
        "start": start_up,
        "images": lambda: beside_the_plain_design(traffic, runtime),
        "throughput": throughput,
        "memory": lambda: footprint(data),
    }
    figures = {key: value for name in arguments.only for key, value in parts[name]().items()}
    bfloat16 = "with" if runtime.has_bfloat16 else "without"
    print_table(
        f"On {runtime.device} {bfloat16} bfloat16, {runtime.cores} cores",
        ["Measure", "Result", "Bar"],
        [(name, f"{value:,.2f}", BARS.get(name, "")) for name, value in figures.items()],
    )
    if arguments.json:
        print_json(figures)


if __name__ == "__main__":
    main()
