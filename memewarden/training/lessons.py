"""Read what Semantify learns from: its vocabulary, keyword labels and examples."""

from dataclasses import dataclass
from typing import Self, get_args

from memewarden.config.recipe import SemantifyTraining
from memewarden.errors import InvalidDataset, InvalidRecipe
from memewarden.models.semantify import Kind
from memewarden.training.datasets import Datasets
from memewarden.training.examples import Example, parse_key, some_of
from memewarden.training.tables import Row, parse_rows


@dataclass(frozen=True)
class Lessons:
    """A recipe's `semantify` section, with its files read and checked."""

    how: SemantifyTraining
    vocabulary: dict[str, Kind]
    keywords: dict[str, list[str]]  # by the key of a text
    examples: list[Example]

    @classmethod
    def read(cls, how: SemantifyTraining, datasets: Datasets) -> Self:
        """Raise InvalidDataset or InvalidRecipe for anything that would stop training later."""
        vocabulary = dict(parse_rows(datasets.require(how.vocabulary), _parse_word, "word"))
        if "thing" not in vocabulary.values():
            raise InvalidDataset(f"{how.vocabulary} needs a word whose kind is thing.")
        if unknown := set(how.symbol_keywords) - vocabulary.keys():
            raise InvalidRecipe(f'The symbol keyword "{min(unknown)}" is not in {how.vocabulary}.')

        def parse_keywords(_: str, row: Row) -> tuple[str, list[str]]:
            words = row["keywords"].lower().split()
            if unknown := set(words) - vocabulary.keys():
                raise ValueError(f"{min(unknown)!r} is not in {how.vocabulary}")
            return parse_key(row["key"]), words

        keywords = dict(parse_rows(datasets.require(how.labels), parse_keywords, "key"))
        examples = []
        for source in how.sources:
            usable = [
                example
                for example in datasets.load_pictures(source)
                if example.split == "train" and (example.key in keywords or not example.drawn)
            ]
            examples += some_of(usable, source.limit)
        if not examples:
            raise InvalidDataset("Semantify's sources hold no training example that it can use.")
        return cls(how, vocabulary, keywords, examples)


def _parse_word(_: str, row: Row) -> tuple[str, Kind]:
    word, kind = row["word"].lower(), row["kind"].lower()
    if not word.isalpha():
        raise ValueError(f"{word!r} is not one whole word")
    if kind not in get_args(Kind):
        raise ValueError(f"kind is {kind!r}; write one of {', '.join(get_args(Kind))}")
    return word, kind
