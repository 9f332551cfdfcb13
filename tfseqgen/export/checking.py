"""An export's check of itself: its engine answers a few inputs, and the model scores the answers.

Texts alone would not do, since rounding can tip a choice between two likely tokens.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfseqgen.data.ids import PADDING_ID
from tfseqgen.errors import InputError
from tfseqgen.pretrained.tokenizer import PretrainedTokenizer

NEW_TOKENS = 12
_PROBES = ("Where is the station?", "Zoë paid 374 euros, didn't she?", "the dog runs home")
_WORDS_OF_OWN_PROBE = slice(4, 24)
# The mean difference in a token's log-probability that rounding to each type explains, in nats.
_TOLERANCES = {"float32": 0.01, "float16": 0.05, "bfloat16": 0.3, "int8": 0.7}
# One for each probe. Some networks lose their way in int8 after a common word, such as "the".
PASSAGES = (
    "The committee met in the town hall on Tuesday, and asked the mayor for a new plan.",
    "It is one of the questions that we have to answer at the end of the year.",
    "Elle a dit que le train de nuit est parti, et que la gare est vide.",
)
_MOST_AT_ONE_TOKEN = 4.0  # Nats.


class RoundingError(InputError):
    """int8 rounds off so much of a network that its outputs would be broken."""


class Answer(NamedTuple):
    """What an engine read and wrote for one probe, in the rows of the network's tables."""

    input_ids: Sequence[int]
    output_ids: Sequence[int]
    log_probs: Sequence[float]


@dataclasses.dataclass(frozen=True)
class Check:
    """What `export` returns. `print` describes it.

    Attributes:
        engine: the program that ran the export, or that would have.
        difference: the mean difference from the model in a token's log-probability, in nats. It is
            None if the export was not checked.
        obstacle: why it was not, unless that is that the engine is missing.
    """

    engine: str
    difference: float | None = None
    obstacle: str | None = None

    def __str__(self) -> str:
        if self.difference is None:
            return (
                f"It was not checked, since {self.obstacle or self.engine + ' is not installed'}."
            )
        return (
            f"Checked in {self.engine}: a token's log-probability differs from the model's by "
            f"{self.difference:.2g} on average."
        )


def probes_of(model: Any) -> list[str]:
    """Return the inputs to check with. A model from scratch also gets words that it knows."""
    if isinstance(model.source_tokenizer, PretrainedTokenizer):
        return list(_PROBES)
    if not model.is_conditional:
        return [""]
    words = model.source_tokenizer.vocabulary[_WORDS_OF_OWN_PROBE]
    return [" ".join(x for x in words if x.isalpha() and x.islower()) or "a", _PROBES[-1]]


def input_ids(model: Any, probe: str) -> np.ndarray:
    """Return our ids of a probe, as `generate` reads it."""
    return model.preprocessor.read(model.preprocessor.feed([probe])).ids[0].numpy()


def compare(
    model: Any, answers: Sequence[Answer], engine: str, precision: str, domain: int = 0
) -> Check:
    """Raise `InputError` unless the engine's answers to `probes_of` are the model's."""
    difference = float(_differences(model, answers, engine, domain).mean())
    types = precision, model.backbone.architecture.kernel_dtype, model.compute_dtype
    precision = max(types, key=_TOLERANCES.__getitem__)
    if not difference <= (tolerance := _TOLERANCES[precision]):
        raise failure(
            engine,
            f"gives log-probabilities that are {difference:.2g} a token from the model's, where "
            f"{precision} explains {tolerance}",
        )
    return Check(engine, difference)


def check_rounding(model: Any, answers: Sequence[Answer], engine: str) -> None:
    """Raise `RoundingError` if int8 breaks a token of `PASSAGES`, which a mean would hide."""
    worst = _differences(model, answers, engine, 0).max()
    if not worst <= _MOST_AT_ONE_TOKEN:
        raise RoundingError(
            f"int8 breaks this model: in {engine}, a token's log-probability is {worst:.0f} from "
            "the model's. The export was not kept: use float32"
        )


def failure(engine: str, fault: str) -> InputError:
    return InputError(
        f"the export failed its check, and was not kept: {engine} {fault}. "
        "check=False (--no-check) writes it all the same"
    )


def _differences(model: Any, answers: Sequence[Answer], engine: str, domain: int) -> np.ndarray:
    """Return how far each output token's log-probability is from the model's."""
    is_pretrained = isinstance(model.source_tokenizer, PretrainedTokenizer)
    sources, targets = [input_ids(model, x) for x in probes_of(model)], []
    for probe, ids, answer in zip(probes_of(model), sources, answers, strict=True):
        targets.append(np.asarray(answer.output_ids, np.int32))
        if is_pretrained:
            id_map = model.source_tokenizer.id_map
            targets[-1] = id_map.ours(targets[-1])
            if (own := id_map.theirs(ids).tolist()) != list(answer.input_ids):
                read = list(answer.input_ids)
                raise failure(engine, f"reads {probe!r} as the tokens {read}, and not as {own}")
    batch = {"target_ids": _padded(targets)}
    if model.is_conditional:
        batch["source_ids"] = _padded(sources)
    if model.domains:
        batch["domain"] = tf.fill([len(sources)], domain)
    ours = model.token_log_probs(model.condition(batch), batch["target_ids"], allow_unknown=False)
    theirs = np.concatenate([answer.log_probs for answer in answers])
    return np.abs(ours[batch["target_ids"] != PADDING_ID].numpy() - theirs)


def _padded(rows: Sequence[np.ndarray]) -> tf.Tensor:
    return tf.ragged.constant([row.tolist() for row in rows], tf.int32).to_tensor()
