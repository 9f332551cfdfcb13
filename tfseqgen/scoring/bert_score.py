"""BERTScore (Zhang et al., 2020): each token is matched with the other text's most similar one."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tfseqgen.data.texts import Texts, check_same_count
from tfseqgen.errors import InputWarning
from tfseqgen.networks.precision import turn_off_tf32
from tfseqgen.ops.vectors import unit_length
from tfseqgen.pretrained.text_encoder import TextEncoder, checked_layer, length_limit
from tfseqgen.scoring.bert_score_layers import usual_layer
from tfseqgen.scoring.references import References, by_line, cleaned, reference_sets
from tfseqgen.scoring.text_rows import TextRows
from tfseqgen.storage import PathLike
from tfseqgen.tokenizers.column import CutWarning

_LINES_AT_ONCE = 256
_MOST_VALUES_KEPT = 2**27


class BertScore(NamedTuple):
    """BERTScore's three measures, each with a value for each line."""

    precision: np.ndarray
    recall: np.ndarray
    f1: np.ndarray


def bert_score(
    outputs: Texts,
    references: Texts | Iterable[Texts],
    *,
    encoder: TextEncoder | PathLike,
    layer: int | None = None,
    prefix_space: bool = False,
) -> BertScore:
    """Compute BERTScore, with no idf weights and no rescaling.

    Of several references, each measure takes its best.

    Args:
        references: one text for each output, or a list of such sets.
        encoder: `hf://OWNER/NAME`, a Transformers folder or a `TextEncoder`.
        layer: by default the one that the authors chose for this encoder, or for one of its type
            and depth, or else the last.
        prefix_space: puts a space before each text, as bert-score did for RoBERTa until
            Transformers 5.
    """
    texts = cleaned(outputs, "outputs")
    sets = [cleaned(each, "references") for each in reference_sets(references, len(texts))]
    for reference_set in sets or [[]]:
        check_same_count(outputs=texts, references=reference_set)
    scorer = BertScorer(encoder, layer)
    for caution in scorer.cautions(
        "the texts", [text for reference_set in (texts, *sets) for text in reference_set]
    ):
        warnings.warn(caution, InputWarning, stacklevel=2)
    lines = by_line(sets)
    if prefix_space:
        texts = [text and f" {text}" for text in texts]
        lines = [[text and f" {text}" for text in line] for line in lines]
    return BertScore(*scorer(texts, lines).T)


class BertScorer:
    """Computes BERTScore, and caches its work for the next system with the same references.

    With `embeds`, the pass that gives a text's states also fills `embeddings`.
    """

    def __init__(
        self, encoder: TextEncoder | PathLike, layer: int | None, *, embeds: bool = False
    ) -> None:
        turn_off_tf32()
        if not isinstance(encoder, TextEncoder):
            encoder = TextEncoder.from_pretrained(encoder)
        backbone = encoder.backbone
        if layer is None:
            depth = backbone.architecture.encoder_depth
            layer = usual_layer(encoder.origin, backbone.checkpoint_config, depth)
        self.encoder = encoder
        self.layer = checked_layer(backbone, layer)
        self.embeddings = TextRows(self._embed)
        self._embeds = embeds
        self._scores: dict[tuple[str, str], tuple[float, float, float]] = {}
        self._states: dict[str, np.ndarray] = {}
        self._room = _MOST_VALUES_KEPT

    def __call__(self, outputs: list[str], references: References) -> np.ndarray:
        """Return each line's precision, recall and F1, [lines, 3]."""
        lines = [[(x, y) for y in line] for x, line in zip(outputs, references, strict=True)]
        for start in range(0, len(lines), _LINES_AT_ONCE):
            block = lines[start : start + _LINES_AT_ONCE]
            pairs = [pair for line in block for pair in line if pair not in self._scores]
            states = self._unit_states([text for pair in pairs for text in pair])
            self._scores.update({(x, y): _match(states[x], states[y]) for x, y in pairs})
        best = [np.max([self._scores[pair] for pair in line], axis=0) for line in lines]
        return np.array(best).reshape(-1, 3)

    def cautions(self, name: str, texts: Sequence[str]) -> Iterator[str]:
        """Yield a message for each reason that the encoder cannot read these texts well."""
        rows = self.encoder.tokenizer.encode(texts)
        limit = length_limit(self.encoder.backbone) - 1
        if cut := sum(len(ids) > limit for ids in rows):
            yield f"{name}: {cut} of {len(rows)} were cut to the encoder's {limit} tokens"
        if self.encoder.tokenizer.lacks_words(texts, rows):
            yield (
                f"{name}: the encoder lacks most of their words, so its scores mean little; "
                "try a multilingual one, such as hf://google-bert/bert-base-multilingual-cased"
            )

    def _unit_states(self, texts: list[str]) -> dict[str, np.ndarray]:
        by_text = {text: self._states[text] for text in texts if text in self._states}
        new = [text for text in dict.fromkeys(texts) if text not in by_text]
        for text, states in zip(new, self._read(new), strict=True):
            by_text[text] = unit_length(states)
            if states.size <= self._room:
                self._states[text] = by_text[text]
                self._room -= states.size
        return by_text

    def _read(self, texts: list[str]) -> list[np.ndarray]:
        with warnings.catch_warnings(action="ignore", category=CutWarning):  # `cautions` counts.
            if not self._embeds:
                return self.encoder.token_states(texts, layer=self.layer)
            both = self.encoder.states_and_embeddings(texts, layer=self.layer)
        self.embeddings.known.update({x: y.copy() for x, (_, y) in zip(texts, both, strict=True)})
        return [states for states, _ in both]

    def _embed(self, texts: list[str]) -> np.ndarray:
        with warnings.catch_warnings(action="ignore", category=CutWarning):
            return self.encoder.embed(texts)


def _match(output: np.ndarray, reference: np.ndarray) -> tuple[float, float, float]:
    """Return the precision, recall and F1 of two texts' unit states, [tokens, width].

    The special token at each end can be matched, but does not count.
    """
    if min(len(output), len(reference)) <= 2:
        return 0.0, 0.0, 0.0
    cosines = output @ reference.T
    precision = float(cosines[1:-1].max(axis=1).mean())
    recall = float(cosines[:, 1:-1].max(axis=0).mean())
    return precision, recall, 2 * precision * recall / (precision + recall or 1)
