"""Show verdicts to a person."""

from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from memewarden.moderation.assessment import Assessment
from memewarden.moderation.decision import Decision
from memewarden.moderation.explanation import Explanation
from memewarden.moderation.policy import Action
from memewarden.moderation.verdicts import Verdict

TEXT_SHOWN = 80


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
