"""One or several systems' outputs, against references, real texts or a judge."""

import collections
import dataclasses
import textwrap
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import regex
import sacrebleu

from tfseqgen.errors import InputError, require_choice, require_count
from tfseqgen.results.resampling import FEWEST_LINES, Resampler
from tfseqgen.results.result import Example, Result, Score
from tfseqgen.scoring.bleu import BLEU_TOKENIZERS
from tfseqgen.scoring.measures import Judge, Measures
from tfseqgen.text.ids import UNKNOWN_ID
from tfseqgen.text.scripts import UNSPACED
from tfseqgen.text.texts import Texts, as_texts, check_same_count, is_dataset, is_tensor

if TYPE_CHECKING:
    from tfseqgen.generation.language_model import LanguageModel
    from tfseqgen.scoring.text_classifier import TextClassifier

_EXAMPLES = 5
_UNSPACED = regex.compile(UNSPACED + "{4}")
_NOTABLE_UNKNOWNS = 0.05


def compare_texts(
    outputs: Texts | Mapping[str, Texts],
    *,
    references: Texts | Iterable[Texts] | None = None,
    sources: Texts | None = None,
    real: Texts | None = None,
    language_model: "LanguageModel | None" = None,
    classifier: "TextClassifier | None" = None,
    labels: Any = None,
    encoder: Callable[[list[str]], Any] | None = None,
    tokenize: str | None = None,
    resamples: int = 1000,
    seed: int = 0,
) -> Result:
    """Measure quality and diversity, with intervals, paired tests and controls.

    >>> compare_texts(["the cat sat down"], references=["the cat sat down"])["chrf"].value
    100.0

    Args:
        outputs: texts, or several systems' texts by name. Each is tested against the first.
        references: one text for each output, or a list of such sets, as sacreBLEU takes them.
            In any set but the first, None marks a line that has no such reference.
        sources: the input of each output.
        real: human texts that are not paired with the outputs, as for a language model or a GAN.
        language_model: gives `perplexity`.
        classifier: gives `classifier_score`, `frechet` and, with `labels`, `accuracy`.
        labels: the class that every output should have, or one for each.
        encoder: a function from a list of texts to vectors, for `frechet`.
        tokenize: one of sacreBLEU's tokenizers, for BLEU and the counts of words. By default BLEU
            uses "13a", and words are what spaces part.
        resamples: of the bootstrap.
    """
    named = outputs if isinstance(outputs, Mapping) else {"outputs": outputs}
    systems = {str(name): _clean(texts, str(name)) for name, texts in named.items()}
    if not systems or not all(systems.values()):
        raise InputError("there are no outputs to score")
    count = len(next(iter(systems.values())))
    _check_models(language_model, classifier, labels)
    if encoder is not None and references is None and real is None:
        raise InputError("an encoder needs references or real texts to compare with")
    if encoder is None and classifier is not None:
        encoder = classifier.features
    if tokenize:
        require_choice("tokenize", tokenize, BLEU_TOKENIZERS)
    judge = Judge(
        resampler=Resampler(
            require_count("resamples", resamples, minimum=100),
            require_count("seed", seed, minimum=0),
        ),
        tokenize=tokenize,
        references=_reference_sets(references, count),
        has_lone_references=_has_lone_references(references),
        sources=None if sources is None else _clean(sources, "sources"),
        real=None if real is None else [text for text in _clean(real, "real") if text],
        language_model=language_model,
        classifier=classifier,
        labels=_class_indices(classifier, labels, count),
        encoder=encoder,
    )
    _check_counts(systems, judge)

    first, *others = systems
    baseline = judge.measure(systems[first])
    scores = {first: _scores(baseline)}
    for name in others:
        scores[name] = _scores(judge.measure(systems[name]), baseline)
    notes = list(_notes(systems, judge))
    controls = {name: _scores(found) for name, found in _controls(systems[first], judge, notes)}
    settings: dict[str, Any] = {"lines": count, "references": len(judge.references)}
    if judge.references:
        settings["bleu"] = f"sacreBLEU {sacrebleu.__version__}, tokenize {tokenize or '13a'}"
    settings.update(resamples=resamples, seed=seed)
    examples: dict[str, list[Example]] = {}
    for name, texts in systems.items():
        examples.update(_examples(name, texts, judge))
    return Result(scores, controls, settings, notes, examples)


def _scores(measures: Measures, baseline: Measures | None = None) -> dict[str, Score]:
    """Each gets a p-value if the baseline has the same metric."""
    baseline = baseline or {}
    return {metric: estimate.score(baseline.get(metric)) for metric, estimate in measures.items()}


def _clean(texts: Texts, name: str) -> list[str]:
    return [" ".join(unicodedata.normalize("NFC", text).split()) for text in as_texts(texts, name)]


def _reference_sets(references: Any, count: int) -> list[list[str]]:
    if references is None:
        return []
    is_one_set = (
        isinstance(references, str | bytes) or is_dataset(references) or is_tensor(references)
    )
    if is_one_set:
        return [_clean(references, "references")]
    items = list(references)
    if not items or isinstance(items[0], str | bytes) or not isinstance(items[0], Iterable):
        return [_clean(items, "references")]
    sets = [_clean(items[0], "references")]
    for texts in items[1:]:
        if isinstance(texts, list | tuple) and len(texts) == len(sets[-1]):
            # A repeat changes no score that takes the best of the references.
            texts = [last if x is None else x for x, last in zip(texts, sets[-1], strict=True)]
        sets.append(_clean(texts, "references"))
    if len(sets) == count and len(sets[0]) != count:
        raise InputError(
            "references must be a list of sets, each with one text for every output; "
            "for a list for each output, pass list(zip(*references))"
        )
    return sets


