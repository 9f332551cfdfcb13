"""The work of `align`, once its flags have passed their checks."""

import argparse
import functools
import itertools
import json
import math
import sys
import warnings
from typing import Any

import numpy as np

from tfseqgen import alignment, storage, text
from tfseqgen.alignment.alignment_model import AlignmentModel, PassedOverWarning
from tfseqgen.alignment.encoder_aligner import EncoderAligner
from tfseqgen.alignment.evaluation import check_gold, compare_alignments
from tfseqgen.alignment.links import linked_words
from tfseqgen.alignment.plots import check_drawable, plot_alignment
from tfseqgen.alignment.word_aligner import WordAligner
from tfseqgen.cli import arguments as kinds
from tfseqgen.cli.corpus_files import given_columns
from tfseqgen.data.tables.examples import read_pair_columns
from tfseqgen.data.tables.opening import warn_if_table
from tfseqgen.engine.loading import load
from tfseqgen.errors import InputError
from tfseqgen.recipes.job import Job

_MANY_PAIRS = 1000
_OF_OUTPUT = (
    "method",
    "threshold",
    "confidence",
    "gold",
    "gold_first",
    "word_list",
    "tags",
    "scores",
    "heat_map",
    "line",
)


def align(arguments: argparse.Namespace) -> None:
    model = _load(arguments) if arguments.model else None
    choice = kinds.given(arguments, "method", "threshold")
    (model or WordAligner).check_method(**choice)
    pairs = _read(arguments)
    gold = _read_gold(arguments, pairs)
    tags = _read_tags(arguments.tags, pairs[0]) if arguments.tags else None
    drawn = (arguments.line or 1) - 1
    if arguments.heat_map:
        if drawn >= len(pairs[0]):
            raise InputError(f"--line {arguments.line}: there are only {len(pairs[0])} pairs")
        try:
            check_drawable(pairs[0][drawn], pairs[1][drawn])
        except InputError as error:
            path = arguments.input or arguments.data or arguments.source
            raise InputError(f"{path}, line {drawn + 1}: {error}") from error

    inputs = kinds.given(arguments, "source", "target", "input", "data")
    job = Job(kinds.all_given(arguments), inputs, _OF_OUTPUT)
    if model is None:
        model = _train(arguments, pairs, job)
        warnings.simplefilter("ignore", PassedOverWarning)  # Training has named them.
    else:
        _say_cost(model, pairs)
    found = model.iter_align(*pairs, **choice)
    scored = list(itertools.islice(found, len(gold)))
    for row, each in enumerate(itertools.chain(scored, found)):
        print(_line(arguments, each, None if tags is None else tags[row]))
        if arguments.heat_map and row == drawn:
            right = gold[row] if row < len(gold) else None
            plot_alignment(each, pairs[0][row], pairs[1][row], arguments.heat_map, gold=right)
    if gold:
        result = compare_alignments(scored, gold, sources=pairs[0], targets=pairs[1])
        kinds.note(json.dumps(result.to_dict()) if arguments.json else str(result))
    if arguments.scores:
        _write_scores(model, pairs, arguments.scores)
    if arguments.word_list:
        alignment.write_word_list(model.word_list(), arguments.word_list)
    if arguments.export:
        model.export(arguments.export, **choice)
    sys.stdout.flush()
    job.finish()


def _load(arguments: argparse.Namespace) -> AlignmentModel:
    model = load(arguments.model)
    wanted = WordAligner if arguments.word_list or arguments.scores else AlignmentModel
    if not isinstance(model, wanted):
        raise InputError(f"{arguments.model}: holds a {type(model).__name__}, not a WordAligner")
    if arguments.export and isinstance(model, EncoderAligner):
        raise InputError(f"{arguments.model}: an aligner with an encoder cannot be exported")
    return model


def _read(arguments: argparse.Namespace) -> tuple[text.Lines, text.Lines]:
    if arguments.input:
        return alignment.stream_pairs(arguments.input)
    if arguments.data:
        return read_pair_columns(arguments.data, **given_columns(arguments))
    for path in (arguments.source, arguments.target):
        warn_if_table(path, "use --data")
    return text.stream_parallel(arguments.source, arguments.target)


def _read_gold(arguments: argparse.Namespace, pairs: tuple) -> list[alignment.GoldLinks]:
    if arguments.gold is None:
        return []
    gold = alignment.read_gold(arguments.gold, first=arguments.gold_first)
    try:
        check_gold(gold, *pairs)
    except InputError as error:
        raise InputError(f"{arguments.gold}: {error}") from error
    return gold


def _read_tags(path: str, sources: text.Lines) -> text.Lines:
    tags = text.stream_lines(path)
    spare = tags[len(sources) :] + sources[len(tags) :]
    if any(map(str.strip, spare)):  # Blank lines at the end of either file are no mismatch.
        raise InputError(f"{path}: has {len(tags)} lines, but there are {len(sources)} pairs")
    for number, (line, source) in enumerate(zip(tags, sources, strict=False), 1):
        if (found := len(line.split())) != (needed := len(linked_words(source))):
            raise InputError(f"{path}, line {number}: has {found} tags for {needed} source words")
    return tags if len(tags) >= len(sources) else tags + spare


def _say_cost(model: Any, pairs: tuple) -> None:
    if isinstance(model, EncoderAligner) and len(pairs[0]) >= _MANY_PAIRS:
        minutes = math.ceil(model.encoder_seconds(*pairs) / 60)
        kinds.note(
            f"The encoder will take about {minutes} min over these {len(pairs[0]):,} pairs, "
            "beside any training."
        )


def _write_scores(model: Any, pairs: tuple, path: str) -> None:
    with warnings.catch_warnings(action="ignore", category=PassedOverWarning):
        scores = model.score_pairs(*pairs)
    with storage.atomic_path(path) as draft:
        np.savetxt(draft, scores, "%.4f")


def _train(arguments: argparse.Namespace, pairs: tuple, job: Job) -> WordAligner:
    if arguments.encoder:
        settings = kinds.given(arguments, "encoder", "layer")
        model: WordAligner = EncoderAligner.for_corpus(*pairs, **settings)
        _say_cost(model, pairs)
    elif job.adopts("whole words"):
        model = WordAligner.for_corpus(*pairs)
    else:
        learn = functools.partial(text.WordTokenizer.from_texts, max_size=50_000, lowercase=True)
        model = WordAligner(learn(pairs[0]), learn(pairs[1]))
    model.compile()
    with job.training():
        model.fit(*pairs, callbacks=job.callbacks, **kinds.given(arguments, "minutes", "epochs"))
        if message := job.save(model, with_export=False).message:
            kinds.note(message)
    job.exit_if_interrupted()
    return model


def _line(arguments: argparse.Namespace, found: alignment.Alignment, tags: str | None) -> str:
    projected = None if tags is None else alignment.project_tags(found, tags.split())
    if not arguments.json:
        if projected is not None:
            return " ".join(projected)
        return found.pharaoh(confidence=arguments.confidence)
    links = sorted(found.links)
    confidences = [round(float(found.posterior[x]), 4) for x in links]
    line = {"links": links, "confidences": confidences}
    return json.dumps(line if projected is None else {**line, "tags": projected})
