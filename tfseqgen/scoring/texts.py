"""One or several systems' outputs, against references, real texts or a judge."""

import dataclasses
import itertools
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from tfseqgen.constraints.constraint import validator_of
from tfseqgen.data.json_texts import are_json, with_json_values
from tfseqgen.data.texts import Texts, as_texts, check_same_count, pick
from tfseqgen.engine.options import DEFAULT_SEED
from tfseqgen.errors import InputError, InputWarning, require_choice, require_count
from tfseqgen.results.resampling import (
    FEWEST_ITEMS,
    Resampler,
    scores_of,
    tested_against_first,
    too_few_notes,
)
from tfseqgen.results.result import Result
from tfseqgen.scoring.baselines import baselines
from tfseqgen.scoring.bleu import BLEU_TOKENIZERS, tokenizer_if_unspaced
from tfseqgen.scoring.cases import Cases, Columns
from tfseqgen.scoring.examples import telling_examples
from tfseqgen.scoring.json_scores import errors_by_field
from tfseqgen.scoring.measures import PLAIN_METRICS, Judge
from tfseqgen.scoring.metric_names import JSON_METRICS, metrics_for
from tfseqgen.scoring.model_measures import ModelMeasures
from tfseqgen.scoring.references import (
    References,
    SourceGroups,
    as_sets,
    by_line,
    cleaned,
    reference_sets,
)
from tfseqgen.scoring.text_rows import TextRows
from tfseqgen.scoring.verdicts import judged, leading_metrics, notes_on_order
from tfseqgen.storage import is_path

if TYPE_CHECKING:
    from tfseqgen.scoring.text_classifier import TextClassifier


