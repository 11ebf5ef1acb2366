"""The real command line, pointed at the fake Discord and, if asked, at the fake judge."""

import os
import signal
import sys
import time

from memewarden.cli import main
from memewarden.workers import supervisor
from tests.fakes import judge


def slowed(method, seconds):
    def slow(*args):
        time.sleep(seconds)
        return method(*args)

    return slow


if __name__ == "__main__":
    # A shell that ran the tests in the background will have had them ignore Ctrl-C.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if url := os.environ.pop("FAKE_DISCORD", None):
        from tests.fakes.discord import point_client_at

        point_client_at(url, setattr)
    if url := os.environ.pop("FAKE_REDDIT", None):
        from memewarden.bot.reddit.adapter import RESTS
        from tests.fakes import reddit

        reddit.point_client_at(url, setattr)
        for duty in RESTS:
            RESTS[duty] /= float(os.environ.get("FAKE_REDDIT_PACE", 1))
    if os.environ.get("FAKE_JUDGE"):
        seconds = float(os.environ.get("FAKE_JUDGE_SECONDS", 0))
        judge.Judge.judge = slowed(judge.Judge.judge, seconds)
        sys.modules["memewarden.models.judge"] = judge
        supervisor.WORKER_COMMAND = (sys.executable, "-m", "tests.fakes.cli", "worker")
    main()
