"""The verdict on one file, as `check` and the HTTP API give it to a program."""

import json
from typing import NamedTuple

from memewarden.moderation.assessment import Assessment, Outcome
from memewarden.moderation.decision import Decision
from memewarden.moderation.explanation import Explanation


class Verdict(NamedTuple):
    """All that is known of one file. `boxed` is the path of its copy with boxes."""

    path: str
    outcome: Outcome
    decision: Decision
    explanation: Explanation | None = None
    boxed: str | None = None


def json_line(verdict: Verdict) -> str:
    """One verdict in the format that docs/check.md describes."""
    path, outcome, decision, explanation, boxed = verdict
    decided = {"actions": decision.actions, "rule": decision.rule}
    if not isinstance(outcome, Assessment):
        return json.dumps({"path": path, **decided, "error": outcome.reason})
    explained = {
        **(explanation or Explanation()).model_dump(),
        "sentence": explanation and explanation.sentence(outcome, decision),
        "boxed": boxed,
    }
    return json.dumps({"path": path, **outcome.model_dump(), **decided, **explained, "error": None})
