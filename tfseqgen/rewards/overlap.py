"""Rewards for what an output shares with its reference, each from 0 to 1."""

import functools

import keras
import sacrebleu

from tfseqgen.errors import InputError, require_choice
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.samples import Samples, name_of
from tfseqgen.rewards.reward import ReadyReward
from tfseqgen.scoring.bleu import BLEU_TOKENIZERS, tokenizer_for
from tfseqgen.scoring.exact import is_exact
from tfseqgen.scoring.rouge import VARIANTS, rouge


class ByReference(ReadyReward):
    """The base of the rewards that compare each output with its reference."""

    needs_references = True
    is_metric = True

    def __call__(self, samples: Samples) -> list[float]:
        if samples.references is None:
            raise InputError(f"the reward {name_of(self)} needs targets to compare with")
        pairs = list(zip(samples.outputs, samples.references, strict=True))
        scores = {pair: self._score(*pair) for pair in set(pairs)}
        return [scores[pair] for pair in pairs]

    def _score(self, output: str, reference: str) -> float:
        raise NotImplementedError


@keras.saving.register_keras_serializable(package="tfseqgen")
class Bleu(ByReference):
    """sacreBLEU's smoothed sentence BLEU.

    "13a" finds no words in a script without spaces. So a reference in Chinese is scored by "zh",
    and one in another such script by "char".

    Args:
        tokenize: by default "13a", or "none" in a `Trainer` whose model takes tokenised text.
    """

    def __init__(self, *, tokenize: str | None = None) -> None:
        self._follows_model = tokenize is None
        self.tokenize = (
            "13a" if tokenize is None else require_choice("tokenize", tokenize, BLEU_TOKENIZERS)
        )

    def attach(self, model: Generator) -> None:
        if self._follows_model:
            takes_raw_text = getattr(model.target_tokenizer, "split_punctuation", True)
            self.tokenize = "13a" if takes_raw_text else "none"

    def _score(self, output: str, reference: str) -> float:
        tokenize = tokenizer_for(reference) if self.tokenize == "13a" else self.tokenize
        return _sentence_bleu(tokenize).sentence_score(output, [reference]).score / 100


@functools.cache
def _sentence_bleu(tokenize: str) -> sacrebleu.BLEU:
    return sacrebleu.BLEU(tokenize=tokenize, effective_order=True)


@keras.saving.register_keras_serializable(package="tfseqgen")
class Chrf(ByReference):
    """sacreBLEU's chrF, on character n-grams: the smoother choice for short texts."""

    def __init__(self) -> None:
        self._metric = sacrebleu.CHRF()

    def _score(self, output: str, reference: str) -> float:
        return self._metric.sentence_score(output, [reference]).score / 100


@keras.saving.register_keras_serializable(package="tfseqgen")
class Rouge(ByReference):
    """ROUGE's F-measure. `variant` is "1", "2", "L" or "Lsum"."""

    def __init__(self, *, variant: str = "L") -> None:
        self.variant = require_choice("variant", str(variant).capitalize(), VARIANTS)

    def _score(self, output: str, reference: str) -> float:
        return rouge(output, reference, variant=self.variant)


@keras.saving.register_keras_serializable(package="tfseqgen")
class Exact(ByReference):
    """1 for an output that equals its reference, but for the spaces around it, and else 0."""

    def _score(self, output: str, reference: str) -> float:
        return float(is_exact(output, reference))