def _has_lone_references(references: Any) -> bool:
    """Whether there are several sets, and a line has its reference in the first alone."""
    if not isinstance(references, list | tuple):
        return False
    others = [texts for texts in references[1:] if isinstance(texts, list | tuple)]
    return any(all(text is None for text in line) for line in zip(*others, strict=False))


def _check_type(name: str, model: object, kind: type) -> None:
    if not isinstance(model, kind):
        raise InputError(f"the {name} must be a {kind.__name__}, not a {type(model).__name__}")


def _check_models(language_model: Any, classifier: Any, labels: Any) -> None:
    # The classes are imported here, so that scoring without a model never loads TensorFlow.
    if language_model is not None:
        from tfseqgen.generation.language_model import LanguageModel

        _check_type("language_model", language_model, LanguageModel)
    if classifier is not None:
        from tfseqgen.scoring.text_classifier import TextClassifier

        _check_type("classifier", classifier, TextClassifier)
    if labels is not None and classifier is None:
        raise InputError("labels need a classifier")


def _class_indices(
    classifier: "TextClassifier | None", labels: Any, count: int
) -> np.ndarray | None:
    if classifier is None or labels is None:
        return None
    return classifier.class_indices([labels] * count if np.isscalar(labels) else labels)


def _check_counts(systems: dict[str, list[str]], judge: Judge) -> None:
    if judge.real == []:
        raise InputError("the real texts are all blank")
    paired: dict[str, Any] = {}
    for number, texts in enumerate(judge.references, 1):
        paired[f"references in set {number}"] = texts
    if judge.sources is not None:
        paired["sources"] = judge.sources
    if judge.labels is not None:
        paired["labels"] = judge.labels
    if paired:
        check_same_count(**{f"lines in {name}": texts for name, texts in systems.items()}, **paired)


def _notes(systems: dict[str, list[str]], judge: Judge) -> Iterator[str]:
    first, outputs = next(iter(systems.items()))
    if len(outputs) < FEWEST_LINES:
        yield f"Intervals and tests need {FEWEST_LINES} lines or more."
    elif len(systems) > 1:
        yield f"Each p-value tests the difference from {first}."
    unspaced = sum(1 for text in outputs if _UNSPACED.search(text))
    if judge.tokenize is None and unspaced > len(outputs) / 2:
        yield "This script has no spaces between words: set tokenize to zh or char."
    if judge.classifier is not None and judge.classifier.held_out_accuracy is not None:
        accuracy = judge.classifier.held_out_accuracy
        yield f"The classifier gets {accuracy:.1%} of held-out texts right."
    if len(sizes := {len(texts) for texts in systems.values()}) > 1:
        yield f"The systems have {min(sizes)} to {max(sizes)} lines, and diversity falls with more."
    if blank := sum(not text for texts in judge.references for text in texts):
        yield f"Blank references: {blank}. ROUGE counts each as 0."
    if judge.language_model is None:
        return
    for name, texts in systems.items():
        ids = np.concatenate([[], *judge.language_model.target_tokenizer.encode(texts)])
        if ids.size and (share := np.mean(ids == UNKNOWN_ID)) > _NOTABLE_UNKNOWNS:
            yield f"The language model does not know {share:.0%} of the tokens of {name}."


def _controls(outputs: list[str], judge: Judge, notes: list[str]) -> Iterator[tuple[str, Measures]]:
    if judge.sources is not None:
        yield "copy the source", judge.measure(judge.sources)
    commonest = collections.Counter(outputs).most_common(1)[0][0]
    yield "the most frequent output", judge.measure([commonest] * len(outputs))
    notes.append(f"The most frequent output is {textwrap.shorten(commonest, 100)!r}.")
    if judge.has_lone_references:
        notes.append("Some lines have only one reference, so there is no control of references.")
    elif judge.references:
        first, *others = judge.references
        name = "one reference against the others" if others else "the reference"
        yield name, dataclasses.replace(judge, references=others).measure(first)
        if others:
            notes.append(
                "The control reference is scored against one reference fewer than a system."
            )
    if judge.real is not None and len(judge.real) >= 2:
        order = np.random.default_rng(judge.resampler.seed).permutation(len(judge.real))
        size = min(len(outputs), len(order) // 2)
        texts = [judge.real[row] for row in order]
        rest = dataclasses.replace(
            judge, real=texts[size:], references=[], sources=None, labels=None
        )
        yield f"{size} real texts against the rest", rest.measure(texts[:size])


def _examples(name: str, outputs: list[str], judge: Judge) -> Iterator[tuple[str, list[Example]]]:
    if len(outputs) < 2 or (ranking := judge.rank(outputs)) is None:
        return
    measure, values = ranking
    columns = {
        "source": judge.sources,
        "output": outputs,
        "reference": next(iter(judge.references), None),
    }

    def example(row: int) -> Example:
        shown = {side: texts[row] for side, texts in columns.items() if texts}
        return Example(float(values[row]), shown)

    order = np.argsort(-values, kind="stable")
    count = min(_EXAMPLES, len(outputs) // 2)
    yield f"Best of {name}, by {measure}", [example(row) for row in order[:count]]
    yield f"Worst of {name}, by {measure}", [example(row) for row in order[::-1][:count]]
