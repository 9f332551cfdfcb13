"""Whether a model reads a paragraph whole, or sentence by sentence.

It splits if at least a fifth of its sources are single sentences, and the targets follow them in
length, in their number of sentences and in being questions. Further training on another task turns
that off.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, Self, TypeVar

import numpy as np

from tfseqgen.data.examples import Examples, Pairs, Prompts
from tfseqgen.data.lines import Lines
from tfseqgen.data.prompts import Chat
from tfseqgen.data.sentences import Paragraph, split_input, split_sentences
from tfseqgen.errors import InputError
from tfseqgen.generation.preprocessors.preprocessor import Preprocessor

AnyExamples = TypeVar("AnyExamples", bound=Examples)


@dataclasses.dataclass(frozen=True)
class Splitting:
    """How one request reads its inputs.

    Attributes:
        is_on: whether it splits them into sentences.
        controls_each: whether a prefix and the stop strings hold for each sentence, and not for
            the output as a whole. That is so where the user has asked for sentences.
    """

    is_on: bool
    controls_each: bool

    @classmethod
    def of(cls, preprocessor: Preprocessor, sentences: bool | None = None) -> Self:
        """Follow the argument `sentences`, or without it what the model has learned."""
        if sentences and not preprocessor.is_conditional:
            raise InputError(
                "sentences is for a model that answers its input, as a translator does"
            )
        if sentences is None:
            usual = preprocessor.usual_sources
            return cls(bool(usual and usual.sentence_for_sentence), controls_each=False)
        return cls(bool(sentences), controls_each=True)

    def split(self, text: str) -> Paragraph:
        if self.is_on and not isinstance(text, Chat):
            return split_input(text)
        return Paragraph([text], ["", ""])

    def changes(self, texts: Sequence[str]) -> bool:
        """Return whether any of these texts is not read as it stands. A conversation always is."""
        return self.is_on and any(self.split(text).sentences != [text] for text in texts)


def as_generate_reads(preprocessor: Preprocessor, examples: AnyExamples) -> AnyExamples:
    """Return prompts or pairs as `generate` gives them to the network.

    For a model that splits paragraphs, that is one example for each sentence. A pair whose sides
    have different numbers of sentences stays whole.
    """
    splitting = Splitting.of(preprocessor)
    if not (isinstance(examples, Prompts | Pairs) and splitting.changes(examples.sources)):
        return examples

    def sides(source: str, *target: str) -> list[list[str]]:
        sentences = splitting.split(source).sentences
        answers = [split_sentences(text).sentences for text in target]
        if all(len(answer) == len(sentences) for answer in answers):
            return [sentences, *answers]
        return [[source], [*target]]

    columns = [examples.sources, *([examples.targets] if isinstance(examples, Pairs) else [])]
    counts = np.zeros(len(examples), np.int64)
    is_changed = np.zeros(len(examples), bool)
    for row, texts in enumerate(zip(*columns, strict=True)):
        parts = sides(*texts)
        counts[row], is_changed[row] = len(parts[0]), parts != [[text] for text in texts]

    def split_column(side: int) -> Iterator[str]:
        for changes, *texts in zip(is_changed, *columns, strict=True):
            yield from sides(*texts)[side] if changes else [texts[side]]

    split: Any = examples.select(np.repeat(np.arange(len(examples)), counts))
    split.sources = Lines(split_column(0))
    if isinstance(split, Pairs):
        split.targets = Lines(split_column(1))
    return split
