"""Unsupervised style transfer, summarization or translation, from two non-parallel corpora."""

import argparse
from pathlib import Path

from tfseqgen import alignment, recipes
from tfseqgen.cli import arguments as kinds
from tfseqgen.engine.paths import check_export_path, check_model_path
from tfseqgen.errors import InputError
from tfseqgen.recipes.outputs import check_outputs
from tfseqgen.recipes.settings import UNPAIRED_MINUTES, JobSettings

RECIPES = {"style": "StyleTransfer", "summarize": "Summarization", "translate": "Translation"}
_FROM = "a pretrained model to start from, as hf://OWNER/NAME or a folder, or an earlier run's file"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("task", choices=RECIPES)
    add("a", metavar="A", help="the texts of domain a, one a line; to summarize, the documents")
    add("b", metavar="B", help="those of domain b; to summarize, summaries of other documents")
    kinds.add_column(parser, "A and of B")
    add("--out", required=True, metavar="MODEL.keras", help="where to save the model")
    add("--from", dest="start_from", metavar="MODEL", help=_FROM)
    add("--export", metavar="DIR", help="also write a SavedModel")
    add("--length", type=kinds.count, metavar="WORDS", help="of a summary (default: as in B)")
    add("--word-list", metavar="FILE", help="lines of a word of A and its translation in B")
    add("--lowercase", action="store_true", help="read and write all text in lower case")
    add("--width", type=kinds.count, metavar="N", help="of every layer, a multiple of 4 (128)")
    add("--subwords", type=kinds.count, metavar="N", help="share N subwords, in place of words")
    kinds.add_settings(parser, JobSettings)
    parser.epilog = (
        f"With no limit, it takes what the corpora call for, up to {UNPAIRED_MINUTES} minutes."
    )


def run(arguments: argparse.Namespace) -> None:
    for name, task in (("length", "summarize"), ("word_list", "translate")):
        if getattr(arguments, name) is not None and arguments.task != task:
            raise InputError(f"{kinds.flag(name)} applies only to {task}")
    given = kinds.all_given(arguments)
    inputs = kinds.given(arguments, "a", "b", "word_list")
    if arguments.start_from is not None and Path(arguments.start_from).is_file():
        inputs["start_from"] = arguments.start_from
    check_outputs(given, inputs, out=check_model_path, export=check_export_path)

    from tfseqgen.data.tables.examples import column_or_lines
    from tfseqgen.recipes.job import Job
    from tfseqgen.unpaired.corpora import checked_corpora

    paths = (arguments.a, arguments.b)
    a, b = (column_or_lines(path, arguments.column) for path in paths)
    corpora = checked_corpora(a, b, paths)
    settings = kinds.given(arguments, "start_from", "length", "lowercase", "width", "subwords")
    if arguments.word_list is not None:
        settings["word_list"] = alignment.read_word_list(arguments.word_list)
    job = Job(given, inputs)
    recipe = getattr(recipes, RECIPES[arguments.task])(*corpora.values(), **settings)
    if arguments.start_from is not None:
        job.depends_on_weights("the starting model", recipe.model)

    sizes = (f"{len(texts)} texts of {name}" for name, texts in recipe.training.items())
    kinds.note(f"Training on {' and '.join(sizes)}: from rule-based edits.")
    with job.training():
        recipe.fit(minutes=arguments.minutes, callbacks=job.callbacks)
        saved = job.save(recipe.model)
        kinds.note(saved.message)
    job.exit_if_interrupted()
    card = recipe.score_card()
    result = {"model": saved.model, "export": saved.export, "alarms": recipe.alarms}
    shown = "\n\n".join(map(str, [card, *card.examples["Outputs"]]))
    kinds.print_result(arguments, {**result, **card.to_dict()}, shown)
    job.finish()
