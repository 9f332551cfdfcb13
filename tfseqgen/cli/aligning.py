"""The work of `align`, once its flags have passed their checks."""

import argparse
import itertools
import json
import sys
import warnings

from tfseqgen import alignment, text
from tfseqgen.alignment.alignment_model import AlignmentModel, PassedOverWarning
from tfseqgen.alignment.evaluation import check_gold, compare_alignments
from tfseqgen.alignment.plots import check_drawable, plot_alignment
from tfseqgen.alignment.word_aligner import WordAligner
from tfseqgen.cli import arguments as kinds
from tfseqgen.cli.corpus_files import given_columns
from tfseqgen.engine.loading import load
from tfseqgen.errors import InputError
from tfseqgen.recipes.job import Job
from tfseqgen.text.tables.examples import read_pair_columns
from tfseqgen.text.tables.opening import warn_if_table

_OF_OUTPUT = (
    "method",
    "threshold",
    "confidence",
    "gold",
    "gold_first",
    "word_list",
    "heat_map",
    "line",
)


def align(arguments: argparse.Namespace) -> None:
    model = _load(arguments) if arguments.model else None
    choice = kinds.given(arguments, "method", "threshold")
    (model or WordAligner).check_method(**choice)
    pairs = _read(arguments)
    gold = _read_gold(arguments, pairs)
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
    found = model.iter_align(*pairs, **choice)
    scored = list(itertools.islice(found, len(gold)))
    for row, each in enumerate(itertools.chain(scored, found)):
        print(_line(arguments, each))
        if arguments.heat_map and row == drawn:
            right = gold[row] if row < len(gold) else None
            plot_alignment(each, pairs[0][row], pairs[1][row], arguments.heat_map, gold=right)
    if gold:
        result = compare_alignments(scored, gold, sources=pairs[0], targets=pairs[1])
        kinds.note(json.dumps(result.to_dict()) if arguments.json else str(result))
    if arguments.word_list:
        alignment.write_word_list(model.word_list(), arguments.word_list)
    if arguments.export:
        model.export(arguments.export, **choice)
    sys.stdout.flush()
    job.finish()


def _load(arguments: argparse.Namespace) -> AlignmentModel:
    model = load(arguments.model)
    wanted = WordAligner if arguments.word_list else AlignmentModel
    if not isinstance(model, wanted):
        raise InputError(f"{arguments.model}: holds a {type(model).__name__}, not a WordAligner")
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


def _train(arguments: argparse.Namespace, pairs: tuple, job: Job) -> WordAligner:
    model = WordAligner.for_corpus(*pairs)
    model.compile()
    with job.training():
        model.fit(*pairs, callbacks=job.callbacks, **kinds.given(arguments, "minutes", "epochs"))
        if message := job.save(model, with_export=False).message:
            kinds.note(message)
    job.exit_if_interrupted()
    return model


def _line(arguments: argparse.Namespace, found: alignment.Alignment) -> str:
    if not arguments.json:
        return found.pharaoh(confidence=arguments.confidence)
    links = sorted(found.links)
    return json.dumps(
        {"links": links, "confidences": [round(float(found.posterior[x]), 4) for x in links]}
    )
