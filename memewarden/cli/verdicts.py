"""Show verdicts to a person or to a program."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from memewarden.moderation.assessment import Assessment, Outcome
from memewarden.moderation.decision import Decision
from memewarden.moderation.explanation import Explanation
from memewarden.moderation.policy import Action

TEXT_SHOWN = 80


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


def print_table(verdicts: Iterable[Verdict]) -> None:
    """Print a row for each verdict."""
    table = Table(
        Column("Image", overflow="fold", ratio=3),
        "Action",
        Column("Hate", justify="right"),
        "Aspects",
        Column("Text and keywords", overflow="fold", ratio=4),
        box=box.SIMPLE_HEAD,
        expand=True,
        pad_edge=False,
    )
    for name, outcome, decision, explanation, _ in verdicts:
        action = _actions(decision, "\n")
        if isinstance(outcome, Assessment):
            text = _plain(outcome.text)
            text.truncate(TEXT_SHOWN, overflow="ellipsis")
            if explanation:
                text.append(f"\n{', '.join(explanation.keywords) or 'no keyword held up'}", "cyan")
            table.add_row(_plain(name), action, f"{outcome.hate:.0%}", _aspects(outcome), text)
        else:
            table.add_row(_plain(name), action, "", "not scanned", _plain(outcome.reason))
    Console().print(table)


def print_explanations(verdicts: Iterable[Verdict]) -> None:
    """Print a few lines for each verdict."""
    console = Console()
    for name, outcome, decision, explanation, boxed in verdicts:
        if not isinstance(outcome, Assessment):
            lines = [f"Not scanned: {outcome.reason}."]
        else:
            explanation = explanation or Explanation()
            lines = [explanation.sentence(outcome, decision)]
            if explanation.words:
                lines.append(f"The words that drove the score: {' | '.join(explanation.words)}")
            if boxed:
                lines.append(f"Boxed copy: {boxed}")
        console.print(Text.assemble((_plain(name).plain, "bold"), "  ", _actions(decision, ", ")))
        console.print(Padding.indent(Text("\n").join(map(_plain, lines)), 2))


def _actions(decision: Decision, separator: str) -> Text:
    style = "bold red" if Action.REMOVE in decision.actions else "yellow"
    return Text(separator.join(decision.actions), style) if decision.actions else Text("-", "dim")


def _aspects(assessment: Assessment) -> str:
    """Only what stands out; a target means nothing unless the image is likely hateful."""
    notable = {
        f"at {assessment.likeliest_target}": assessment.hate > 0.5,
        f"stance {assessment.likeliest_stance}": assessment.likeliest_stance != "neutral",
        "humor": assessment.humor > 0.5,
    }
    return "\n".join(label for label, shown in notable.items() if shown)


def _plain(text: str) -> Text:
    """Somebody else's text on one line, where it cannot be markup or a terminal's escape code."""
    return Text("".join(char if char.isprintable() else " " for char in text))
