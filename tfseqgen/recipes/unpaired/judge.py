"""How good a system is, as far as can be told with no pairs."""

import collections
import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import regex

from tfseqgen import rewards
from tfseqgen.data.texts import drawn_rows, pick
from tfseqgen.engine.keep_best import KeepBest
from tfseqgen.results.resampling import Estimate, Resampler, scores_of, too_few_notes
from tfseqgen.results.result import Example, Result
from tfseqgen.results.verdict import Verdict, verdict_of
from tfseqgen.scoring.ngrams import pooled_bleus
from tfseqgen.scoring.text_classifier import TextClassifier
from tfseqgen.tokenizers.scripts import UNSPACED
from tfseqgen.unpaired.corpora import OTHER, Corpora

# From texts and a domain to the texts in that domain.
System = Callable[[list[str], str], list[str]]
_MOST_TEXTS = 15_000
_EXAMPLES = 3
_RAREST = 10.0  # In nats: rarer words say no more.
_WORD = regex.compile(rf"{UNSPACED}|(?:(?!{UNSPACED})\w)+")
_RESAMPLES = 1000
_WORST_FIRST = ("worse", "too_few", "no_change", "better")


class Judge:
    """Measures a system's outputs for held-out texts. Its classifier takes no part in training.

    Args:
        writes: the domains to write.
        criteria: the measures whose geometric mean is the `score`.
        is_unseen: whether the held-out texts are new to the model. If not, there is no verdict.
    """

    def __init__(
        self,
        training: Corpora,
        held_out: Mapping[str, list[str]],
        writes: tuple[str, ...],
        criteria: tuple[str, ...],
        is_unseen: bool,
    ) -> None:
        self._held_out = self._choosing = self._testing = held_out
        self._is_unseen = is_unseen
        self.writes = writes
        self.criteria = criteria
        count = min(max(map(len, training.values())), _MOST_TEXTS)
        rng = np.random.default_rng(0)
        # As many of each, so that the classifier favours neither.
        self._real = {
            name: list(pick(texts, drawn_rows(len(texts), count, rng)))
            for name, texts in training.items()
        }

    def keep_half_for_the_card(self) -> None:
        """Have `score` and `card` use different texts, as `score` is to choose the weights."""
        if self._is_unseen:
            held_out = self._held_out.items()
            self._choosing = {name: texts[1::2] or texts for name, texts in held_out}
            self._testing = {name: texts[::2] for name, texts in held_out}

    def score(self, system: System) -> float:
        """Return a system's score, as the mean over the domains that it writes."""
        return float(np.mean([self._score(system, to) for to in self.writes]))

    def card(self, model: System, controls: Mapping[str, System]) -> Result:
        """Return every measure of the model and of the controls, and a verdict against the last."""
        resampler = Resampler(_RESAMPLES, 0)
        estimates: dict[str, dict[str, Estimate]] = {name: {} for name in ("model", *controls)}
        for name, system in {"model": model, **controls}.items():
            for to in self.writes:
                for measure, estimate in self._estimates(system, to, resampler).items():
                    estimates[name][f"{measure}_to_{to}"] = estimate
        examples = [
            Example(0.0, {OTHER[to]: source, f"to {to}": model([source], to)[0]})
            for to in self.writes
            for source in self._testing[OTHER[to]][:_EXAMPLES]
        ]
        settings = {f"held_out_{name}": len(texts) for name, texts in self._testing.items()}
        ours = estimates.pop("model")
        trivial = list(controls)[-1]
        return Result(
            {"model": scores_of(ours)},
            {name: scores_of(theirs) for name, theirs in estimates.items()},
            settings,
            too_few_notes(min(settings.values()), "held-out texts"),
            {"Outputs": examples},
            verdict=self._verdict(ours, estimates[trivial], trivial),
            background=[f"The score is the geometric mean of {', '.join(self.criteria)}."],
            headline={f"score_to_{to}": list(controls) for to in self.writes},
        )

    def _verdict(
        self, ours: Mapping[str, Estimate], theirs: Mapping[str, Estimate], baseline: str
    ) -> Verdict:
        if not self._is_unseen:
            return Verdict.of("too_few", "the held-out texts may not be new to the model")
        verdicts = [
            verdict_of(
                ours[f"score_to_{to}"],
                theirs[f"score_to_{to}"],
                metric=f"the score in writing {to}",
                count=len(self._testing[OTHER[to]]),
                items="held-out texts",
                names=("for the model", f'for the baseline "{baseline}"'),
                comparisons=len(self.writes),
            )
            for to in self.writes
        ]
        return min(verdicts, key=lambda verdict: _WORST_FIRST.index(verdict.outcome))

    @functools.cached_property
    def _classifier(self) -> TextClassifier:
        return TextClassifier.from_corpora(self._real, buckets=30_000)

    @functools.cached_property
    def _content(self) -> dict[str, float]:
        """The weight of each word by what it says apart from its domain: more if rare, up to 1."""
        first, second = (collections.Counter(_words(" ".join(x))) for x in self._real.values())
        content, totals = {}, (first.total() + 2, second.total() + 2)
        for word in first | second:
            low, high = sorted([(first[word] + 1) / totals[0], (second[word] + 1) / totals[1]])
            content[word] = min(-math.log(high) / _RAREST, 1) * low / high
        return content

    def _share_of_content(self, output: str, source: str) -> float:
        """Return the percentage of the source's content that the output keeps."""
        weights = {word: self._content.get(word, 1.0) for word in _words(source)}
        kept = sum(weights[word] for word in sorted(weights.keys() & set(_words(output))))
        return 100 * kept / sum(weights.values()) if any(weights.values()) else 100.0

    def _estimates(self, system: System, to: str, resampler: Resampler) -> dict[str, Estimate]:
        measures = self._measure(system, self._testing[OTHER[to]], to, [*self.criteria, "words"])
        # The first column counts the texts, so that each resample's sums give its means.
        columns = [np.ones(len(measures["words"])), *(measures[name] for name in self.criteria)]
        score = resampler.summed(
            np.column_stack(columns), lambda sums: _geometric_mean(sums[1:] / sums[0])
        )
        means = {name: resampler.mean(values) for name, values in measures.items()}
        return {"score": score, **means}

    def _score(self, system: System, to: str) -> float:
        measures = self._measure(system, self._choosing[OTHER[to]], to, self.criteria)
        return _geometric_mean([np.mean(values) for values in measures.values()])

    def _measure(
        self, system: System, sources: list[str], to: str, names: Any
    ) -> dict[str, np.ndarray]:
        """Return the named measures of each source: `words`, or a percentage."""
        outputs = system(sources, to)

        def overlap(texts: list[str]) -> np.ndarray:
            return 100 * np.asarray(
                rewards.Bleu()(rewards.Samples(outputs=texts, references=sources))
            )

        measures: dict[str, Callable[[], Any]] = {
            "accuracy": lambda: [100 * (x == to) for x in self._classifier.classify(outputs)],
            "kept": lambda: overlap(outputs),
            "round_trip": lambda: overlap(system(outputs, OTHER[to])),
            "fluency": lambda: 100 * pooled_bleus(outputs, self._real[to]),
            "faithful": lambda: [*map(_share_from_source, outputs, sources)],
            "meaning": lambda: [*map(self._share_of_content, outputs, sources)],
            "words": lambda: [len(text.split()) for text in outputs],
        }
        return {name: np.asarray(measures[name](), float) for name in names}


class KeepBestJudged(KeepBest):
    """Logs `score` after each epoch. The weights from before the run count as epoch 0."""

    def __init__(self, score: Callable[[], float]) -> None:
        super().__init__("score", mode="max")
        self._score = score

    def on_train_begin(self, logs: Any = None) -> None:
        super().on_train_begin(logs)
        self.on_epoch_end(-1, {})

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        logs["score"] = self._score()
        super().on_epoch_end(epoch, logs)


def _words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def _geometric_mean(values: Any) -> float:
    return float(np.prod(values) ** (1 / len(values)))


def _share_from_source(output: str, source: str) -> float:
    """Return the percentage of the output's words that the source has. Repeats do not count."""
    words = output.lower().split()
    return 100 * len(set(words) & set(source.lower().split())) / max(len(words), 1)
