"""Why an image got its score, in terms that a moderator can take in at a glance."""

from pydantic import BaseModel, ConfigDict

from memewarden.moderation.assessment import Assessment
from memewarden.moderation.decision import Decision


class Explanation(BaseModel):
    """Semantify's keywords, and what in the image drove the score.

    `words` are the image's own, so they are a user's text. `keywords` never are.
    """

    model_config = ConfigDict(frozen=True)

    keywords: tuple[str, ...] = ()
    words: tuple[str, ...] = ()
    symbol: bool = False

    def sentence(self, assessment: Assessment, decision: Decision) -> str:
        """The rule, the scores and the keywords as one sentence."""
        rule = f'The rule "{decision.rule}" matched' if decision.rule else "No rule matched"
        scores = f"hate {assessment.hate:.0%} and humor {assessment.humor:.0%}"
        cause = ", for what looks like a hate symbol" if self.symbol else ""
        themes = ", ".join(self.keywords)
        keywords = f"the keywords are {themes}" if themes else "no keyword held up"
        if assessment.precedent:
            return f"{assessment.precedent} {rule}. The model gives {scores}{cause}; {keywords}."
        return f"{rule} at {scores}{cause}; {keywords}."
