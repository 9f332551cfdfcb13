"""Link the words of parallel texts: one line of Pharaoh links for each pair."""

import argparse
import itertools
import json
import sys
import warnings

from tfseqgen import alignment, storage, text
from tfseqgen.alignment.alignment_model import AlignmentModel, PassedOverWarning
from tfseqgen.alignment.evaluation import check_gold, compare_alignments
from tfseqgen.alignment.plots import check_drawable, plot_alignment
from tfseqgen.alignment.symmetrization import GROWING, METHODS
from tfseqgen.alignment.word_aligner import WordAligner
from tfseqgen.cli import arguments as kinds
from tfseqgen.cli.job import FLAGS, Job, add_job_arguments
from tfseqgen.engine.loading import load
from tfseqgen.engine.paths import check_export_path, check_model_path
from tfseqgen.errors import InputError
from tfseqgen.results.figures import check_figure_path

_OF_TRAINING = ("out", "epochs", *FLAGS)
_OF_OUTPUT = (
    *("method", "threshold", "confidence"),
    *("gold", "gold_first", "word_list", "heat_map", "line"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--source", metavar="FILE", help="one sentence a line, with spaces between its tokens")
    add("--target", metavar="FILE")
    add("-i", "--input", metavar="PAIRS", help="or one file of `source ||| target` lines")
    add("--out", metavar="MODEL.keras", help="save the model that it trains")
    add("--model", metavar="MODEL.keras", help="align with this one, and do not train")
    add("--method", choices=METHODS, help="default: agreement")
    add("--threshold", type=kinds.positive, metavar="P", help="for agreement (0.5)")
    add("--confidence", action="store_true", help="write each link as i-j:confidence")
    add("--gold", metavar="FILE", help="score the first pairs by these NAACL or Pharaoh links")
    add("--gold-first", type=int, choices=(0, 1), help="where Pharaoh gold starts to count")
    add("--word-list", metavar="FILE.tsv", help="also write a bilingual word list")
    add("--heat-map", metavar="FILE.png", help="also draw one pair")
    add("--line", type=kinds.count, metavar="N", help="the pair to draw (1)")
    add("--export", metavar="DIR", help="also write a SavedModel")
    add("--epochs", type=kinds.count, help="a limit in passes over the pairs")
    add_job_arguments(parser, default_limit="epochs to suit the corpus's size")


def run(arguments: argparse.Namespace) -> None:
    _check(arguments)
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
            path = arguments.input or arguments.source
            raise InputError(f"{path}, line {drawn + 1}: {error}") from error

    job = Job(arguments, ("source", "target", "input"), _OF_OUTPUT)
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


def _check(arguments: argparse.Namespace) -> None:
    files = set(kinds.given(arguments, "source", "target", "input"))
    if files not in ({"source", "target"}, {"input"}):
        raise InputError("give either --source and --target, or -i with lines of source ||| target")
    for name in kinds.given(arguments, *_OF_TRAINING) if arguments.model else ():
        raise InputError(f"--{name.replace('_', '-')} is for training, and --model does not train")
    for name, needed in (("line", "heat_map"), ("gold_first", "gold")):
        if kinds.given(arguments, name) and not kinds.given(arguments, needed):
            raise InputError(f"--{name} needs --{needed}".replace("_", "-"))
    if arguments.export and arguments.method == GROWING:
        raise InputError(f"an export cannot use {GROWING}; choose another --method")
    kinds.check_outputs(
        arguments,
        ("source", "target", "input", "model", "gold"),
        out=check_model_path,
        export=check_export_path,
        word_list=storage.check_writable,
        heat_map=check_figure_path,
    )


def _load(arguments: argparse.Namespace) -> AlignmentModel:
    model = load(arguments.model)
    wanted = WordAligner if arguments.word_list else AlignmentModel
    if not isinstance(model, wanted):
        raise InputError(f"{arguments.model}: holds a {type(model).__name__}, not a WordAligner")
    return model


def _read(arguments: argparse.Namespace) -> tuple[text.Lines, text.Lines]:
    if arguments.input:
        return alignment.stream_pairs(arguments.input)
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
        if arguments.out:
            kinds.save_without_optimizer(model, arguments.out)
            kinds.note(f"Saved {arguments.out}.")
    return model


def _line(arguments: argparse.Namespace, found: alignment.Alignment) -> str:
    if not arguments.json:
        return found.pharaoh(confidence=arguments.confidence)
    links = sorted(found.links)
    return json.dumps(
        {"links": links, "confidences": [round(float(found.posterior[x]), 4) for x in links]}
    )