def compare_texts(
    outputs: Texts | Mapping[str, Texts],
    *,
    references: Texts | Iterable[Texts] | None = None,
    sources: Texts | None = None,
    real: Texts | None = None,
    metrics: Any = None,
    columns: Columns | None = None,
    language_model: Any = None,
    classifier: "TextClassifier | None" = None,
    labels: Any = None,
    encoder: Any = None,
    layer: int | None = None,
    tokenize: str | None = None,
    stem: bool = False,
    split_sentences: bool = False,
    schema: Any = None,
    seed: int = DEFAULT_SEED,
) -> Result:
    """Measure quality and diversity, with confidence intervals, paired tests and baselines.

    The result's `verdict` is on the first of the `metrics`: each system against the first, or a
    single one against its strongest baseline.

    >>> compare_texts(["the cat sat down"], references=["the cat sat down"])["chrf"].value
    100.0

    Args:
        outputs: texts, or several systems' texts by name. Each is tested against the first.
        references: one text for each output, or a list of such sets, as sacreBLEU takes them.
            A blank or None marks a line that has no such reference. A line with none is left out.
        sources: the input of each output. With references, rows that share a source are scored
            once, against the references of them all: give an output for each row, of which a
            source's first counts, or one for each distinct source. A row with a blank source or
            no reference is left out, with a warning.
        real: human texts that are not paired with the outputs, as for a language model or a GAN.
        metrics: names, FILE.py:FUNCTION, or functions that a reward could be: from
            `rewards.Samples` to a number for each output. By default all that the inputs allow,
            and first `json_f1`, `json_exact` and `json_valid` if the references are JSON.
        columns: a table's cells by column, one for each row, for such a function to read.
        language_model: a `LanguageModel` or a pretrained decoder-only model, or the name of one.
            It gives `perplexity` and `mauve`.
        classifier: gives `classifier_score`, `frechet` and, with `labels`, `accuracy`.
        labels: the class that every output should have, or one for each.
        encoder: a `TextEncoder` or its name, for `bertscore`, `similarity`, `frechet`, `density`
            and `coverage`. A function from a list of texts to vectors gives all but the first.
        layer: the encoder's, for `bertscore`. See `metrics.bert_score`.
        tokenize: one of sacreBLEU's tokenizers, for BLEU and the counts of words. By default
            "zh" or "char" for a script without spaces; else "13a", and spaces part the words.
        stem: ROUGE applies Porter's stemmer.
        split_sentences: `rouge_lsum` finds a text's sentences, and does not go by its line breaks.
        schema: as for `generate`: what `json_valid` holds an output to, beside being JSON.
    """
    chosen = None if metrics is None else metrics_for(metrics)
    validator = validator_of(schema)
    named = outputs if isinstance(outputs, Mapping) else {"outputs": outputs}
    systems = {
        str(name): as_texts(_objects_as_json(texts), str(name)) for name, texts in named.items()
    }
    if not systems or not all(systems.values()):
        raise InputError("there are no outputs to score")
    count = len(next(iter(systems.values())))
    labels = _class_indices(classifier, labels, count)
    if encoder is not None and references is None and real is None and sources is None:
        raise InputError("an encoder needs references, sources or real texts to compare with")
    if tokenize:
        require_choice("tokenize", tokenize, BLEU_TOKENIZERS)
    resampler = Resampler(seed=require_count("seed", seed, minimum=0))
    sources = None if sources is None else as_texts(sources, "sources")
    sets = reference_sets(_objects_as_json(references), count if sources is None else len(sources))
    columns = {name: list(cells) for name, cells in (columns or {}).items()}
    cells = {f"cells in {name}": column for name, column in columns.items()}
    notes = []
    if sources is not None and sets:
        _check_counts({"sources": sources}, sets, **cells)
        groups = SourceGroups.of(sources, sets)
        if shared := sum(len(groups.rows[index]) - 1 for index in groups.scored):
            notes.append(f"{shared} rows repeat a source, and count as its further references.")
        systems = {name: groups.select(texts, name) for name, texts in systems.items()}
        labels = None if labels is None else groups.select(labels, "labels")
        cases, count = Cases.of_groups(groups, sources, columns), len(groups.scored)
    else:
        _check_counts(systems, sets, sources=sources, labels=labels, **cells)
        cases = Cases(sources, by_line(sets), columns)
        if [""] in cases.references:
            kept = _lines_with_references(cases.references)
            systems = {name: pick(texts, kept) for name, texts in systems.items()}
            labels, count = labels and pick(labels, kept), len(kept)
            columns = {name: pick(column, kept) for name, column in columns.items()}
            cases = Cases(None, pick(cases.references, kept), columns)
    real = None if real is None else [text for text in cleaned(real, "real") if text]
    if real == []:
        raise InputError("the real texts are all blank")

    models = ModelMeasures.load(resampler, encoder, layer, language_model)
    if classifier is not None:
        models = dataclasses.replace(models, features=TextRows(classifier.features))
    in_script = [line[0] for line in cases.references] or real or next(iter(systems.values()))
    judge = Judge(
        models,
        cases,
        real=real,
        classifier=classifier,
        labels=labels,
        tokenize=tokenize or tokenizer_if_unspaced(in_script),
        stem=bool(stem),
        split_sentences=bool(split_sentences),
        validator=validator,
    )
    if validator or are_json([line[0] for line in cases.references]):
        judge = dataclasses.replace(judge, metrics=[*metrics_for(JSON_METRICS), *PLAIN_METRICS])
    if chosen is not None:
        judge = dataclasses.replace(judge, metrics=chosen)
        judge.check(min(map(len, systems.values())))
    clean = {name: cleaned(texts, name) for name, texts in systems.items()}
    notes += [*_notes(clean, judge), *_model_notes(clean, judge)]
    background = list(_notes_on_tests(systems, judge))

    measures = {name: judge.measure(texts) for name, texts in systems.items()}
    for name, metric in itertools.product(systems, chosen or []):
        if metric.function is not None and metric.name not in measures[name]:
            raise InputError(f"{metric.name} gave None for all of {name}")
    rivals = baselines(systems, judge, notes, background)
    controls = {name: scores_of(row) for rival in rivals for name, row in rival.rows.items()}
    measured = next(iter(measures.values()))
    if {"frechet", "mauve"} & measured.keys():
        notes.append("Measures of whole sets are biased: compare them only at equal sizes.")
    shown = chosen or leading_metrics(measured, with_rouge=stem or split_sentences)
    counts = {name: len(texts) for name, texts in systems.items()}
    verdict, headline = judged(shown, measures, counts, rivals, are_named=chosen is not None)
    notes += notes_on_order(measures, rivals)

    settings: dict[str, Any] = {"lines": count, "references": len(as_sets(cases.references))}
    if sets:
        settings.update(judge.overlap.signatures([metric.name for metric in judge.metrics]))
    for name, model in (("encoder", encoder), ("language_model", language_model)):
        if is_path(model):
            settings[name] = os.fspath(model)
    if sets and models.bert_scorer is not None:
        settings["bertscore"] = f"layer {models.bert_scorer.layer}, no idf, not rescaled"
    settings.update(resamples=resampler.resamples, seed=seed)
    scores, examples = tested_against_first(measures), telling_examples(systems, judge)
    return Result(
        scores,
        controls,
        settings,
        notes,
        examples,
        verdict,
        background,
        headline,
        labels={metric.name: metric.label for metric in judge.metrics},
        title="Scores of texts",
        tables=_errors_by_field(systems, cases)
        if measured.keys() & {"json_f1", "json_exact"}
        else {},
    )


