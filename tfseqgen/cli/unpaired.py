"""Learn style transfer, summarization or translation from two corpora with no pairs."""

import argparse

from tfseqgen import alignment, recipes, text
from tfseqgen.cli import arguments as kinds
from tfseqgen.cli.job import Job, add_job_arguments
from tfseqgen.engine.paths import check_export_path, check_model_path
from tfseqgen.errors import InputError
from tfseqgen.recipes.unpaired.corpora import checked_corpora
from tfseqgen.recipes.unpaired.recipe import DEFAULT_MINUTES

TASKS: dict[str, type[recipes.Recipe]] = {
    "style": recipes.StyleTransfer,
    "summarize": recipes.Summarization,
    "translate": recipes.Translation,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("task", choices=TASKS)
    add("a", metavar="A", help="the texts of domain a, one a line; to summarize, the documents")
    add("b", metavar="B", help="those of domain b; to summarize, summaries of other documents")
    add("--out", required=True, metavar="MODEL.keras", help="where to save the model")
    add("--export", metavar="DIR", help="also write a SavedModel")
    add("--length", type=kinds.count, metavar="WORDS", help="of a summary (default: as in B)")
    add("--word-list", metavar="FILE", help="lines of a word of A and its translation in B")
    add("--lowercase", action="store_true", help="read and write all text in lower case")
    add("--width", type=kinds.count, metavar="N", help="of every layer, a multiple of 4 (128)")
    add_job_arguments(parser, default_limit=f"as the corpora call for, up to {DEFAULT_MINUTES}")


def run(arguments: argparse.Namespace) -> None:
    for name, task in (("length", "summarize"), ("word_list", "translate")):
        if getattr(arguments, name) is not None and arguments.task != task:
            raise InputError(f"--{name.replace('_', '-')} applies only to {task}")
    inputs = ("a", "b", "word_list")
    kinds.check_outputs(arguments, inputs, out=check_model_path, export=check_export_path)
    paths = (arguments.a, arguments.b)
    corpora = checked_corpora(text.stream_lines(paths[0]), text.stream_lines(paths[1]), paths)
    settings = kinds.given(arguments, "length", "lowercase", "width")
    if arguments.word_list is not None:
        settings["word_list"] = alignment.read_word_list(arguments.word_list)
    job = Job(arguments, inputs)
    recipe = TASKS[arguments.task](*corpora.values(), **settings)

    sizes = (f"{len(texts)} texts of {name}" for name, texts in recipe.training.items())
    kinds.note(f"Training on {' and '.join(sizes)}: first from simple edits, then on its own.")
    with job.training():
        recipe.fit(minutes=arguments.minutes, callbacks=job.callbacks)
        kinds.note(kinds.save(arguments, recipe.model))
    card = recipe.score_card()
    result = {"model": arguments.out, "export": arguments.export, "alarms": recipe.alarms}
    shown = "\n\n".join(map(str, [card, *card.examples["Outputs"]]))
    kinds.print_result(arguments, {**result, **card.to_dict()}, shown)
    job.finish()
