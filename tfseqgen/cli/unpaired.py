"""Learn style transfer, summarization or translation from two corpora with no pairs."""

import argparse

import keras

from tfseqgen import alignment, callbacks, recipes, text
from tfseqgen.cli import arguments as kinds
from tfseqgen.engine.text_model import check_model_path
from tfseqgen.errors import InputError
from tfseqgen.models.export import check_export_path
from tfseqgen.ratings.terminal import harmless
from tfseqgen.recipes.corpora import checked_corpora
from tfseqgen.recipes.recipe import DEFAULT_MINUTES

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
    limit = f"of training (default: as the corpora call for, up to {DEFAULT_MINUTES})"
    add("--minutes", type=kinds.positive, help=limit)
    add("--seed", type=kinds.seed, default=0, help="default: 0")


def run(arguments: argparse.Namespace) -> None:
    for name, task in (("length", "summarize"), ("word_list", "translate")):
        if getattr(arguments, name) is not None and arguments.task != task:
            raise InputError(f"--{name.replace('_', '-')} applies only to {task}")
    inputs = ("a", "b", "word_list")
    kinds.check_outputs(arguments, inputs, out=check_model_path, export=check_export_path)
    paths = (arguments.a, arguments.b)
    corpora = checked_corpora(text.read_lines(paths[0]), text.read_lines(paths[1]), paths)
    settings = kinds.given(arguments, "length", "lowercase", "width")
    if arguments.word_list is not None:
        settings["word_list"] = alignment.read_word_list(arguments.word_list)
    keras.utils.set_random_seed(arguments.seed)
    recipe = TASKS[arguments.task](*corpora.values(), **settings)

    sizes = (f"{len(texts)} texts of {name}" for name, texts in recipe.training.items())
    kinds.note(f"Training on {' and '.join(sizes)}: first from simple edits, then on its own.")
    with callbacks.StopOnInterrupt() as stop:
        recipe.fit(minutes=arguments.minutes, callbacks=[stop])
        recipe.model.save(arguments.out)
        if arguments.export:
            recipe.model.export(arguments.export)
    saved = f"Saved {', '.join(kinds.given(arguments, 'out', 'export').values())}."
    if stop.interrupted:
        kinds.note(saved)
        raise KeyboardInterrupt
    card = recipe.score_card()
    examples = [
        "".join(f"{name:>5}: {harmless(line)}\n" for name, line in example.texts.items())
        for example in card.examples["Outputs"]
    ]
    result = {"model": arguments.out, "export": arguments.export, "alarms": recipe.alarms}
    shown = "\n".join([f"{card}\n", *examples, saved])
    kinds.print_result(arguments, {**result, **card.to_dict()}, shown)