def _objects_as_json(texts: Any) -> Any:
    is_of_objects = isinstance(texts, list) and all(isinstance(x, Mapping) for x in texts)
    return with_json_values(texts) if is_of_objects else texts


def _errors_by_field(systems: dict[str, list[str]], cases: Cases) -> dict[str, list[dict]]:
    tables = {name: errors_by_field(texts, cases.references) for name, texts in systems.items()}
    return {f"Errors by field, in {name}": rows for name, rows in tables.items() if rows}


def _class_indices(classifier: Any, labels: Any, count: int) -> list[int] | None:
    """Check the classifier, and return the place in its classes of each output's label."""
    if classifier is None:
        if labels is not None:
            raise InputError("labels need a classifier")
        return None
    from tfseqgen.scoring.text_classifier import TextClassifier  # It loads TensorFlow.

    if not isinstance(classifier, TextClassifier):
        kind = type(classifier).__name__
        raise InputError(f"the classifier must be a TextClassifier, not a {kind}")
    if labels is None:
        return None
    return classifier.class_indices([labels] * count if np.isscalar(labels) else labels).tolist()


def _lines_with_references(references: References) -> np.ndarray:
    """Return the lines that can be scored, and warn of the others."""
    kept = np.flatnonzero([line != [""] for line in references])
    if not kept.size:
        raise InputError("the references are all blank")
    blank = len(references) - len(kept)
    warnings.warn(f"left out {blank} lines with no reference", InputWarning, stacklevel=3)
    return kept


def _check_counts(systems: dict[str, list[str]], sets: list[list[str]], **others: Any) -> None:
    paired = {f"references in set {number}": texts for number, texts in enumerate(sets, 1)}
    paired |= {name: values for name, values in others.items() if values is not None}
    if paired:
        check_same_count(**{f"lines in {name}": texts for name, texts in systems.items()}, **paired)


def _notes_on_tests(systems: dict[str, list[str]], judge: Judge) -> Iterator[str]:
    if len(systems) > 1:
        yield f"Each p-value tests the difference from {next(iter(systems))}."
        if judge.references:
            yield "The test is sacreBLEU's --paired-ar. Its --paired-bs gives smaller p-values."


def _notes(systems: dict[str, list[str]], judge: Judge) -> Iterator[str]:
    sizes = {len(texts) for texts in systems.values()}
    yield from too_few_notes(min(sizes), "lines")
    if judge.real is not None and len(judge.real) < FEWEST_ITEMS <= min(sizes):
        yield f"Measures of whole sets have no confidence interval on {len(judge.real)} real texts."
    if len(sizes) > 1:
        yield (
            f"The systems have {min(sizes)} to {max(sizes)} lines. Measures of whole sets, such "
            "as diversity, change with the number, so they have no p-value."
        )
    for name, texts in systems.items():
        if empty := texts.count(""):
            flattered = "perplexity and diversity" if judge.models.language_model else "diversity"
            is_shown = judge.models.language_model or not judge.references
            caution = f", which can flatter its {flattered}" if is_shown else ""
            yield f"{name}: {empty} of {len(texts)} are empty{caution}."
    if judge.classifier is not None and judge.classifier.held_out_accuracy is not None:
        accuracy = judge.classifier.held_out_accuracy
        yield f"The classifier gets {accuracy:.1%} of held-out texts right."


def _model_notes(systems: dict[str, list[str]], judge: Judge) -> Iterator[str]:
    """Yield notes on texts that the models cannot read. For an encoder it warns at once, too."""
    references = [text for line in judge.references for text in line]
    others = {
        "the references": references,
        "the sources": judge.sources,
        "the real texts": judge.real,
    }
    for name, texts in {**systems, **others}.items():
        if texts and judge.models.bert_scorer is not None:
            for caution in judge.models.bert_scorer.cautions(name, texts):
                warnings.warn(caution, InputWarning, stacklevel=3)
                yield f"{caution}."
        if texts and judge.models.language_model is not None:
            yield from (f"{x}." for x in judge.models.language_model.cautions(name, texts))
