"""Word alignment of parallel texts: one line of Pharaoh links for each pair."""

import argparse

from tfseqgen.alignment.options import GROWING, METHODS
from tfseqgen.cli import arguments as kinds
from tfseqgen.cli.corpus_files import TABLES, add_column_arguments, given_columns
from tfseqgen.engine.paths import check_export_path, check_model_path
from tfseqgen.errors import InputError
from tfseqgen.recipes.outputs import check_outputs
from tfseqgen.recipes.settings import JobSettings, check_job, table
from tfseqgen.results.figures import check_figure_path
from tfseqgen.storage import check_writable

_OF_TRAINING = ("out", "encoder", "layer", "epochs", "strategy", *table(JobSettings))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--source", metavar="FILE", help="one sentence a line, with spaces between its tokens")
    add("--target", metavar="FILE")
    add(
        "-i",
        "--input",
        metavar="PAIRS",
        help="or one file of `source ||| target` lines, or with a tab",
    )
    add("--data", metavar="TABLE", help=f"or {TABLES}")
    add_column_arguments(parser)
    add("--out", metavar="MODEL.keras", help="save the model that it trains")
    add("--model", metavar="MODEL.keras", help="align with this one, and do not train")
    add("--encoder", metavar="MODEL", help="also ask a multilingual encoder: hf://NAME or a folder")
    add("--layer", type=kinds.count, metavar="N", help="the encoder's to read (8 of 12)")
    add("--method", choices=METHODS, help="default: agreement")
    add(
        "--threshold",
        type=kinds.positive,
        metavar="P",
        help="for agreement (0.5; 0.45 with an encoder)",
    )
    add("--confidence", action="store_true", help="write each link as i-j:confidence")
    add("--gold", metavar="FILE", help="score the first pairs by these NAACL or Pharaoh links")
    add("--gold-first", type=int, choices=(0, 1), help="where gold starts to count words")
    add(
        "--tags",
        metavar="FILE",
        help="the sources' tags, a line a pair: write the targets' instead of links",
    )
    add(
        "--scores",
        metavar="FILE",
        help="also write a score for each pair, low if it is no translation",
    )
    add("--word-list", metavar="FILE.tsv", help="also write a bilingual word list")
    add("--heat-map", metavar="FILE.png", help="also draw one pair")
    add("--line", type=kinds.count, metavar="N", help="the pair to draw (1)")
    add("--export", metavar="DIR", help="also write a SavedModel")
    add("--epochs", type=kinds.count, help="a limit in passes over the pairs")
    kinds.add_settings(parser, JobSettings)
    parser.epilog = "With no limit, the number of epochs suits the corpus's size."


def run(arguments: argparse.Namespace) -> None:
    given = kinds.all_given(arguments)
    files = given.keys() & {"source", "target", "input", "data"}
    if files not in ({"source", "target"}, {"input"}, {"data"}):
        raise InputError(
            "give either --source and --target, or -i with lines of source ||| target, or --data"
        )
    given_columns(arguments)
    for name in _OF_TRAINING:
        if arguments.model and getattr(arguments, name) is not None:
            raise InputError(f"{kinds.flag(name)} is for training, and --model does not train")
    for name, needed in (("line", "heat_map"), ("gold_first", "gold"), ("layer", "encoder")):
        if name in given and needed not in given:
            raise InputError(f"{kinds.flag(name)} needs {kinds.flag(needed)}")
    if arguments.export and arguments.method == GROWING:
        raise InputError(f"an export cannot use {GROWING}; choose another --method")
    if arguments.export and arguments.encoder:
        raise InputError("an aligner with an encoder cannot be exported; save it with --out")
    if arguments.tags and arguments.confidence:
        raise InputError("--confidence is for links, and --tags writes tags in their place")
    check_job(given)
    check_outputs(
        given,
        kinds.given(arguments, "source", "target", "input", "data", "model", "gold", "tags"),
        out=check_model_path,
        export=check_export_path,
        word_list=check_writable,
        scores=check_writable,
        heat_map=check_figure_path,
    )

    from tfseqgen.cli.aligning import align

    align(arguments)
