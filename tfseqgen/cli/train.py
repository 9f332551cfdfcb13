"""Supervised training or fine-tuning (SFT), on a table, two parallel files or plain text."""

import argparse

from tfseqgen import recipes
from tfseqgen.cli import arguments as kinds
from tfseqgen.cli.corpus_files import (
    add_corpus_arguments,
    add_old_arguments,
    corpus_arguments,
    old_data,
)
from tfseqgen.errors import InputError
from tfseqgen.recipes.settings import (
    PRETRAINED_EPOCHS,
    TRAIN_EPOCHS,
    TRAIN_MINUTES,
    TrainSettings,
    check_train,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_corpus_arguments(parser)
    add_old_arguments(parser)
    kinds.add_settings(parser, TrainSettings, required=["out"])
    parser.epilog = (
        f"With no limit, it stops after {TRAIN_MINUTES} minutes, or {TRAIN_EPOCHS} epochs "
        f"({PRETRAINED_EPOCHS} for a pretrained model, and more on a small corpus)."
    )


def run(arguments: argparse.Namespace) -> None:
    if arguments.target is None and arguments.data is None:
        raise InputError(
            "train needs --data, or --target and, unless it is a language model, --source"
        )
    settings = kinds.given_settings(arguments, TrainSettings)
    check_train(settings)
    corpus = corpus_arguments(arguments)
    result = recipes.train(**corpus, old_data=old_data(arguments), **settings)
    kinds.print_result(arguments, result.to_dict(), str(result))
    if result.interrupted:
        raise KeyboardInterrupt
